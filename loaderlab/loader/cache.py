"""A folder of decoded pixels, shared safely between processes."""

import ctypes
import hashlib
import io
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

from ..images.reader import MAX_PIXELS

# Raise the number whenever the code that makes the pixels changes.
MAKER = f"2 {PIL.__version__} {simplejpeg.__version__} {torch.__version__}"
HEADER = struct.Struct("<16s3I")  # which version of the source file; the array's shape
BLOCK = 4096
LARGEST = 3 * MAX_PIXELS  # bytes; a header that gives more is damaged
STRETCH = 2**17  # bytes, about, to a checksum, so that a few rows can be checked without the rest
Box = tuple[range, range]  # rows and columns


def on_disk(size: int) -> int:
    return -(-size // BLOCK) * BLOCK


def _changed(path: str, status: os.stat_result) -> int:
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


def stamp(path: str) -> bytes:
    """Changes when a file is rewritten or replaced, even if its size and date are kept."""
    status = os.stat(path)
    facts = (status.st_size, status.st_mtime_ns, _changed(path, status), status.st_ino, MAKER)
    return hashlib.blake2b(" ".join(map(str, facts)).encode(), digest_size=16).digest()


def content_stamp(data: bytes) -> bytes:
    return xxhash.xxh3_128_digest(xxhash.xxh3_128_digest(data) + MAKER.encode())


def _rows_to_a_stretch(width: int, depth: int) -> int:
    return -(-STRETCH // (width * depth))


def _checksum(header: bytes, top: int, stretch: np.ndarray) -> bytes:
    """It vouches for the header too, and for the stretch's place."""
    return xxhash.xxh3_64_digest(stretch.data, xxhash.xxh3_64_intdigest(header) // 2 + top)


def _read(
    file: io.FileIO, header: bytes, shape: list[int], box: Box | None, out: np.ndarray | None
) -> np.ndarray | None:
    """A stretch at a time, so that it is checked and cropped while in the processor's cache."""
    height, width, depth = shape
    step = _rows_to_a_stretch(width, depth)
    sums = file.read(8 * -(-height // step))
    rows, columns = box or (range(height), range(width))
    wanted = len(rows), len(columns), depth
    out = np.empty(wanted, np.uint8) if out is None else out
    if rows.stop > height or columns.stop > width or out.shape != wanted:
        return None
    spare = np.empty((step, width, depth), np.uint8) if box else out
    if first := rows.start // step * step:
        file.seek(first * width * depth, os.SEEK_CUR)
    for top in range(first, rows.stop, step):
        stretch, at = spare[: height - top] if box else out[top : top + step], top // step * 8
        whole = file.readinto(stretch.data) == stretch.size
        if not whole or _checksum(header, top, stretch) != sums[at : at + 8]:
            return None
        if box:
            kept = stretch[max(rows.start - top, 0) : rows.stop - top, columns.start : columns.stop]
            out[max(top - rows.start, 0) : top + step - rows.start] = kept
    return out


class PixelCache:
    """One file per 3-D uint8 array: a header, checksums, then the pixels. Readers need no lock.

    When full it stops growing. An epoch visits every file once, so evicting one entry to admit
    another would only throw away the next epoch's hits.
    """

    def __init__(self, folder: str | os.PathLike[str], limit: int) -> None:
        self.folder = os.path.join(os.path.abspath(os.path.expanduser(folder)), "loaderlab-pixels")
        self.limit = limit
        self.full = False
        self._ledger = Path(self.folder, "used")
        try:
            os.makedirs(self.folder, exist_ok=True)
            with self._lock():
                self._recount()
        except OSError as error:
            self._stop_growing(str(error))

    def get(
        self, key: str, version: bytes, box: Box | None = None, out: np.ndarray | None = None
    ) -> np.ndarray | None:
        """The array, or a box of it. None, and junk in `out`, if missing, stale or damaged."""
        try:
            with open(self._entry(key), "rb", buffering=0) as file:
                stored, *shape = HEADER.unpack(header := file.read(HEADER.size))
                if stored != version or not 0 < math.prod(shape) <= LARGEST:
                    return None
                return _read(file, header, shape, box, out)
        except (OSError, struct.error):
            return None

    def put(self, key: str, version: bytes, array: np.ndarray) -> None:
        if self.full:
            return
        entry, partial = Path(self._entry(key)), Path(self.folder, "partial")
        header, pixels = HEADER.pack(version, *array.shape), np.ascontiguousarray(array)
        step = _rows_to_a_stretch(*array.shape[1:])
        tops = range(0, len(array), step)
        sums = b"".join(_checksum(header, top, pixels[top : top + step]) for top in tops)
        try:
            with self._lock():
                if self.get(key, version) is not None:  # another process was quicker
                    return
                used = self._used() - (on_disk(entry.stat().st_size) if entry.exists() else 0)
                try:
                    entry.unlink(missing_ok=True)
                except PermissionError:  # Windows: another process is reading it. Try next time.
                    return
                needed = on_disk(len(header) + len(sums) + pixels.size)
                if used + needed > self.limit:
                    self._record(used)
                    return self._stop_growing(f"it has reached its limit of {self.limit:,} bytes")
                self._record(used + needed)  # first, so that a kill can only overcount
                try:
                    with open(partial, "wb") as file:
                        file.write(header + sums)
                        file.write(pixels.data)
                    partial.replace(entry)
                finally:
                    partial.unlink(missing_ok=True)
        except OSError as error:
            self._stop_growing(str(error))

    def _entry(self, key: str) -> str:
        name = hashlib.blake2b(os.fsencode(key), digest_size=16).hexdigest()
        return f"{self.folder}{os.sep}{name}.px"

    def _lock(self) -> FileLock:
        return FileLock(os.path.join(self.folder, "lock"))

    def _used(self) -> int:
        with suppress(FileNotFoundError, struct.error):
            return struct.unpack("<q", self._ledger.read_bytes())[0]
        return self._recount()

    def _record(self, used: int) -> None:
        # In place: truncating a file and rewriting it makes some file systems flush it to disk.
        with open(self._ledger, "r+b" if self._ledger.exists() else "wb") as file:
            file.write(struct.pack("<q", used))

    def _recount(self) -> int:
        """Add up the entries. None is dropped: a loader with a higher limit may be using it."""
        Path(self.folder, "partial").unlink(missing_ok=True)
        with os.scandir(self.folder) as entries:
            used = sum(on_disk(e.stat().st_size) for e in entries if e.name.endswith(".px"))
        self._record(used)
        return used

    def _stop_growing(self, cause: str) -> None:
        self.full = True
        warnings.warn(f"The cache in {self.folder} takes no more images: {cause}", stacklevel=2)
