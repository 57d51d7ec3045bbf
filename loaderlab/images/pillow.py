"""GIF, BMP, AVIF and HEIC, and the rare file that the faster decoders refuse."""

import io
from collections.abc import Callable
from typing import Any

import numpy as np
from PIL import Image, ImageFile

from .picture import Picture, exif_orientation

Plugin = Callable[[Any], ImageFile.ImageFile]
MODE_NAMES = {"1": "1-bit", "L": "grey", "P": "palette"}


class _NoShortReads(io.BytesIO):
    """Makes running out of data an error, even where LOAD_TRUNCATED_IMAGES has been set."""

    decoding = False

    def read(self, size: int | None = -1, /) -> bytes:
        data = super().read(size)
        if self.decoding and size and not data:
            raise ValueError("truncated: the file ends before its pixels do")
        return data


class PillowPicture(Picture):
    """Takes a plugin class, because Image.open has a size limit that only a global can lift."""

    def __init__(self, data: bytes, plugin: Plugin) -> None:
        self._stream = _NoShortReads(data)
        self._image = image = plugin(self._stream)
        self.format = str(image.format)
        self.width, self.height = image.size
        self.mode = MODE_NAMES.get(image.mode, image.mode)
        self.orientation = exif_orientation(image.info.get("exif") or b"")

    def decode(self) -> np.ndarray:
        self._stream.decoding = True
        image: Image.Image = self._image
        image.load()
        image.info.pop("transparency", None)  # alpha is dropped, and convert() would warn of it
        return np.array(image if image.mode == "RGB" else image.convert("RGB"))
