"""JPEG 2000 through imagecodecs. Pillow narrows deep colour wrongly, and can hide a truncation."""

import io
import math
import re
import struct

import imagecodecs
import numpy as np
from PIL.Jpeg2KImagePlugin import Jpeg2KImageFile

from .picture import TRUNCATED, Picture, Refusal, mode_name, too_many_bands
from .pillow import MODE_NAMES

START_OF_TILE = re.compile(rb"(?s)\xff\x90\0\x0a(..)")


class Jpeg2000(Picture):
    def __init__(self, data: bytes, bits: int | None) -> None:
        start = data.index(b"\xff\x4f\xff\x51")
        right, bottom, left, top, across, down, tile_left, tile_top, bands, depth = (
            struct.unpack_from(">8IHB", data, start + 8)
        )
        if bands > 4:
            raise too_many_bands(bands)
        if b"prtrCMYK" in data[:start]:  # Pillow would take the black ink for alpha
            raise Refusal("unsupported: CMYK JPEG 2000 with a colour profile")
        tiles = math.ceil((right - tile_left) / across) * math.ceil((bottom - tile_top) / down)
        # The decoder would leave a missing tile black.
        if len(set(START_OF_TILE.findall(data, start))) < tiles:
            raise Refusal(TRUNCATED)
        colours = Jpeg2KImageFile(io.BytesIO(data)).mode
        self._data, self._colours, self._depth = data, colours, (depth & 127) + 1
        mode = mode_name(MODE_NAMES.get(colours, colours).removeprefix("16-bit "), self._depth)
        super().__init__("JPEG 2000", (right - left, bottom - top), mode, bits)

    def decode(self, reduction: int = 1) -> np.ndarray:
        samples = imagecodecs.jpeg2k_decode(self._data, planar=False, numthreads=1)
        white = 255 if self._colours in ("P", "PA") else 2**self._depth - 1
        if self._colours == "CMYK":
            return self.cmyk_to_rgb(samples, white, None)
        return self.with_alpha_to_rgb(samples, white)
