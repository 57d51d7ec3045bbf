"""What every format has in common: a header, an orientation, and samples that become RGB."""

import struct
from abc import ABC, abstractmethod

import numpy as np

ORIENTATION_TAG = 274


class Picture(ABC):
    """An open file whose header has been read. Sizes and pixels are as stored, not yet upright."""

    format: str
    width: int
    height: int
    mode: str  # such as "RGB", "grey", "palette" or "16-bit RGB"
    orientation: int = 1
    scalable: bool = False
    irregular: bool = False  # set by decoding: whole, but against the rules of its format

    @abstractmethod
    def decode(self) -> np.ndarray:
        """All the pixels, as uint8 (height, width, 3)."""

    def decode_part(self, reduction: int, rows: int | None = None) -> np.ndarray:
        """At least the first `rows` rows at 1/`reduction` scale, which is 1 unless `scalable`."""
        return self.decode()


def exif_orientation(exif: bytes) -> int:
    """The orientation, 1 to 8, in an EXIF block. A missing, damaged or illegal one counts as 1."""
    exif = exif.removeprefix(b"Exif\0\0")
    order = "<" if exif[:2] == b"II" else ">"
    try:
        (directory,) = struct.unpack_from(order + "I", exif, 4)
        (entries,) = struct.unpack_from(order + "H", exif, directory)
        for entry in range(directory + 2, directory + 2 + 12 * entries, 12):
            tag, kind = struct.unpack_from(order + "HH", exif, entry)
            if tag == ORIENTATION_TAG:
                layout = {1: "B", 4: "I", 9: "i"}.get(kind, "H")
                (value,) = struct.unpack_from(order + layout, exif, entry + 8)
                return value if 1 <= value <= 8 else 1
    except struct.error:
        pass
    return 1


def turns(orientation: int) -> tuple[bool, bool, bool]:
    """The steps to upright, in order: swap the axes, reverse the rows, reverse the columns."""
    return orientation >= 5, orientation in (3, 4, 7, 8), orientation in (2, 3, 6, 7)


def upright(pixels: np.ndarray, orientation: int) -> np.ndarray:
    swap, reverse_rows, reverse_columns = turns(orientation)
    pixels = pixels.swapaxes(0, 1) if swap else pixels
    return pixels[:: -1 if reverse_rows else 1, :: -1 if reverse_columns else 1]


def to_8_bit(samples: np.ndarray, bits: int) -> np.ndarray:
    """Scale samples of any depth to 0-255, rounding to nearest."""
    if samples.dtype.kind == "b":
        return samples * np.uint8(255)
    if samples.dtype.kind == "u" and bits <= 16:
        if bits == 8:
            return samples
        return (np.arange(2**bits) * (255 / (2**bits - 1))).round().astype(np.uint8)[samples]
    if samples.dtype.kind == "f" and samples.min() >= -0.001 and samples.max() <= 1.001:
        return (samples * 255).round().astype(np.uint8)
    raise ValueError(
        f"its {samples.dtype} samples, from {samples.min():g} to {samples.max():g}, have no "
        "agreed black and white; read it with tifffile and scale it yourself"
    )


def to_three_channels(pixels: np.ndarray) -> np.ndarray:
    """Repeat grey and drop alpha."""
    pixels = np.atleast_3d(pixels)
    return pixels[..., :3] if pixels.shape[2] >= 3 else pixels[..., :1].repeat(3, axis=2)
