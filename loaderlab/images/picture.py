"""Picture: what the readers of all formats have in common."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .colour import convert_in_strips, to_8_bit

TRUNCATED = "truncated: the file ends before its pixels do"


class Refusal(ValueError):
    """A cause in our own words. Any other error from a decoder is reported as damage."""


def too_many_bands(count: int) -> Refusal:
    return Refusal(f"it has {count} bands, and nothing says which are red, green and blue")


def mode_name(colours: str, bits: int) -> str:
    """For example, "RGB" or "16-bit RGB"."""
    return colours if bits == 8 else f"{bits}-bit {colours}"


class Region(NamedTuple):
    """A rectangle of a picture's pixels, and the position of its top left corner."""

    pixels: np.ndarray
    top: int = 0
    left: int = 0


class Picture:
    """An open file whose header has been read. Sizes and pixels are as stored, not yet upright."""

    format: str
    width: int
    height: int
    mode: str  # such as "RGB", "grey", "palette" or "16-bit RGB"
    orientation = 1
    scalable = False  # whether it can be decoded at 1/2, 1/4 and 1/8 scale
    irregular = False  # set by decoding: the file is whole, but some decoders refuse it
    bits_used = 0  # set by decoding 16-bit samples: how many bits the brightest one needs

    @property
    def pixel_count(self) -> int:
        return self.width * self.height

    def decode(self, reduction: int = 1) -> np.ndarray:
        """All the pixels, as uint8 (height, width, 3). Only `scalable` pictures are reduced."""
        raise NotImplementedError

    def decode_region(self, reduction: int, rows: range, columns: range) -> Region:
        """At least these rows and columns of what `decode` gives."""
        return Region(self.decode())

    def to_rgb(
        self,
        samples: np.ndarray,
        white: int,
        convert: Callable[[np.ndarray], np.ndarray] | None = None,
    ) -> np.ndarray:
        """Scale to 8 bits. Then `convert` the colours, or else repeat grey and drop alpha."""
        samples = np.atleast_3d(samples)
        colours = samples[..., : 3 if samples.shape[2] >= 3 else 1]
        if samples.dtype.kind not in "bu" or samples.itemsize > 2:
            low, high = colours.min(), colours.max()
            if not (samples.dtype.kind == "f" and low >= -0.001 and high <= 1.001):
                raise Refusal(
                    f"its {samples.dtype.name} samples, from {low:g} to {high:g}, have no agreed "
                    "black and white; read it with tifffile or imagecodecs and scale it yourself"
                )
            white = 1
        elif white == 65535:
            self.bits_used = int(colours.max()).bit_length()
        if convert:
            return convert_in_strips(lambda strip: convert(to_8_bit(strip, white)), samples)
        if colours.shape[2] == 3 and samples.dtype == np.uint8 and white == 255:
            return colours
        return convert_in_strips(lambda strip: to_8_bit(strip, white), colours)
