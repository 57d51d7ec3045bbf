"""The formats that Pillow decodes, whatever its global settings are."""

import io
from collections.abc import Callable
from types import FunctionType
from typing import Any

import numpy as np
from PIL import Image, ImageFile

from .orientation import stated_orientation
from .picture import TRUNCATED, Picture, Refusal

Plugin = Callable[[Any], ImageFile.ImageFile]
MODE_NAMES = {"1": "1-bit", "L": "grey", "P": "palette", "I;16": "16-bit grey"}
# Pillow's own loop, seeing a copy of its globals: that setting would hide a decoder's errors.
_load_strictly = FunctionType(
    ImageFile.ImageFile.load.__code__, vars(ImageFile) | {"LOAD_TRUNCATED_IMAGES": False}
)


class _NoShortReads(io.BytesIO):
    """Makes running out of data an error. Some of Pillow's decoders would go on in black."""

    block = 0  # while decoding: the size of the reads that may come up short

    def read(self, size: int | None = -1, /) -> bytes:
        data = super().read(size)
        if self.block and size and len(data) < (size if size < self.block else 1):
            raise Refusal(TRUNCATED)
        return data


class PillowPicture(Picture):
    """Takes a plugin class, because Image.open has a size limit that only a global can lift."""

    def __init__(self, data: bytes, plugin: Plugin) -> None:
        self._stream = _NoShortReads(data)
        try:
            self.image = image = plugin(self._stream)
        except Image.DecompressionBombError as error:  # from Pillow 13's WebP plugin itself
            raise Refusal("too large for Pillow: raise PIL.Image.MAX_IMAGE_PIXELS") from error
        except (SyntaxError, OSError, ValueError) as error:
            raise Refusal(f"truncated, damaged or of an unsupported kind: {error}") from error
        self.format = str(image.format)
        self.width, self.height = image.size
        self.mode = MODE_NAMES.get(image.mode, image.mode)
        self.orientation = stated_orientation(image.info.get("exif"), image.info.get("xmp"))

    def decode(self) -> np.ndarray:
        image = self.image
        self._stream.block = ImageFile.MAXBLOCK
        if type(image).load is ImageFile.ImageFile.load:
            _load_strictly(image)
        image.load()
        if image.mode.split(";")[0] in ("I", "F"):  # which convert() would clip
            return self.to_rgb(np.asarray(image), 65535)
        image.info.pop("transparency", None)  # alpha is dropped, and convert() would warn of it
        return np.array(image if image.mode == "RGB" else image.convert("RGB"))
