"""Peak resident memory, each arm in a fresh process. tracemalloc cannot see Pillow or torch."""

import pickle
import re
import sys
from collections.abc import Callable, Mapping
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
    """Bytes by arm. It prints as a table."""

    def __repr__(self) -> str:
        rows = [(name, f"{size / 1e6:,.1f} MB at peak") for name, size in self.items()]
        return units.table(rows, right=[1])

    def _ipython_display_(self) -> None:
        print(self)


def _system_peak() -> int:
    if sys.platform == "win32":
        return psutil.Process().memory_info().peak_wset
    import resource

    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit


def growth_over_ballast(arm: Callable[[], Any]) -> int:
    """Where the system's peak cannot be reset, fill memory up to it, so that any growth shows."""
    _ballast = b"x" * max(_system_peak() - psutil.Process().memory_info().rss, 0)
    before = _system_peak()
    _kept = arm()
    return _system_peak() - before


def growth(arm: Callable[[], Any]) -> int:
    def high_water_mark() -> int:
        return int(re.findall(rb"VmHWM:\s*(\d+)", Path("/proc/self/status").read_bytes())[0]) * 1024

    if sys.platform != "linux":
        return growth_over_ballast(arm)
    try:
        Path("/proc/self/clear_refs").write_bytes(b"5")  # forget the peak of the imports
        before = high_water_mark()
    except (OSError, IndexError):  # some sandboxes have neither
        return growth_over_ballast(arm)
    _kept = arm()
    return max(high_water_mark() - before, 0)


def peak_memory(arms: Mapping[str, Callable[[], Any]]) -> Peaks:
    """The most that each arm adds to a fresh process's resident memory, in bytes."""
    peaks = Peaks()
    for name, arm in arms.items():
        message = pickle.dumps(sys.path) + cloudpickle.dumps(arm)
        child = run_python(CHILD, given=message)
        if child.failure:
            raise RuntimeError(f"Arm {name!r} failed in a fresh process: {child.failure}")
        peaks[name] = int(child.last_line)
    return peaks
