"""JPEG 2000 through imagecodecs. Pillow narrows deep colour wrongly, and can hide a truncation."""

import re
import struct

import imagecodecs
import numpy as np
from PIL import Jpeg2KImagePlugin

from .picture import TRUNCATED, Refusal, from_bare_paper, too_many_bands
from .pillow import PillowPicture


class Jpeg2000(PillowPicture):
    def __init__(self, data: bytes) -> None:
        self._data, self._start = data, data.index(b"\xff\x4f\xff\x51")
        right, bottom, left, top, across, down, tile_left, tile_top, bands, depth = (
            struct.unpack_from(">8IHB", data, self._start + 8)
        )
        if bands > 4:
            raise too_many_bands(bands)
        super().__init__(data, Jpeg2KImagePlugin.Jpeg2KImageFile)
        self.format, self.width, self.height = "JPEG 2000", right - left, bottom - top
        self._tiles = -((tile_left - right) // across) * -((tile_top - bottom) // down)
        self._bits = (depth & 127) + 1
        self.mode = self.mode.removeprefix("16-bit ")
        self.mode = self.mode if self._bits == 8 else f"{self._bits}-bit {self.mode}"

    def decode(self) -> np.ndarray:
        # The decoder leaves a missing tile black.
        tiles = re.compile(rb"(?s)\xff\x90\0\x0a(..)").findall(self._data, self._start)
        if len(set(tiles)) < self._tiles:
            raise Refusal(TRUNCATED)
        samples = imagecodecs.jpeg2k_decode(self._data, planar=False, numthreads=1)
        white = 255 if self.image.mode in ("P", "PA") else 2**self._bits - 1
        inks = self.image.mode == "CMYK"
        return self.to_rgb(samples, white, (lambda ink: from_bare_paper(~ink)) if inks else None)
