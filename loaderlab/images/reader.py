"""read_rgb: any ordinary image as upright 8-bit RGB, or an error that says why not."""

import io
import logging
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import IO, BinaryIO

import numpy as np

from .formats import detect_format, read_header
from .orientation import upright
from .picture import Picture, Refusal

PathLike = str | os.PathLike
BytesLike = bytes | bytearray | memoryview
Source = PathLike | BytesLike | IO[bytes]
MAX_PIXELS = 500_000_000
LIKE_A_PATH = re.compile(rb"[^\0-\x1f<>\xff]+")

# These two log remarks on files that they can read. Only those made during our reads are dropped.
_reading = ContextVar("reading", default=False)
for _library in ("tifffile", "imagecodecs"):
    logging.getLogger(_library).addFilter(lambda record: not _reading.get())


class UnreadableImage(ValueError):
    """A file could not be read as an image. The message is "NAME: cause".

    Example:
        try:
            pixels = read_rgb("photo.jpg")
        except UnreadableImage as error:
            print(error)  # photo.jpg: truncated: the file ends before its pixels do
    """


class OutOfMemory(UnreadableImage, MemoryError):
    """The file itself may be sound, so this is a MemoryError too."""


def name_of(source: Source) -> str:
    """What an error message calls this source."""
    if isinstance(source, BytesLike):
        return f"<{memoryview(source).nbytes:,} bytes>"
    name = os.fsdecode(source) if isinstance(source, PathLike) else getattr(source, "name", None)
    if not (name and isinstance(name, str)):
        return f"<{type(source).__name__}>"
    return name if len(name) <= 400 else f"{name[:100]}...{name[-100:]}"


def is_path(source: object) -> bool:
    """Bytes are a path if they name a file, or look like the name of a missing one."""
    if isinstance(source, bytes) and len(source) <= 4096:
        return os.path.lexists(source) or (
            LIKE_A_PATH.fullmatch(source) is not None and not detect_format(source)
        )
    return isinstance(source, PathLike)


def _open(source: Source) -> BinaryIO:
    """A file of our own, so that the caller's stays open and need not be able to seek."""
    if isinstance(source, PathLike):
        return open(source, "rb", buffering=0)
    if isinstance(source, BytesLike):
        return io.BytesIO(bytes(source))
    data = source.read()
    if not data and isinstance(source, io.BytesIO):  # just written to, and not rewound
        data = source.getvalue()
    if not data:
        raise Refusal("empty: no bytes are left to read; if it has been read already, seek(0)")
    return io.BytesIO(data)


@contextmanager
def opened(source: Source, name: str | None = None, bits: int | None = None) -> Iterator[Picture]:
    """Read a file's header. Whatever goes wrong, here or in decoding, is an UnreadableImage."""
    token = _reading.set(True)
    try:
        with _open(source) as file:
            picture = read_header(file, bits)
            if picture.pixel_count > MAX_PIXELS:
                size = f"{picture.width} x {picture.height}"
                raise Refusal(f"too large: {size} is over 500 megapixels")
            if picture.pixel_count < 1:
                raise Refusal("truncated or damaged: the header gives a size of zero")
            yield picture
    except ImportError:  # a fault in the installation, not in the file
        raise
    except Exception as error:  # decoders raise anything from struct.error to SyntaxError
        name, cause = name or name_of(source), str(error)[:200] or type(error).__name__
        if isinstance(error, MemoryError) or "Insufficient memory" in cause:
            raise OutOfMemory(f"{name}: out of memory while reading it") from error
        if isinstance(error, NotImplementedError):
            cause = f"unsupported: {cause}"
        elif not isinstance(error, Refusal):
            cause = getattr(error, "strerror", None) or f"truncated or damaged: {cause}"
        raise UnreadableImage(f"{name}: {cause}") from error
    finally:
        _reading.reset(token)


def read_rgb(path: Source, bits: int | None = None) -> np.ndarray:
    """Read an image file as upright 8-bit RGB.

    The format is found from the content. The EXIF orientation is applied, 16-bit samples are
    scaled, and a transparent picture is put on white. Of an animation, it reads the first frame.

    Args:
        path: A path, the bytes of an image file, or a file that is open in binary mode.
        bits: How many of a 16-bit file's bits the instrument fills, such as 12. Without it, a
            file that uses 12 or fewer is refused. It does not affect files of other depths.

    Returns:
        A writable, contiguous uint8 array of shape (height, width, 3).

    Raises:
        UnreadableImage: The file is missing, damaged or unsupported. It is a ValueError.

    Example:
        pixels = read_rgb("photo.jpg")
        height, width, _ = pixels.shape
    """
    if isinstance(bits, bool) or bits not in (None, *range(1, 17)):
        raise ValueError(f"bits must be a whole number from 1 to 16, not {bits!r}")
    if is_path(path):
        path = os.fsdecode(path)  # type: ignore[arg-type]
    elif getattr(path, "closed", False):
        raise UnreadableImage(f"{name_of(path)}: the file is closed")
    elif hasattr(path, "encoding"):
        raise TypeError(f'read_rgb was given {name_of(path)} open as text: use "rb"')
    elif not isinstance(path, BytesLike) and not hasattr(path, "read"):
        raise TypeError(f"read_rgb takes a path, bytes or a binary file, not {type(path).__name__}")
    with opened(path, bits=None if bits is None else int(bits)) as picture:
        pixels = upright(picture.decode(), picture.orientation)
        # NumPy calls a reversed axis of length 1 contiguous, but torch refuses its stride.
        if pixels.flags.carray and min(pixels.strides) > 0:
            return pixels
        return pixels.copy()
