"""Counts that explain a timing: bytes allocated, lines run, pages touched, bytes read."""

import ctypes
import io
import mmap
import os
import sys
import tempfile
import tracemalloc
from collections.abc import Callable
from typing import Any

import numpy as np
import psutil


def _traced_peak(function: Callable[..., Any], *arguments: Any) -> int:
    was_tracing = tracemalloc.is_tracing()
    tracemalloc.start()  # which does nothing if it is running
    held, earlier_peak = tracemalloc.get_traced_memory()
    tracemalloc.reset_peak()
    try:
        function(*arguments)
        return tracemalloc.get_traced_memory()[1] - held
    finally:
        if was_tracing:
            # The caller's peak cannot be set, so reach it again. Untouched zeros cost no memory.
            bytes(max(earlier_peak - tracemalloc.get_traced_memory()[0], 0))
        else:
            tracemalloc.stop()


def allocated(function: Callable[..., Any], *arguments: Any) -> int:
    """The most bytes that one call holds, of Python's and NumPy's. Pillow and torch go unseen.

    It is the least of three calls, since what other threads allocate meanwhile is counted too.
    If tracemalloc is already running, it keeps its traces and its peak.

    Args:
        function: What to call.
        arguments: What to call it with.

    Example:
        >>> allocated(np.ones, 1_000_000) // 1_000_000
        8
    """
    return min(_traced_peak(function, *arguments) for _ in range(3))


def lines_run(function: Callable[..., Any], *arguments: Any) -> int:
    """Lines of Python executed by one call of `function(*arguments)`, in libraries too.

    Example:
        >>> lines_run(default_collate, rows)
    """
    lines, previous = 0, sys.gettrace()

    def trace(frame: Any, event: str, _: Any) -> Any:
        nonlocal lines
        if event == "line":
            lines += 1
        return trace

    sys.settrace(trace)
    try:
        function(*arguments)
    finally:
        sys.settrace(previous)
    return lines


def page_faults(*, major: bool = False) -> int:
    """How often, so far, this process has touched a page that the system had to supply.

    Args:
        major: Count only those that waited for a drive. On Windows all are counted together.

    Example:
        >>> before = page_faults()
        >>> copy = image.copy()
        >>> page_faults() - before
    """
    if sys.platform == "win32":
        return psutil.Process().memory_info().num_page_faults
    import resource

    usage = resource.getrusage(resource.RUSAGE_SELF)
    return usage.ru_majflt if major else usage.ru_minflt


def cached_ranges(path: str | os.PathLike[str]) -> np.ndarray:
    """The (start, stop) of each stretch of a file that the page cache holds. Not on Windows.

    Example:
        >>> for start, stop in cached_ranges("table.npy"):
        ...     print(f"bytes {start} to {stop} are in memory")
    """
    mapped = np.memmap(path, mode="r")
    flags = np.zeros(-(-len(mapped) // mmap.PAGESIZE), np.uint8)
    start, table = (ctypes.c_void_p(array.ctypes.data) for array in (mapped, flags))
    if ctypes.CDLL(None, use_errno=True).mincore(start, ctypes.c_size_t(len(mapped)), table):
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), os.fspath(path))
    return np.flatnonzero(np.diff(flags & 1, prepend=0, append=0)).reshape(-1, 2) * mmap.PAGESIZE


def can_read_cold(folder: str | os.PathLike[str]) -> bool:
    """Can a file in this folder be dropped from the page cache, and the next read be counted?

    Example:
        >>> if not can_read_cold(lesson.scratch):
        ...     print("Skipped: every read here comes from the page cache.")
    """
    process = psutil.Process()
    if sys.platform != "linux" or not hasattr(process, "io_counters"):
        return False
    with tempfile.TemporaryFile(dir=folder, buffering=0) as file:
        file.write(os.urandom(2**20))
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        before = process.io_counters().read_bytes
        os.pread(file.fileno(), 2**20, 0)
        return process.io_counters().read_bytes - before >= 2**20


class WatchedFile(io.RawIOBase):
    """A file open for reading, which notes the (start, stop) of every read in `reads`.

    Args:
        path: The file.

    Example:
        >>> with WatchedFile("photo.jpg") as file:
        ...     Image.open(file)
        >>> file.bytes_read / file.size
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._file = io.FileIO(path)
        self.size = os.path.getsize(path)
        self.reads: list[tuple[int, int]] = []

    @property
    def bytes_read(self) -> int:
        return sum(stop - start for start, stop in self.reads)

    def touched(self, starts: Any, sizes: Any) -> np.ndarray:
        """For each block of the file, whether any read overlapped it."""
        begun, ended = np.sort(np.reshape(self.reads, (-1, 2)).T)
        stops = np.add(starts, sizes)
        return np.searchsorted(begun, stops, "left") > np.searchsorted(ended, starts, "right")

    def readinto(self, buffer: Any) -> int:
        start, count = self._file.tell(), self._file.readinto(buffer)
        if count:
            self.reads.append((start, start + count))
        return count

    def seek(self, offset: int, whence: int = 0) -> int:
        return self._file.seek(offset, whence)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def close(self) -> None:
        if hasattr(self, "_file"):  # not if it failed to open
            self._file.close()
        super().close()
