"""The formats that Pillow opens, and the kinds of them that it would misread."""

import io
import math
import re
from collections.abc import Callable
from typing import BinaryIO

import imagecodecs
import numpy as np
from PIL import IcnsImagePlugin, IcoImagePlugin, Image, ImageFile

from .orientation import stated_orientation
from .picture import TRUNCATED, Picture, Refusal

# Never EPS, which runs a program. TGA has no signature, so it comes last.
FORMATS = (
    "BMP", "PPM", "GIF", "QOI", "PSD", "DDS", "BLP", "ICNS", "SUN", "DCX", "MSP", "XPM", "XBM",
    "SGI", "PCX", "DIB", "ICO", "CUR", "TGA",
)  # fmt: skip
MODE_NAMES = {"1": "1-bit", "L": "grey", "P": "palette", "I;16": "16-bit grey", "I": "16-bit grey"}
NETPBM_PIXEL_BITS = {"1": 1, "L": 8, "I": 16, "RGB": 24, "F": 32}
NUMBERS = re.compile(rb"[\d\s]*")


def identify(file: BinaryIO) -> str | None:
    """Formats are tried one at a time, since an error from one would stop Pillow's own search."""
    for name in FORMATS:
        try:
            Image.open(file, formats=[name])
        except (Image.DecompressionBombError, Image.DecompressionBombWarning):
            return name
        except Exception:  # plugins raise anything from KeyError to OSError
            continue
        return name
    return None


def _refuse_if_misread(image: Image.Image, data: bytes) -> None:
    """Pillow would give wrong pixels for each of these, and no error."""
    kind = image.format
    if kind == "SGI" and data[3] == 2:  # it keeps only the high byte
        raise Refusal("unsupported: 16-bit SGI")
    if kind == "SGI" and data[2] and ImageFile.LOAD_TRUNCATED_IMAGES:  # a cut would not show
        raise Refusal("unsupported: compressed SGI, while ImageFile.LOAD_TRUNCATED_IMAGES is set")
    if kind == "PCX" and data[2] != 1:
        raise Refusal("unsupported: uncompressed PCX")
    if kind == "PCX" and image.mode == "L" and data[-769:-768] != b"\x0c":
        raise Refusal("truncated: the palette at the end of the file is missing")
    if kind == "DCX" and image.mode in ("L", "P"):  # it takes the palette of the last page
        raise Refusal("unsupported: DCX with grey or palette pixels")
    if kind == "CUR" and (data[4] > 1 or not image.has_transparency_data):
        raise Refusal("unsupported: a cursor with several sizes, or a mask that Pillow ignores")
    if kind == "TGA" and data[17] > 63:
        raise Refusal("unsupported: TGA with interleaved rows")
    if kind == "DIB" and (data[0] == 12 or data[12:14] != b"\1\0"):  # often an array of integers
        raise Refusal("unsupported: DIB with an OS/2 header, or not of one plane")
    if kind == "BLP" and data[4] != 1:  # damage to the JPEG would not show
        raise Refusal("unsupported: BLP that holds a JPEG")


class _StrictStream(io.BytesIO):
    """Can make running out of data an error. Some of Pillow's decoders would go on in black."""

    def __init__(self, data: bytes) -> None:
        super().__init__(data)
        self._strict = False

    def refuse_short_reads(self) -> None:
        self._strict = True

    def read(self, size: int | None = -1, /) -> bytes:
        data = super().read(size)
        # Pillow asks for a whole block even when it needs less, so only that read may be short.
        if self._strict and size and len(data) < (size if size < ImageFile.MAXBLOCK else 1):
            raise Refusal(TRUNCATED)
        return data


class PillowPicture(Picture):
    """`plugin` opens the file in place of Image.open, and so without Pillow's size limit."""

    def __init__(
        self,
        name: str,
        data: bytes,
        bits: int | None,
        plugin: Callable[[BinaryIO], ImageFile.ImageFile] | None = None,
    ) -> None:
        self._data, self._stream = data, _StrictStream(data)
        try:
            image = plugin(self._stream) if plugin else Image.open(self._stream, formats=[name])
        except (Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
            raise Refusal("too large for Pillow: raise PIL.Image.MAX_IMAGE_PIXELS") from error
        except Image.UnidentifiedImageError as error:
            raise Refusal(f"truncated or damaged: the {name} header cannot be read") from error
        except (SyntaxError, OSError, ValueError) as error:
            raise Refusal(f"truncated, damaged or of an unsupported kind: {error}") from error
        _refuse_if_misread(image, data)
        self.image = image
        orientation = stated_orientation(image.info.get("exif"), image.info.get("xmp"))
        mode = MODE_NAMES.get(image.mode, image.mode)
        super().__init__(name, image.size, mode, bits, orientation)

    def decode(self, reduction: int = 1) -> np.ndarray:
        self._stream.refuse_short_reads()
        return self._image_to_rgb(_largest_if_icon(self.image))

    def _image_to_rgb(self, image: Image.Image) -> np.ndarray:
        if image.mode == "F":  # convert() would clip these, and the 16-bit samples below
            return self.to_rgb(np.asarray(image), 1)
        if image.mode.startswith("I"):
            is_16_bit = self.format == "PPM"  # which Pillow widens to 32
            return self.to_rgb(np.asarray(image, np.uint16 if is_16_bit else None), 65535)
        if image.mode == "CMYK":
            return self.cmyk_to_rgb(np.asarray(image), 255, image.info.get("icc_profile"))
        # A PSD is stored already on white. A TGA says how many of its bits are alpha.
        unused_alpha = self.format == "PSD" or (self.format == "TGA" and not self._data[17] & 15)
        if image.has_transparency_data and not (unused_alpha and image.mode != "P"):
            return self.with_alpha_to_rgb(np.array(image.convert("RGBA")), 255)
        return np.array(image if image.mode == "RGB" else image.convert("RGB"))


def _largest_if_icon(image: Image.Image) -> Image.Image:
    """The icon's own image lacks the transparency of a palette, which the one inside it has."""
    if isinstance(image, IcoImagePlugin.IcoImageFile):
        return image.ico.getimage(image.size)
    if isinstance(image, IcnsImagePlugin.IcnsImageFile):
        inside = image.icns.getimage()
        if inside.size != image.size:
            raise Refusal("damaged: the icon's picture is not of the size that it states")
        return inside
    return image


class Netpbm(PillowPicture):
    """PBM, PGM, PPM and grey PFM, all of which Pillow calls PPM."""

    def __init__(self, data: bytes, bits: int | None) -> None:
        super().__init__("PPM", data, bits)
        decoder, _, start, arguments = self.image.tile[0]
        self._is_text = decoder == "ppm_plain"
        # Pillow is given the maximum value only where it has to scale or parse the samples.
        white = arguments[-1] if isinstance(arguments, tuple) and decoder != "raw" else 255
        if white > 255 and self.image.mode == "RGB":  # Pillow keeps 8 bits of it, however dark
            raise Refusal(f"unsupported: PPM with a maximum value of {white}")
        self._declares_its_bits = 255 < white < 65535
        if self._is_text:
            self._check_text(start)
        else:
            self._check_binary(start, white)

    def _check_text(self, start: int) -> None:
        numbers = next(NUMBERS.finditer(self._data, start))
        if len(numbers[0].split()) > self.pixel_count * len(self.image.getbands()):
            raise Refusal("damaged: it has more samples than its header says")
        self.irregular = numbers.end() < len(self._data)

    def _check_binary(self, start: int, white: int) -> None:
        data = self._data
        if data.startswith(b"\r\n", start - 1):  # Pillow would take the LF for a sample
            raise Refusal("unsupported: binary PBM, PGM, PPM or PFM whose header ends in CR LF")
        stop = start + self.height * math.ceil(self.width * NETPBM_PIXEL_BITS[self.image.mode] / 8)
        if white < 255 and max(data[start:stop], default=0) > white:  # Pillow would clip them
            raise Refusal(f"damaged: it has samples above {white}, the header's maximum value")
        self.irregular = len(data) > stop + 2

    def decode(self, reduction: int = 1) -> np.ndarray:
        if self._declares_its_bits:  # Pillow scales it to 16 bits, so `bits` no longer applies
            return self.to_rgb(np.asarray(self.image) / 65535, 1)
        # The text decoder reads past the end to finish the last number, and notices a cut itself.
        return self._image_to_rgb(self.image) if self._is_text else super().decode()


class WebP(PillowPicture):
    """Pillow reads the header, and imagecodecs the pixels, which it does with fewer copies."""

    def __init__(self, data: bytes, bits: int | None) -> None:
        super().__init__("WebP", data, bits)

    def decode(self, reduction: int = 1) -> np.ndarray:
        if self._data.startswith(b"VP8X", 12) and self._data[20] & 2:
            return super().decode()  # an animation's first frame may be smaller than the canvas
        return self.with_alpha_to_rgb(imagecodecs.webp_decode(self._data), 255)


def open_avif(data: bytes, bits: int | None) -> Picture:
    if ".avif" not in Image.registered_extensions():
        raise Refusal("this Pillow has no AVIF decoder: pip install -U --force-reinstall pillow")
    return PillowPicture("AVIF", data, bits)


def open_heic(data: bytes, bits: int | None) -> Picture:
    try:
        from pillow_heif import HeifImageFile
    except ImportError:
        raise Refusal("HEIC needs a decoder: pip install pillow-heif") from None
    return PillowPicture("HEIC", data, bits, HeifImageFile)
