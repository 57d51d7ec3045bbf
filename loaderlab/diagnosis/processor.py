"""Who uses the cores, and whether the workers get them."""

import math
import os
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from time import perf_counter
from typing import NamedTuple

import psutil

from ..display.units import counted
from .findings import Finding
from .probe import events
from .recording import LoaderRecord

STARVED = 0.3  # of the time that workers are ready to run


def _quota() -> float:
    """The cores' worth of time that a Linux container is allowed."""
    with suppress(OSError, ValueError):
        allowed, period = Path("/sys/fs/cgroup/cpu.max").read_bytes().split()
        return int(allowed) / int(period)
    return math.inf


class Load(NamedTuple):
    """The share of the time that each core was busy, and how many cores the job kept busy."""

    busy: list[float]
    job: float

    def others(self, cores: Collection[int]) -> float:
        """How many of these cores other programs kept busy."""
        return max(sum(busy for core, busy in enumerate(self.busy) if core in cores) - self.job, 0)

    def available(self, cores: Collection[int]) -> float:
        return min(len(cores) - self.others(cores), _quota())


class Meter:
    """Measures the Load from the moment that it is made. The job is this process's family."""

    def __init__(self) -> None:
        self._began = perf_counter()
        self._busy = self._busy_seconds()
        self._job = self._job_seconds()

    def load(self) -> Load:
        seconds = perf_counter() - self._began
        busy = zip(self._busy_seconds(), self._busy, strict=False)
        job = self._job_seconds() - self._job
        return Load([(now - before) / seconds for now, before in busy], job / seconds)

    @staticmethod
    def _busy_seconds() -> list[float]:
        names = "user", "nice", "system", "steal"
        return [sum(getattr(core, name, 0) for name in names) for core in psutil.cpu_times(True)]

    @staticmethod
    def _job_seconds() -> float:
        seconds = 0.0
        for process in psutil.Process(), *psutil.Process().children(recursive=True):
            with suppress(psutil.Error):
                seconds += sum(process.cpu_times()[:4])  # with those of its ended children
        return seconds


def _delayed_share(usages: Sequence[events.Usage]) -> float:
    """From each worker's first reading to its last, which leaves out its start."""
    readings = defaultdict(list)
    for usage in usages:
        readings[usage.pid].append(usage)
    delayed = sum(each[-1].delayed - each[0].delayed for each in readings.values())
    running = sum(each[-1].running - each[0].running for each in readings.values())
    return delayed / (delayed + running) if delayed + running > 0.3 else 0


def _cause(usages: Sequence[events.Usage], workers: int, loop_threads: int, load: Load) -> str:
    """Two lines: the cause and the remedy. Empty if the job simply keeps the whole machine busy."""
    cores = {core for usage in usages for core in usage.cores}
    allowed = min(len(cores), _quota())
    threads = max({usage.pid: usage.busy_threads for usage in usages}.values())
    if threads > 1 and threads * workers > allowed:
        return (
            f"Each worker runs up to {threads} busy threads, on {allowed:g} cores in all.\nGive "
            "each worker one thread: call cv2.setNumThreads(0) and torch.set_num_threads(1) in "
            "worker_init_fn, and set OMP_NUM_THREADS=1."
        )
    if workers > allowed and allowed < (os.cpu_count() or 1):
        return (
            f"{counted(workers, 'worker')} may use only {allowed:g} of the machine's "
            f"{os.cpu_count()} cores.\nAsk your scheduler or container for more. If the job has "
            "more, something has narrowed the workers' affinity: call os.sched_setaffinity in "
            "worker_init_fn."
        )
    if loop_threads > 2 * allowed:
        return (
            f"The loop's own process runs {loop_threads} busy threads, on {allowed:g} cores.\n"
            "Lower that with torch.set_num_threads, and leave a core for each worker."
        )
    if (others := load.others(cores)) > max(0.5, len(cores) / 4):
        return (
            f"Other programs kept {others:.1f} of the {len(cores)} cores busy.\nStop them, or move "
            "the job, and then measure again."
        )
    return ""


def starved_workers(
    records: Sequence[LoaderRecord], loop_threads: int, load: Load
) -> Iterator[Finding]:
    """`records` has the loader that each process of the job spends most time with."""
    usages = [usage for record in records for usage in record.of(events.Usage)]
    share, workers = _delayed_share(usages), sum(record.workers for record in records)
    if share > STARVED and (cause := _cause(usages, workers, loop_threads, load)):
        place = records[0].place()
        yield Finding(
            "workers do not get the processor",
            "08",
            f"{place}\nFor {share:.0%} of the time that they were ready to run, the workers had no "
            f"core. {cause}",
        )
