"""Peak resident memory, measured in a fresh process. tracemalloc cannot see Pillow or torch."""

import ctypes
import pickle
import re
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import cloudpickle
import psutil

from ..display import units
from ..system.processes import run_python

CHILD = """
import pickle, sys
sys.path[:] = pickle.load(sys.stdin.buffer)
from loaderlab.timing.memory import growth
print(f"\\n{growth(pickle.load(sys.stdin.buffer))}")
"""


class Peaks(dict[str, int]):
    """What `peak_memory` returns: a dictionary of bytes by name, which prints as a table."""

    def __repr__(self) -> str:
        rows = [(name, f"{size / 1e6:,.1f} MB at peak") for name, size in self.items()]
        return units.table(rows, right=[1])

    def _ipython_display_(self) -> None:
        print(self)


def _peak_so_far() -> int:
    """The most resident memory that this process has ever had, in bytes."""
    if sys.platform == "win32":
        return psutil.Process().memory_info().peak_wset
    with suppress(OSError, IndexError):  # Linux, where getrusage would count the parent's peak too
        return int(re.findall(rb"VmHWM:\s*(\d+)", Path("/proc/self/status").read_bytes())[0]) * 1024
    import resource

    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit


def growth(version: Callable[[], Any]) -> int:
    """The most that one call adds to this process's resident memory, in bytes."""
    # Memory that was freed but is still resident would be reused unseen. Only glibc can release it.
    with suppress(AttributeError, TypeError):
        ctypes.CDLL(None).malloc_trim(0)
    # Fill memory up to the earlier peak, so that any growth sets a new one.
    _filler = b"x" * (_peak_so_far() - psutil.Process().memory_info().rss)
    before = _peak_so_far()
    version()
    return max(_peak_so_far() - before, 0)


def peak_memory(arms: Mapping[str, Callable[[], Any]]) -> Peaks:
    """The most memory that each version needs at any moment, each in a fresh process.

    Args:
        arms: The versions, as functions by name. They take no arguments, and are sent to the
            other process by pickling, along with the data that they refer to.

    Returns:
        A dictionary of bytes by name, which prints as a table.

    Example:
        >>> print(peak_memory({"whole": lambda: np.load(path), "mapped": lambda: rows_of(path)}))
    """
    peaks = Peaks()
    for name, version in arms.items():
        child = run_python(CHILD, given=pickle.dumps(sys.path) + cloudpickle.dumps(version))
        if child.failure:
            raise RuntimeError(f"Version {name!r} failed in a fresh process: {child.failure}")
        peaks[name] = int(child.last_line)
    return peaks
