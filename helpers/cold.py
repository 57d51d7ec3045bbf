"""Time and count reads of files that are not in the page cache, for lesson 13. Linux only."""

import os
import sys
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import psutil

from loaderlab.timing.compare import Arms

from . import counters, show
from .lesson import Lesson

SKIPPED = "Skipped: files cannot be made cold here. That needs Linux, and SCRATCH on a real drive."


def make_cold(paths: Iterable[Path]) -> None:
    """Drop these files from the page cache. Example: `make_cold([path])`."""
    assert sys.platform == "linux"
    for path in paths:
        with open(path, "rb") as file:
            os.fdatasync(file.fileno())  # pages that are not yet written would stay
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def _counts() -> tuple[int, int]:
    """The bytes that this process and its workers have had from disks, and everyone's requests."""
    processes = psutil.Process(), *psutil.Process().children(recursive=True)
    disks = psutil.disk_io_counters()
    return sum(
        each.io_counters().read_bytes for each in processes
    ), disks.read_count if disks else 0


def from_disk(function: Callable[[], Any], paths: Sequence[Path]) -> tuple[float, int]:
    """The MB and the requests of one cold call. Example: `from_disk(path.read_bytes, [path])`."""
    make_cold(paths)
    size, requests = _counts()
    function()
    later_size, later_requests = _counts()
    return (later_size - size) / 1e6, later_requests - requests


def compare(lesson: Lesson, id: str, arms: Arms, paths: Sequence[Path], **options: Any) -> None:
    """`lesson.compare`, with these files made cold before each call, and each version's counts.

    Example: `compare(lesson, "rows", versions, [table], on="200 rows")`.
    """
    if not counters.can_read_cold(Path(paths[0]).parent):
        return show.note(SKIPPED)
    lines = [str(lesson.compare(id, arms, before=partial(make_cold, paths), **options)), ""]
    for name, version in arms.items():
        size, requests = from_disk(version, paths)
        lines.append(f"{name}: {size:,.1f} MB from the disk, in {requests:,} requests")
    show.note("\n".join(lines))


def read_ahead_settings() -> str:
    """That of each real disk. Example: `print(read_ahead_settings())`."""
    files = sorted(Path("/sys/block").glob("*/queue/read_ahead_kb"))
    disks = [file for file in files if (file.parents[1] / "device").exists()]
    lines = [
        f"read_ahead_kb of the disk {f.parents[1].name}: {f.read_text('ascii').strip()}"
        for f in disks
    ]
    return "\n".join(lines) or "This system does not show its disks' read_ahead_kb."


def draw(arms: Arms, path: Path, wanted: Iterable[int], size: int) -> dict[str, float]:
    """What each version brings into the page cache, beside the wanted rows. Returns the MB.

    Example: `draw(versions, table, wanted=[0, 4096], size=1024)`, with the rows' places in bytes.
    """
    rows = {"wanted": [(start / 1e6, (start + size) / 1e6, "a row") for start in wanted]}
    fetched = {}
    for name, version in arms.items():
        fetched[name], _ = from_disk(version, [path])
        ranges = counters.cached_ranges(path) / 1e6
        rows[name] = [(start, stop, "read, and mostly thrown away") for start, stop in ranges]
    show.spans(
        rows, "the first 40 MB of the file", "Read-ahead reads far more than a row", limit=40
    )
    return fetched
