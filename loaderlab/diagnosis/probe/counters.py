"""What Linux counts for this process. On other systems, each function here finds nothing."""

import os
import re
import threading
from contextlib import suppress
from pathlib import Path

SELF = Path("/proc/self")
BUSY = 0.1  # of the busiest thread's processor time
HELPERS = re.compile(r"QueueFeederThread|\(_serve\)")  # with which multiprocessing sends batches


def _numbers(file: str, pattern: bytes) -> int:
    with suppress(OSError):
        return sum(map(int, re.findall(pattern, (SELF / file).read_bytes())))
    return 0


def bytes_read() -> int:
    return _numbers("io", rb"rchar: (\d+)")


def resident_and_private_bytes() -> tuple[int, int]:
    resident = _numbers("smaps_rollup", rb"Rss: +(\d+)")
    private = _numbers("smaps_rollup", rb"Private_(?:Clean|Dirty): +(\d+)")
    return 1024 * resident, 1024 * private


def allowed_cores() -> list[int]:
    if hasattr(os, "sched_getaffinity"):
        return sorted(os.sched_getaffinity(0))
    return list(range(os.cpu_count() or 1))


def busy_threads() -> list[tuple[float, float]]:
    """For each thread that does much work, the seconds that it has run, and waited for a core."""
    helpers = {str(each.native_id) for each in threading.enumerate() if HELPERS.search(each.name)}
    threads = []
    for path in SELF.glob("task/*/schedstat"):
        if path.parent.name in helpers:
            continue
        with suppress(OSError, ValueError):  # the thread has just ended
            running, delayed, _ = map(int, path.read_bytes().split())
            threads.append((running / 1e9, delayed / 1e9))
    most = max((running for running, _ in threads), default=0)
    return [thread for thread in threads if thread[0] > BUSY * most]


def read_positions() -> set[tuple[str, str, int]]:
    """The path, descriptor and position of each ordinary file that is open only for reading."""
    positions = set()
    for link in SELF.glob("fd/*"):
        with suppress(OSError, ValueError):
            path = os.readlink(link)
            position, flags = (SELF / "fdinfo" / link.name).read_bytes().split()[1:4:2]
            ordinary = os.path.isfile(path) and not path.startswith("/proc/")
            if ordinary and not int(flags, 8) & (os.O_WRONLY | os.O_RDWR):
                positions.add((path, link.name, int(position)))
    return positions
