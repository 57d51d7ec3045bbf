"""The formats that Pillow opens."""

import io
import re
import struct
from collections.abc import Callable
from importlib import import_module
from typing import Any

import imagecodecs
import numpy as np
from PIL import Image, ImageFile

from .orientation import stated_orientation
from .picture import DOUBTFUL_BITS, TRUNCATED, Picture, Refusal, mode_name
from .png import SIGNATURE, Png

# The formats that need no preparation before Pillow sees them.
PLAIN_FORMATS = {"BMP", "DIB", "QOI", "PSD", "DDS", "BLP", "SUN", "MSP", "XPM", "XBM", "TGA"}
MODE_NAMES = {"1": "1-bit", "L": "grey", "P": "palette", "I;16": "16-bit grey"}


class _StrictStream(io.BytesIO):
    """Makes running out of data an error. Some of Pillow's decoders would go on in black."""

    decoding = False

    def read(self, size: int | None = -1, /) -> bytes:
        data = super().read(size)
        # Pillow asks for a whole block even when it needs less, so only that read may be short.
        if self.decoding and size and len(data) < (size if size < ImageFile.MAXBLOCK else 1):
            raise Refusal(TRUNCATED)
        return data


class PillowPicture(Picture):
    """Takes a plugin's class, because Image.open has a size limit that only a global can lift."""

    def __init__(self, data: bytes, plugin: Callable[[Any], ImageFile.ImageFile]) -> None:
        self._data, self._stream = data, _StrictStream(data)
        try:
            self.image = image = plugin(self._stream)
        except Image.DecompressionBombError as error:  # from an icon, or Pillow 13's WebP plugin
            raise Refusal("too large for Pillow: raise PIL.Image.MAX_IMAGE_PIXELS") from error
        except (SyntaxError, OSError, ValueError) as error:
            raise Refusal(f"truncated, damaged or of an unsupported kind: {error}") from error
        self.format = str(image.format)
        self.width, self.height = image.size
        self.mode = MODE_NAMES.get(image.mode, image.mode)
        self.orientation = stated_orientation(image.info.get("exif"), image.info.get("xmp"))

    def decode(self, reduction: int = 1) -> np.ndarray:
        image = self.image
        self._stream.decoding = True
        if image.mode.split(";")[0] in ("I", "F"):  # which convert() would clip
            return self.to_rgb(np.asarray(image), 65535)
        if image.mode == "CMYK":
            return self.cmyk_to_rgb(np.asarray(image), 255, image.info.get("icc_profile"))
        # A PSD is stored already on white. A TGA says how many of its bits are alpha.
        unused_alpha = self.format == "PSD" or (self.format == "TGA" and not self._data[17] & 15)
        if image.has_transparency_data and not (unused_alpha and image.mode != "P"):
            return self.with_alpha_to_rgb(np.array(image.convert("RGBA")), 255)
        return np.array(image if image.mode == "RGB" else image.convert("RGB"))


def plugin_class(name: str) -> Any:
    """Imported on first use, as Pillow itself does."""
    module = import_module(f"PIL.{'Bmp' if name == 'Dib' else name}ImagePlugin")
    return getattr(module, f"{name}ImageFile")


def open_plain(data: bytes, name: str) -> PillowPicture:
    return PillowPicture(data, plugin_class(name.title()))


class WebP(PillowPicture):
    """Pillow reads the header, and imagecodecs the pixels, which it does with fewer copies."""

    def __init__(self, data: bytes) -> None:
        # A spare byte, since some writers leave out the one that pads the last chunk.
        super().__init__(data + b"\0", plugin_class("WebP"))
        self.format, self.mode = "WebP", "RGB"

    def decode(self, reduction: int = 1) -> np.ndarray:
        if self._data.startswith(b"VP8X", 12) and self._data[20] & 2:
            return super().decode()  # an animation's first frame may be smaller than the canvas
        return self.with_alpha_to_rgb(imagecodecs.webp_decode(self._data[:-1]), 255)


class Sgi(PillowPicture):
    def __init__(self, data: bytes) -> None:
        super().__init__(data, plugin_class("Sgi"))
        self.mode = mode_name(self.mode, 8 * data[3])
        # A compressed one has tables of where each row starts and how long it is. With
        # LOAD_TRUNCATED_IMAGES, Pillow would not report that they point past the end.
        if data[2]:
            rows = self.height * len(self.image.getbands())
            if np.frombuffer(data, ">u4", 2 * rows, 512).reshape(2, rows).sum(0).max() > len(data):
                raise Refusal(TRUNCATED)

    def decode(self, reduction: int = 1) -> np.ndarray:
        pixels = super().decode()
        if self.mode.startswith("16-bit"):  # of which Pillow keeps the high byte
            self.bits_used = 8 + int(pixels.max()).bit_length()
            if self.bits < 16 if self.bits else self.bits_used <= DOUBTFUL_BITS:
                raise Refusal("unsupported: a 16-bit SGI file that does not fill its bits")
        return pixels


def open_gif(data: bytes) -> Picture:
    # Turn off the first frame's "disposal", to which Pillow applies its size limit. Of that byte's
    # flags, only the one for transparency stays.
    flags = rb"(?s)(?<=!\xf9\x04).(?=...\0[,!])"
    return open_plain(re.sub(flags, lambda byte: bytes([byte[0][0] & 1]), data, count=1), "GIF")


def open_avif(data: bytes) -> Picture:
    from PIL import features

    if not features.check("avif"):
        raise Refusal("this Pillow has no AVIF decoder: pip install --force-reinstall pillow")
    return open_plain(data, "AVIF")


def open_heic(data: bytes) -> Picture:
    try:
        from pillow_heif import HeifImageFile
    except ImportError:
        raise Refusal("HEIC needs a decoder: pip install pillow-heif") from None
    return PillowPicture(data, HeifImageFile)


def open_pcx(data: bytes) -> Picture:
    if data[0] != 10:  # DCX: a list of where its PCX pages start
        first, second = struct.unpack_from("<II", data, 4)
        data = data[first : second or None]
    if data[3] == 8 and data[65] == 1 and data[-769:-768] != b"\x0c":
        raise Refusal("truncated: the palette at the end of the file is missing")
    return open_plain(data, "PCX")


def open_ico(data: bytes) -> Picture:
    """The largest picture inside. A cursor differs from an icon only in its third byte."""
    entries = struct.iter_unpack("<BB6xII", data[6 : 6 + 16 * data[4]])
    _, length, start = max(
        ((width or 256) * (height or 256), length, start)
        for width, height, length, start in entries
    )
    body = data[start : start + length]
    if len(body) < length:
        raise Refusal(TRUNCATED)
    if body.startswith(SIGNATURE):
        picture: Picture = Png(body)
    else:
        picture = open_plain(b"\0\0\1" + data[3:], "ICO")
    picture.format = "ICO"
    return picture


def open_icns(data: bytes) -> Picture:
    """The largest PNG inside. Old icons have none."""
    if len(data) < int.from_bytes(data[4:8]):
        raise Refusal(TRUNCATED)
    pictures = [Png(SIGNATURE + rest) for rest in data.split(SIGNATURE)[1:]]
    if not pictures:
        raise Refusal("unsupported: an ICNS icon with no PNG inside")
    picture = max(pictures, key=lambda picture: picture.width)
    picture.format = "ICNS"
    return picture
