"""Formats that need a little care before Pillow sees them."""

import io
import re
import struct

import numpy as np
from PIL import BmpImagePlugin, GifImagePlugin, IcnsImagePlugin, PcxImagePlugin, SgiImagePlugin

from .picture import Picture, Refusal
from .pillow import PillowPicture
from .png import SIGNATURE, Png


def gif(data: bytes) -> Picture:
    """Without its plan for clearing the first frame, which Pillow holds to its size limit."""
    data = re.sub(rb"(?s)(?<=!\xf9\x04).(?=...\0[,!])", _keep_frame, data, count=1)
    return PillowPicture(data, GifImagePlugin.GifImageFile)


def _keep_frame(flags: re.Match[bytes]) -> bytes:
    return bytes([flags[0][0] & 1])


def avif(data: bytes) -> Picture:
    from PIL import AvifImagePlugin

    if not AvifImagePlugin.SUPPORTED:
        raise Refusal("this Pillow has no AVIF decoder: pip install --force-reinstall pillow")
    return PillowPicture(data, AvifImagePlugin.AvifImageFile)


def heic(data: bytes) -> Picture:
    try:
        from pillow_heif import HeifImageFile
    except ImportError:
        raise Refusal("HEIC needs a decoder: pip install pillow-heif") from None
    return PillowPicture(data, HeifImageFile)


def windows_icon(data: bytes) -> Picture:
    """The largest picture inside. Pillow would decode it on opening, under its size limit."""
    entries = struct.iter_unpack("<BB6xII", data[6 : 6 + 16 * data[4]])
    *_, length, start = max(entries, key=lambda e: ((e[0] or 256) * (e[1] or 256), e[2]))
    body = bytearray(data[start : start + length])
    if body.startswith(SIGNATURE):
        return Png(io.BytesIO(body))
    struct.pack_into("<I", body, 8, int.from_bytes(body[8:12], "little") // 2)  # the rest is a mask
    return PillowPicture(bytes(body), BmpImagePlugin.DibImageFile)


def apple_icon(data: bytes) -> Picture:
    """The largest PNG inside. Old icons have none."""
    entries = IcnsImagePlugin.IcnsFile(io.BytesIO(data)).dct.values()
    bodies = (data[start : start + length] for start, length in entries)
    pictures = [Png(io.BytesIO(body)) for body in bodies if body.startswith(SIGNATURE)]
    if not pictures:
        raise Refusal("unsupported: an ICNS icon with no PNG inside")
    return max(pictures, key=lambda picture: picture.width)


class Sgi(PillowPicture):
    def __init__(self, data: bytes) -> None:
        super().__init__(data, SgiImagePlugin.SgiImageFile)
        self._deep = data[3] == 2
        self.mode = "16-bit " * self._deep + self.mode

    def decode(self) -> np.ndarray:
        pixels = super().decode()
        if self._deep:  # of which Pillow keeps the high byte
            self.bits_used = 8 + int(pixels.max()).bit_length()
        return pixels


def pcx(data: bytes) -> Picture:
    if data[0] != 10:  # DCX: a list of where its PCX pages start
        first, second = struct.unpack_from("<II", data, 4)
        data = data[first : second or None]
    if data[3] == 8 and data[65] == 1 and data[-769:-768] != b"\x0c":
        raise Refusal("truncated: the palette at the end of the file is missing")
    return PillowPicture(data, PcxImagePlugin.PcxImageFile)
