"""Detect a file's format from its first bytes, and choose the reader for that format."""

import re
from collections.abc import Callable
from typing import BinaryIO

from . import pillow
from .jpeg import Jpeg
from .jpeg2000 import Jpeg2000
from .netpbm import Netpbm
from .picture import Picture, Refusal
from .png import Png
from .tiff import Tiff

HEAD = 512  # how many bytes it takes to detect a format
# The first to match wins. Only these formats are ever decoded: never EPS, which runs a program.
SIGNATURES = {
    "JPEG": rb"\xff\xd8\xff",
    "PNG of Apple's CgBI kind, which is made for iPhone apps": rb"\x89PNG.{8}CgBI",
    "PNG": rb"\x89PNG\r\n\x1a\n",
    "TIFF": rb"II[*+]\0|MM\0[*+]",
    "WebP": rb"RIFF....WEBP",
    "GIF": rb"GIF8[79]a",
    "BMP": rb"BM.{12}[\x0c\x28\x34\x38\x40\x6c\x7c]\0\0\0",
    "AVIF": rb"....ftyp(?:....){0,5}avi[fs]",
    "HEIC": rb"....ftyp(?:....){0,5}(?:he[iv][cx]|m[is]f1)",
    "Netpbm": rb"P[1-6fF](?:\s|#[^\r\n]*+)++(?:\d+[\s#]|\d*\Z)",
    "JPEG 2000": rb"\xff\x4f\xff\x51|\0\0\0\x0cjP  \r\n\x87\n",
    "QOI": rb"qoif.{8}[\x03\x04][\0\x01]",
    "PSD": rb"8BPS\0\x01.{16}\0[\x01\x08]\0[\0-\x04\x08\x09]",
    "DDS": rb"DDS \x7c\0\0\0",
    "BLP": rb"BLP[12]\x01\0\0\0",
    "ICNS": rb"icns\0",
    "SUN": rb"\x59\xa6\x6a\x95",
    "DCX": rb"\xb1\x68\xde\x3a",
    "MSP": rb"(?:DanM|LinS).{22}\0{6}",
    "XPM": rb"/\* XPM \*/",
    "XBM": rb"\s*#define \w+_width \d+\s+#define \w+_height \d+\s.*_bits\[\]",
    "SGI": rb"\x01\xda[\0\x01][\x01\x02]\0[\x01-\x03]",
    "PCX": rb"\x0a[\0\x02\x03\x05]\x01[\x01\x02\x04\x08].{61}[\x01-\x04]",
    "DIB": rb"[\x28\x34\x38\x6c\x7c]\0\0\0..\0\0....\x01\0[\x01\x04\x08\x10\x18\x20]\0",
    "ICO": rb"\0\0[\x01\x02]\0[^\0]\0.{11}\0..[\0-\x3f]\0",
    "TGA": rb".(?:\0[\x02\x03\x0a\x0b]\0{4}.|\x01[\x01\x09].{4}[\x10\x18\x20])"
    rb".{8}[\x01\x08\x10\x18\x20][\0-?]",
    # Known only so that the refusal can name them.
    "Photoshop file that is over 8 bits deep, multichannel or PSB": rb"8BPS\0[\x01\x02]",
    "JPEG XL": rb"\0\0\0\x0cJXL \r\n\x87\n|\xff\x0a",
    "JPEG XR": rb"II\xbc[\0\x01]",
    "OpenEXR": rb"v/1\x01",
    "Radiance HDR": rb"#\?(?:RADIANCE|RGBE)\n",
    "PAM": rb"P7\n.*ENDHDR\n",
    "DICOM": rb".{128}DICM",
    "IM": rb"Image type: [^\n]+ image\r?\n",
    "FITS": rb"SIMPLE  = {20}T",
}
PATTERNS = {name: re.compile(pattern, re.DOTALL) for name, pattern in SIGNATURES.items()}
READERS: dict[str, Callable[[bytes], Picture]] = {
    "JPEG": Jpeg,
    "PNG": Png,
    "Netpbm": Netpbm,
    "JPEG 2000": Jpeg2000,
    "WebP": pillow.WebP,
    "GIF": pillow.open_gif,
    "AVIF": pillow.open_avif,
    "HEIC": pillow.open_heic,
    "ICO": pillow.open_ico,
    "ICNS": pillow.open_icns,
    "SGI": pillow.Sgi,
    "PCX": pillow.open_pcx,
    "DCX": pillow.open_pcx,
}


def detect_format(data: bytes) -> str | None:
    """The name of the format of a file that starts with these bytes."""
    for name, pattern in PATTERNS.items():
        if pattern.match(data, 0, HEAD):
            return name
    return None


def read_header(file: BinaryIO) -> Picture:
    head = file.read(HEAD)
    file.seek(0)
    name = detect_format(head)
    if not head:
        raise Refusal("empty: the file has no bytes")
    if name is None:
        raise Refusal(f"not an image in a format that can be read: it starts with {head[:12]!r}")
    if name == "TIFF":  # which may have thousands of pages, so it is not read whole
        return Tiff(file)
    if name in READERS:
        return READERS[name](file.read())
    if name in pillow.PLAIN_FORMATS:
        return pillow.open_plain(file.read(), name)
    raise Refusal(f"unsupported: {name}")
