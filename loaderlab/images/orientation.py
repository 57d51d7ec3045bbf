"""Which way up a picture is stored, and how to turn it upright."""

import re
import struct
from contextlib import suppress

import numpy as np

ORIENTATION_TAG = 274
XMP_ORIENTATION = re.compile(rb"tiff:Orientation(?:=[\"']|>)([1-8])")


def stated_orientation(exif: bytes | None, xmp: bytes | None = None) -> int:
    """1 to 8, from EXIF or else from XMP. A missing, damaged or illegal one counts as 1."""
    # Not PIL.Image.Exif, which warns of a damaged block: no thread-safe way can silence that.
    exif = (exif or b"").removeprefix(b"Exif\0\0")
    order = "<" if exif[:2] == b"II" else ">"
    with suppress(struct.error):
        (directory,) = struct.unpack_from(order + "I", exif, 4)
        (entries,) = struct.unpack_from(order + "H", exif, directory)
        for entry in range(directory + 2, directory + 2 + 12 * entries, 12):
            tag, kind = struct.unpack_from(order + "HH", exif, entry)
            if tag == ORIENTATION_TAG:
                layout = {1: "B", 4: "I", 9: "i"}.get(kind, "H")
                (value,) = struct.unpack_from(order + layout, exif, entry + 8)
                return value if 1 <= value <= 8 else 1
    return int(found[1]) if xmp and (found := XMP_ORIENTATION.search(xmp)) else 1


def steps_to_upright(orientation: int) -> tuple[bool, bool, bool]:
    """The steps to upright, in order: swap the axes, reverse the rows, reverse the columns."""
    return orientation >= 5, orientation in (3, 4, 7, 8), orientation in (2, 3, 6, 7)


def upright(pixels: np.ndarray, orientation: int) -> np.ndarray:
    swap, reverse_rows, reverse_columns = steps_to_upright(orientation)
    pixels = pixels.swapaxes(0, 1) if swap else pixels
    return pixels[:: -1 if reverse_rows else 1, :: -1 if reverse_columns else 1]
