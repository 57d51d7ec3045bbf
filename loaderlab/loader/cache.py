"""A folder of decoded pixels, shared safely between processes."""

import ctypes
import hashlib
import math
import os
import struct
import sys
import warnings
from contextlib import suppress
from pathlib import Path

import numpy as np
import PIL
import simplejpeg
import torch
import xxhash
from filelock import FileLock

from ..images.picture import Region
from ..images.reader import UnreadableImage
from .resize import USE_TORCH

# Raise the number whenever the layout of an entry, or the code that makes its pixels, changes.
MAKER = f"4 {PIL.__version__} {simplejpeg.__version__} {torch.__version__} {USE_TORCH}"
HEADER = struct.Struct("<Q3I")  # the entry's signature, and the array's shape
STRIP = 32  # rows to a checksum, so that some rows can be checked without reading the rest


def _change_time(path: str, status: os.stat_result) -> int:
    """When the file last changed in any way. Programs can set its other dates, but not this."""
    if sys.platform != "win32":
        return status.st_ctime_ns
    import msvcrt  # on Windows st_ctime is the creation time, and os has no name for this one

    created_read_written_changed = (ctypes.c_int64 * 5)()  # FILE_BASIC_INFO, which is class 0
    with open(path, "rb", buffering=0) as file:
        handle = ctypes.c_void_p(msvcrt.get_osfhandle(file.fileno()))
        ask = ctypes.windll.kernel32.GetFileInformationByHandleEx
        if not ask(handle, 0, created_read_written_changed, 40):
            raise ctypes.WinError()
    return created_read_written_changed[3]


def identify(source: str | bytes) -> tuple[str, str]:
    """An image's key in the cache, and a version that changes whenever its file does.

    The inode number is left out, because some network file systems make new ones at each mount.
    """
    if isinstance(source, bytes):
        digest = xxhash.xxh3_128_hexdigest(source)
        return digest, digest
    try:
        status = os.stat(source)
        changed = _change_time(source, status)
    except OSError as error:
        raise UnreadableImage(f"{source}: {error.strerror}") from error
    return source, f"{status.st_size} {status.st_mtime_ns} {changed}"


def _signature(version: str, shape: tuple[int, ...]) -> int:
    """It shows whether an entry is stale, is from another release, or has a damaged shape."""
    return xxhash.xxh3_64_intdigest(f"{MAKER} {version} {shape}".encode())


def _checksums(pixels: np.ndarray, top: int, signature: int) -> bytes:
    """Eight bytes for each strip. They also depend on the strip's position and its entry."""
    return b"".join(
        xxhash.xxh3_64_digest(pixels[row : row + STRIP].data, signature ^ (top + row))
        for row in range(0, len(pixels), STRIP)
    )


def _on_disk(size: int) -> int:
    return math.ceil(size / 4096) * 4096


class PixelCache:
    """One file for each 3-D uint8 array: a header, checksums, then the pixels.

    Only writers take the lock. When the cache is full, it stops growing. An epoch visits every
    image once, so evicting one entry to admit another would only lose the next epoch's hits.
    """

    def __init__(self, folder: str | os.PathLike[str], limit: int) -> None:
        self.folder = folder = Path(folder, "loaderlab-pixels").expanduser().absolute()
        self.limit = limit
        self.full = False
        try:
            folder.mkdir(parents=True, exist_ok=True)
            with FileLock(folder / "lock"):
                sizes = (_on_disk(entry.stat().st_size) for entry in folder.glob("*.px"))
                (folder / "used").write_bytes(struct.pack("<q", sum(sizes)))
        except OSError as error:
            self._stop_growing(error)

    def get(self, key: str, version: str, rows: range | None = None) -> Region | None:
        """At least these rows of the array, or None if it is missing, stale or damaged."""
        with suppress(OSError, struct.error), open(self._entry(key), "rb", buffering=0) as file:
            signature, height, width, depth = HEADER.unpack(file.read(HEADER.size))
            if signature != _signature(version, (height, width, depth)):
                return None
            checksums = file.read(8 * math.ceil(height / STRIP))
            rows = rows or range(height)
            top, bottom = rows.start // STRIP * STRIP, math.ceil(rows.stop / STRIP) * STRIP
            pixels = np.empty((min(bottom, height) - top, width, depth), np.uint8)
            file.seek(top * width * depth, os.SEEK_CUR)
            file.readinto(pixels.data)
            if checksums.startswith(_checksums(pixels, top, signature), top // STRIP * 8):
                return Region(pixels, top)
        return None

    def put(self, key: str, version: str, array: np.ndarray) -> None:
        if self.full:
            return
        entry = Path(self._entry(key))
        partial, ledger = self.folder / "partial", self.folder / "used"
        signature, pixels = _signature(version, array.shape), np.ascontiguousarray(array)
        head = HEADER.pack(signature, *array.shape) + _checksums(pixels, 0, signature)
        try:
            with FileLock(self.folder / "lock"):
                ledger.touch()  # it holds the number of bytes in use
                # In place: truncating a file and rewriting it makes some file systems flush it.
                with open(ledger, "r+b") as count:
                    used = int.from_bytes(count.read(), "little", signed=True)
                    used += _on_disk(len(head) + pixels.size)
                    if entry.exists():
                        used -= _on_disk(entry.stat().st_size)
                    if used > self.limit:
                        raise OSError(f"it has reached its limit of {self.limit:,} bytes")
                    try:
                        with open(partial, "wb") as file:
                            file.writelines([head, pixels.data])
                        # On Windows this fails while another process reads it. Try next epoch.
                        with suppress(PermissionError):
                            partial.replace(entry)
                            count.seek(0)
                            count.write(struct.pack("<q", used))
                    finally:
                        partial.unlink(missing_ok=True)
        except OSError as error:
            self._stop_growing(error)

    def _entry(self, key: str) -> str:
        name = hashlib.blake2b(os.fsencode(key), digest_size=16).hexdigest()
        return f"{self.folder}/{name}.px"

    def _stop_growing(self, cause: OSError) -> None:
        self.full = True
        warnings.warn(f"The cache in {self.folder} takes no more images: {cause}", stacklevel=2)
