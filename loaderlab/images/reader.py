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

from .formats import HEAD, read_header, sniff
from .orientation import upright
from .picture import Picture, Refusal

Source = str | os.PathLike[str] | bytes | bytearray | memoryview | IO[bytes]
MAX_PIXELS = 500_000_000
LIKE_A_PATH = re.compile(rb"[^\0-\x1f<>\xff]+")

# These two log remarks on files that they can read. Only those made during our reads are dropped.
_reading = ContextVar("reading", default=False)
for _library in ("tifffile", "imagecodecs"):
    logging.getLogger(_library).addFilter(lambda record: not _reading.get())


class UnreadableImage(ValueError):
    """A file could not be read as an image. The message is "PATH: cause"."""


class OutOfMemory(UnreadableImage, MemoryError):
    """No fault of the file's, so it is a MemoryError too."""


def name_of(source: Source) -> str:
    """What an error calls it."""
    if isinstance(source, str | os.PathLike):
        name = os.fsdecode(source)
    elif isinstance(source, bytes | bytearray | memoryview):
        name = f"<{memoryview(source).nbytes:,} bytes>"
    else:
        given = getattr(source, "name", None)
        name = given if given and isinstance(given, str) else f"<{type(source).__name__}>"
    return name if len(name) <= 400 else f"{name[:100]}...{name[-100:]}"


def names_a_file(data: bytes) -> bool:
    """Or was meant to: a missing file should be reported as that."""
    if len(data) > 4096:
        return False
    return os.path.lexists(data) or bool(LIKE_A_PATH.fullmatch(data) and not sniff(data[:HEAD]))


def _file(source: Source) -> BinaryIO:
    """A file of our own, so that the caller's stays open and need not be able to seek."""
    if isinstance(source, str | os.PathLike):
        return open(source, "rb", buffering=0)
    if isinstance(source, bytes | bytearray | memoryview):
        return io.BytesIO(bytes(source))
    data = source.read()
    if not data and isinstance(source, io.BytesIO):  # just written to, and not rewound
        data = source.getvalue()
    if not data:
        raise Refusal("empty: no bytes are left to read; if it has been read already, seek(0)")
    if isinstance(data, str):
        raise Refusal('it is open as text: open it with "rb"')
    return io.BytesIO(data)


@contextmanager
def opened(source: Source, name: str | None = None) -> Iterator[Picture]:
    """Read a file's header. Whatever goes wrong, here or in decoding, is an UnreadableImage."""
    token = _reading.set(True)
    try:
        with _file(source) as file:
            picture = read_header(file)
            if picture.width * picture.height > MAX_PIXELS:
                size = f"{picture.width} x {picture.height}"
                raise Refusal(f"too large: {size} is over {MAX_PIXELS // 10**6} megapixels")
            if min(picture.width, picture.height) < 1:
                raise Refusal("truncated or damaged: the header gives a size of zero")
            yield picture
    except ImportError:  # no fault of the file's
        raise
    except Exception as error:  # decoders raise anything from struct.error to SyntaxError
        name, said = name or name_of(source), str(error)[:200] or type(error).__name__
        if isinstance(error, MemoryError) or "Insufficient memory" in said:
            raise OutOfMemory(f"{name}: out of memory while reading it") from error
        if isinstance(error, NotImplementedError):
            said = f"unsupported: {said}"
        elif not isinstance(error, Refusal):
            said = getattr(error, "strerror", None) or f"truncated or damaged: {said}"
        raise UnreadableImage(f"{name}: {said}") from error
    finally:
        _reading.reset(token)


def read_rgb(path: Source) -> np.ndarray:
    """Read an image as a writable, contiguous uint8 array of shape (height, width, 3).

    Takes a path, the encoded bytes, or an open binary file. The format is found from the content.
    The result is upright, with 16-bit samples scaled, alpha dropped, and only the first frame.
    Raises UnreadableImage, which is a ValueError.
    """
    if isinstance(path, bytes) and names_a_file(path):
        path = os.fsdecode(path)
    elif not isinstance(path, str | os.PathLike | bytes | bytearray | memoryview):
        if isinstance(path, io.TextIOBase) or not hasattr(path, "read"):
            text = isinstance(path, io.TextIOBase)
            given = f'{name_of(path)} open as text: use "rb"' if text else type(path).__name__
            raise TypeError(f"read_rgb takes a path, bytes or a binary file, not {given}")
        if getattr(path, "closed", False):
            raise UnreadableImage(f"{name_of(path)}: the file is closed")
    with opened(path) as picture:
        pixels = upright(picture.decode(), picture.orientation)
        if pixels.flags.c_contiguous and pixels.flags.writeable and min(pixels.strides) > 0:
            return pixels
        return pixels.copy()
