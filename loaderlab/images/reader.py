"""read_rgb: any ordinary image file as upright 8-bit RGB, or an error that says why not."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

import numpy as np

from .jpeg import Jpeg
from .picture import Picture, upright
from .pillow import PillowPicture

MAX_PIXELS = 500_000_000
BMP_HEADER_SIZES = (12, 40, 52, 56, 64, 108, 124)


class UnreadableImage(ValueError):
    """A file could not be read as an image. The message is "PATH: cause"."""


def sniff(head: bytes) -> str | None:
    """The format of a file that starts with these 32 bytes."""
    if head.startswith(b"\xff\xd8\xff"):
        return "JPEG"
    if head.startswith(b"\x89PNG\r\n\x1a\n"):
        return "PNG"
    if head.startswith((b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")):
        return "TIFF"
    if head.startswith(b"RIFF") and head[8:12] == b"WEBP":
        return "WebP"
    if head.startswith((b"GIF87a", b"GIF89a")):
        return "GIF"
    if head.startswith(b"BM") and int.from_bytes(head[14:18], "little") in BMP_HEADER_SIZES:
        return "BMP"
    if head[4:8] == b"ftyp":
        brands = {head[start : start + 4] for start in range(8, 32, 4)}
        if brands & {b"avif", b"avis"}:
            return "AVIF"
        if brands & {b"heic", b"heix", b"hevc", b"hevx", b"mif1", b"msf1"}:
            return "HEIC"
    return None


def _open(file: BinaryIO) -> Picture:
    """Decoders are imported as they are met, so a worker that sees only JPEGs starts sooner."""
    head = file.read(32)
    file.seek(0)
    match sniff(head):
        case "JPEG":
            return Jpeg(file.read())
        case "PNG":
            from .png import Png

            return Png(file)
        case "TIFF":
            from .tiff import Tiff

            return Tiff(file)
        case "WebP":
            from .webp import WebP

            return WebP(file.read())
        case "GIF":
            from PIL import GifImagePlugin

            return PillowPicture(file.read(), GifImagePlugin.GifImageFile)
        case "BMP":
            from PIL import BmpImagePlugin

            return PillowPicture(file.read(), BmpImagePlugin.BmpImageFile)
        case "AVIF":
            from PIL import AvifImagePlugin

            if not AvifImagePlugin.SUPPORTED:
                raise ValueError(
                    "this build of Pillow has no AVIF decoder: pip install --force-reinstall pillow"
                )
            return PillowPicture(file.read(), AvifImagePlugin.AvifImageFile)
        case "HEIC":
            try:
                from pillow_heif import HeifImageFile
            except ImportError:
                raise ValueError("HEIC needs a decoder: pip install pillow-heif") from None
            return PillowPicture(file.read(), HeifImageFile)
    if not head:
        raise ValueError("empty: the file has no bytes")
    raise ValueError(f"not an image in a format that can be read: it starts with {head[:12]!r}")


@contextmanager
def opened(path: str | os.PathLike[str]) -> Iterator[Picture]:
    """Read a file's header. Whatever goes wrong, here or in decoding, is an UnreadableImage."""
    path = os.fspath(path)
    try:
        with open(path, "rb", buffering=0) as file:
            picture = _open(file)
            if picture.width * picture.height > MAX_PIXELS:
                size = f"{picture.width} x {picture.height}"
                raise ValueError(f"too large: {size} is over {MAX_PIXELS // 10**6} megapixels")
            if not picture.width * picture.height:
                raise ValueError("damaged: the header gives a size of zero")
            yield picture
    except (MemoryError, ImportError):  # no fault of the file's
        raise
    except Exception as error:  # decoders raise anything from struct.error to SyntaxError
        cause = getattr(error, "strerror", None) or str(error)
        if type(error) is not ValueError and not getattr(error, "strerror", None):
            cause = f"truncated or damaged: {cause or type(error).__name__}"
        raise UnreadableImage(f"{path}: {cause}") from error


def read_rgb(path: str | os.PathLike[str]) -> np.ndarray:
    """Read an image as a writable, contiguous uint8 array of shape (height, width, 3).

    The format is found from the content. The result is upright, with 16-bit samples scaled,
    alpha dropped, and only the first frame. Raises UnreadableImage, which is a ValueError.
    """
    with opened(path) as picture:
        pixels = upright(picture.decode(), picture.orientation)
    if pixels.flags.c_contiguous and pixels.flags.writeable and min(pixels.strides) > 0:
        return pixels
    return pixels.copy()
