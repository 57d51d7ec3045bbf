"""Picture: what the readers of all formats have in common."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .colour import convert_in_strips, from_cmyk, on_white, through_profile, to_8_bit

TRUNCATED = "truncated: the file ends before its pixels do"
DOUBTFUL_BITS = 12  # a 16-bit picture that needs no more is probably from a 12-bit instrument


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

    def __init__(
        self,
        format: str,
        size: tuple[int, int],
        mode: str,
        bits: int | None,
        orientation: int = 1,
    ) -> None:
        self.format = format
        self.width, self.height = size
        self.mode = mode  # such as "RGB", "grey", "palette" or "16-bit RGB"
        self.bits = bits  # how many of a 16-bit file's bits are in use, if the caller knows
        self.orientation = orientation
        self.scalable = False  # whether it can be decoded at 1/2, 1/4 and 1/8 scale
        self.irregular = False  # known after decoding: it is whole, but some decoders refuse it
        self.bits_used = 0  # known after decoding 16-bit samples: how many the brightest needs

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
        """Scale to 8 bits. Then `convert` the colours, or else repeat grey and drop other bands."""
        samples = np.atleast_3d(samples)
        colours = samples[..., : 3 if samples.shape[2] >= 3 else 1]
        white = self._true_white(colours, white)
        if convert:
            return convert_in_strips(lambda strip: convert(to_8_bit(strip, white)), samples)
        if colours.shape[2] == 3 and samples.dtype == np.uint8 and white == 255:
            return colours
        return convert_in_strips(lambda strip: to_8_bit(strip, white), colours)

    def with_alpha_to_rgb(self, samples: np.ndarray, white: int) -> np.ndarray:
        """Like `to_rgb`, for formats in which a second or a fourth band is always alpha."""
        pixels = self.to_rgb(samples, white)
        has_alpha = samples.ndim == 3 and samples.shape[2] in (2, 4)
        return self.composited(pixels, samples[..., -1], white) if has_alpha else pixels

    def cmyk_to_rgb(self, inks: np.ndarray, white: int, profile: bytes | None) -> np.ndarray:
        """A profile for another kind of colour is ignored, as viewers ignore it."""
        if inks.dtype.kind not in "bu" or inks.itemsize > 2:  # little ink is not a dark picture
            white = self._true_white(inks, white)
        if profile and profile[16:20] == b"CMYK":
            return through_profile(to_8_bit(inks[..., :4], white), profile)
        return convert_in_strips(lambda strip: from_cmyk(to_8_bit(strip, white)), inks)

    def composited(self, pixels: np.ndarray, alpha: np.ndarray, white: int) -> np.ndarray:
        """The picture on white. `alpha` is as stored."""
        if white == 65535 and self.bits and int(alpha.max()).bit_length() <= self.bits:
            white = 2**self.bits - 1
        return on_white(pixels, alpha, 1 if alpha.dtype.kind == "f" else white)

    def _true_white(self, colours: np.ndarray, declared: int) -> int:
        """The value that stands for white, unless that is in doubt."""
        if colours.dtype.kind not in "bu" or colours.itemsize > 2:
            low, high = colours.min(), colours.max()
            if not (colours.dtype.kind == "f" and low >= -0.001 and high <= 1.001):
                raise Refusal(
                    f"its {colours.dtype.name} samples, from {low:g} to {high:g}, have no agreed "
                    "black and white; read it with tifffile or imagecodecs and scale it yourself"
                )
            return 1
        if declared != 65535:
            return declared
        self.bits_used = used = int(colours.max()).bit_length()
        if self.bits is None and 0 < used <= DOUBTFUL_BITS:
            raise Refusal(
                f"ambiguous: it uses only {used} of its 16 bits. Say how many the instrument "
                "fills, as in read_rgb(path, bits=12), or pass bits=16 for a dark picture"
            )
        if self.bits and used > self.bits:
            raise Refusal(f"bits={self.bits} is too few: its brightest sample needs {used}")
        return 2 ** (self.bits or 16) - 1
