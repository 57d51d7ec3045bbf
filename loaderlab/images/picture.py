"""What every format has in common: a header, and samples that become 8-bit RGB."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np

PIECE = 2**17  # pixels converted at a time, so that the temporaries stay small
TRUNCATED = "truncated: the file ends before its pixels do"


class Refusal(ValueError):
    """A cause in our own words. Any other error from a decoder is taken for damage."""


class Part(NamedTuple):
    """Some of a picture's pixels, and the place of the first of them."""

    pixels: np.ndarray
    top: int
    left: int


class Picture(ABC):
    """An open file whose header has been read. Sizes and pixels are as stored, not yet upright."""

    format: str
    width: int
    height: int
    mode: str  # such as "RGB", "grey", "palette" or "16-bit RGB"
    orientation: int = 1
    scalable: bool = False
    irregular: bool = False  # set by decoding: whole, but some decoders refuse it
    bits_used: int = 0  # set by decoding 16-bit samples: how many the brightest needs

    @abstractmethod
    def decode(self) -> np.ndarray:
        """All the pixels, as uint8 (height, width, 3)."""

    def decode_part(self, reduction: int, rows: int | None = None) -> np.ndarray:
        """At least the first `rows` rows at 1/`reduction` scale, which is 1 unless `scalable`."""
        return self.decode()

    def decode_box(self, reduction: int, rows: range, columns: range) -> Part:
        """At least these pixels of the picture at 1/`reduction` scale."""
        return Part(self.decode_part(reduction, rows.stop), 0, 0)

    def to_rgb(
        self,
        samples: np.ndarray,
        white: int,
        convert: Callable[[np.ndarray], np.ndarray] | None = None,
    ) -> np.ndarray:
        """Scale to 8 bits, then repeat grey and drop alpha, or else `convert` the colours."""
        samples = np.atleast_3d(samples)
        colours = samples[..., : 3 if samples.shape[2] >= 3 else 1]
        if samples.dtype.kind not in "bu" or samples.itemsize > 2:
            low, high = colours.min(), colours.max()
            if not (samples.dtype.kind == "f" and low >= -0.001 and high <= 1.001):
                raise Refusal(
                    f"its {samples.dtype.name} samples, from {low:g} to {high:g}, have no agreed "
                    "black and white; read it with tifffile or imagecodecs and scale it yourself"
                )
        elif white == 65535:
            self.bits_used = int(colours.max()).bit_length()
        if convert is not None:
            return in_pieces(lambda piece: convert(to_8_bit(piece, white)), samples)
        if samples.dtype == np.uint8 and white == 255:
            return colours if colours.shape[2] == 3 else colours.repeat(3, axis=2)
        return in_pieces(lambda piece: to_8_bit(piece, white), colours)


def too_many_bands(count: int) -> Refusal:
    return Refusal(f"it has {count} bands, and nothing says which are red, green and blue")


def in_pieces(convert: Callable[[np.ndarray], np.ndarray], samples: np.ndarray) -> np.ndarray:
    """Make RGB a few rows at a time. `convert` returns one channel or three."""
    pixels = np.empty((*samples.shape[:2], 3), np.uint8)
    rows = max(PIECE // samples.shape[1], 1)
    for top in range(0, len(samples), rows):
        piece = convert(samples[top : top + rows])
        pixels[top : top + rows] = piece.repeat(3, axis=2) if piece.shape[2] == 1 else piece
    return pixels


def to_8_bit(samples: np.ndarray, white: int) -> np.ndarray:
    """Scale integers up to `white`, or floats up to 1, rounding to nearest."""
    if samples.dtype.kind == "f":
        return (samples * 255).round().clip(0, 255).astype(np.uint8)
    if samples.dtype == np.uint8 and white == 255:
        return samples
    return _levels(white).take(samples, mode="clip")


@lru_cache(maxsize=8)
def _levels(white: int) -> np.ndarray:
    return (np.arange(white + 1) * 255 / white).round().astype(np.uint8)


def from_bare_paper(paper: np.ndarray) -> np.ndarray:
    """RGB from inverted CMYK: the share of the paper that each ink leaves bare."""
    black = paper[..., 3].astype(np.uint16)
    return np.dstack([(paper[..., ink] * black + 127) // 255 for ink in range(3)])


def from_ycbcr(
    samples: np.ndarray,
    luma: tuple[float, ...] = (0.299, 0.587, 0.114),
    levels: tuple[float, ...] = (0, 255, 128, 255, 128, 255),
) -> np.ndarray:
    """`luma` weighs red, green and blue. `levels` gives each channel's zero and full value."""
    zero, full = np.array(levels).reshape(3, 2).T
    y, cb, cr = np.moveaxis((samples[..., :3] - zero) * ((255, 127, 127) / (full - zero)), 2, 0)
    red, blue = y + cr * (2 - 2 * luma[0]), y + cb * (2 - 2 * luma[2])
    green = (y - luma[0] * red - luma[2] * blue) / luma[1]
    return np.dstack([red, green, blue]).round().clip(0, 255)
