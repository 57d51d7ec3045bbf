"""Notice other programs that use the processor, since they would spoil the stored timings."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

import psutil

MOST_CORES = 0.3  # that all other programs may use together


def _cpu_seconds() -> dict[tuple[int, str], float]:
    """Of every process but this one and its children. Windows counts idling as process 0."""
    ours = {0, psutil.Process().pid, *(p.pid for p in psutil.Process().children(recursive=True))}
    return {
        (process.pid, process.info["name"]): sum(process.info["cpu_times"][:2])
        for process in psutil.process_iter(["name", "cpu_times"])
        if process.pid not in ours and process.info["cpu_times"]
    }


def other_programs(seconds: float, stop: threading.Event | None = None) -> str | None:
    """Watch for so long. If other programs were busy, say how busy, and name the busiest."""
    before, start = _cpu_seconds(), time.perf_counter()
    (stop or threading.Event()).wait(seconds)
    used = {key: now - before[key] for key, now in _cpu_seconds().items() if key in before}
    cores = sum(used.values()) / max(time.perf_counter() - start, seconds)
    if cores <= MOST_CORES:
        return None
    return f"{cores:.1f} cores, most of it by {max(used, key=used.__getitem__)[1]}"


@contextmanager
def watching(seconds: float = 10) -> Iterator[list[str]]:
    """Gives a list, which gains a description of each period of `seconds` that was disturbed."""
    disturbances, stop = [], threading.Event()

    def watch() -> None:
        while not stop.is_set():
            if busy := other_programs(seconds, stop):
                disturbances.append(busy)

    thread = threading.Thread(target=watch)
    thread.start()
    try:
        yield disturbances
    finally:
        stop.set()
        thread.join()
