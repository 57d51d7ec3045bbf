"""Detect a file's format from its content, and choose the reader for that format."""

import io
import re
from collections.abc import Callable
from typing import BinaryIO

from . import pillow
from .jpeg import Jpeg
from .jpeg2000 import Jpeg2000
from .picture import Picture, Refusal
from .png import Png
from .tiff import Tiff

HEAD = 512  # how many bytes it takes to match a signature
# The first to match wins. Pillow identifies the other formats.
SIGNATURES = {
    "JPEG": rb"\xff\xd8\xff",
    "PNG of Apple's CgBI kind, which is made for iPhone apps": rb"\x89PNG.{8}CgBI",
    "PNG": rb"\x89PNG\r\n\x1a\n",
    "TIFF": rb"II[*+]\0|MM\0[*+]",
    "JPEG 2000": rb"\xff\x4f\xff\x51|\0\0\0\x0cjP  \r\n\x87\n",
    # Pillow does not recognise these if they are cut short, or if it lacks their decoder.
    "WebP": rb"RIFF....WEBP",
    "GIF": rb"GIF8[79]a",
    "AVIF": rb"....ftyp(?:....){0,5}avi[fs]",
    "HEIC": rb"....ftyp(?:....){0,5}(?:he[iv][cx]|m[is]f1)",
    # Known only so that the refusal can name them.
    "Photoshop file that is over 8 bits deep, multichannel or PSB": (
        rb"8BPS\0(?:\x02|\x01.{17}(?:[\x10\x20]|.\0\x07))"
    ),
    "PFM in colour": rb"PF\s+\d+\s",
    "JPEG XL": rb"\0\0\0\x0cJXL \r\n\x87\n|\xff\x0a",
    "OpenEXR": rb"v/1\x01",
    "Radiance HDR": rb"#\?(?:RADIANCE|RGBE)\n",
    "DICOM": rb".{128}DICM",
}
PATTERNS = {name: re.compile(pattern, re.DOTALL) for name, pattern in SIGNATURES.items()}
READERS: dict[str, Callable[[bytes, int | None], Picture]] = {
    "JPEG": Jpeg,
    "PNG": Png,
    "JPEG 2000": Jpeg2000,
    "WebP": pillow.WebP,
    "PPM": pillow.Netpbm,
    "AVIF": pillow.open_avif,
    "HEIC": pillow.open_heic,
}


def identify(file: BinaryIO) -> str | None:
    """The name of a file's format. It reads only the header, so a large file costs little."""
    file.seek(0)
    head = file.read(HEAD)
    for name, pattern in PATTERNS.items():
        if pattern.match(head):
            return name
    return pillow.identify(file)


def detect_format(data: bytes) -> str | None:
    """The name of the format of a file with this content."""
    return identify(io.BytesIO(data))


def read_header(file: BinaryIO, bits: int | None) -> Picture:
    name = identify(file)
    file.seek(0)
    if name is None:
        if head := file.read(12):
            raise Refusal(
                "not an image in a format that can be read, or its header is damaged: "
                f"it starts with {head!r}"
            )
        raise Refusal("empty: the file has no bytes")
    if name == "TIFF":  # which may have thousands of pages, so it is not read whole
        return Tiff(file, bits)
    if name in READERS:
        return READERS[name](file.read(), bits)
    if name in pillow.FORMATS:
        return pillow.PillowPicture(name, file.read(), bits)
    raise Refusal(f"unsupported: {name}")
