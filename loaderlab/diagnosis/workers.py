"""The hooks that run where a batch is loaded: in a worker or, without workers, in the main process.

The dataset is never wrapped, since `get_worker_info().dataset` must stay the user's own. Instead,
loading is timed from the arrival of a batch's indices to the call of its collate_fn.
"""

import atexit
import math
import os
import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import psutil
from torch.utils.data import DataLoader, IterableDataset, get_worker_info

from ..system.processes import private_memory
from .attributes import Attribute, attributes
from .generators import generators_of
from .samples import CONTAINERS, fingerprint, memory_of
from .timer import COLLATING, LOADING, Timer, Timing, running

MOST_FINGERPRINTS = 1024


class Memory(NamedTuple):
    """A worker's memory, after it has loaded some number of samples."""

    samples: int
    resident: int
    private: int
    containers: Counter[tuple[str, Any]]  # bytes, by name and place
    objects: Counter[tuple[str, Any]]  # the same, for their Python objects alone


@dataclass
class WorkerReport:
    """What comes back with each batch."""

    timings: list[Timing]
    worker: int = 0  # its process id
    ready: float = 0.0  # when the worker had started
    memory: Memory | None = None
    fingerprints: Sequence[tuple[int, ...]] = ()


class Stamp:
    """Put on each side of a batch, to time its pickling and unpickling."""

    def __reduce__(self) -> tuple[Any, ...]:
        # Processor time, for the thread that pickles also waits while the next batch is loaded.
        return _received, (time.thread_time(),)


def _received(sent: float) -> tuple[float, float]:
    return sent, time.perf_counter()


class Request(NamedTuple):
    """A batch's indices. Unpickling it in a worker starts the timer, and gives the bare indices."""

    indices: Any
    allowance: float

    def __reduce__(self) -> tuple[Any, ...]:
        return _begin_in_worker, tuple(self)


def _begin_in_worker(*request: Any) -> Any:
    return Hooks.in_this_worker.begin(*request)


def _memory(dataset: Any, samples: int) -> Memory:
    containers: Any = Counter()
    objects: Any = Counter()
    for value, name, place in attributes(dataset):
        if isinstance(value, np.ndarray) and value.dtype == object:
            value = value.flat
        if isinstance(value, (*CONTAINERS, np.flatiter)) and len(value) > 4:
            # Reading an entry copies its Python objects, but not the data of a large array.
            for sizes, most in (objects, 256), (containers, math.inf):
                with suppress(Exception):  # an entry may refuse to be inspected
                    sizes[name, place] = max(sizes[name, place], memory_of(value, most))
    resident = psutil.Process().memory_info().rss
    private = resident if psutil.WINDOWS else private_memory()  # without fork, nothing is inherited
    return Memory(samples, resident, private, containers, objects)


class Hooks:
    """The worker_init_fn and collate_fn that stand in front of a loader's own."""

    in_this_worker: "Hooks"
    generators: list[Attribute]
    collate_fn: Callable[[Any], Any]  # the loader's own, as it is when each epoch starts

    def __init__(self, loader: DataLoader) -> None:
        self.dataset = loader.dataset
        self.worker_init_fn: Callable[[int], None] | None = loader.worker_init_fn
        self.batched = loader.batch_sampler is not None
        self.stream = isinstance(loader.dataset, IterableDataset)
        self.batches = self.samples = 0

    def start_worker(self, number: int) -> None:
        Hooks.in_this_worker = self
        atexit.register(self.abandon)
        if self.worker_init_fn:
            self.worker_init_fn(number)
        self.ready = time.perf_counter()
        self.generators = generators_of(self.dataset)

    def abandon(self) -> None:
        """Stop timing a batch that was never finished, as at an error or the end of a stream."""
        if running.timer and running.timer.part in (LOADING, COLLATING):
            running.timer.stop()

    def begin(self, indices: Any, allowance: float) -> Any:
        self.abandon()
        self.indices, self.allowance = indices, allowance
        self.timer = Timer(LOADING, allowance, self.generators)
        return indices

    def collate(self, samples: Any) -> list[Any]:
        loading = self.timer.stop(samples)
        if isinstance(self.indices, list):
            loading.samples = len(samples if self.stream else self.indices)
        report, in_worker = WorkerReport([loading]), get_worker_info()
        if in_worker and self.stream and self.samples < MOST_FINGERPRINTS:
            report.fingerprints = list(map(fingerprint, samples if self.batched else [samples]))
        timer = Timer(COLLATING, self.allowance)
        batch = self.collate_fn(samples)
        report.timings.append(timer.stop(batch))
        if in_worker:
            self.batches += 1
            self.samples += loading.samples or 1
            report.worker, report.ready = os.getpid(), self.ready
            loading.cold = report.timings[1].cold = self.batches == 1
            if self.batches.bit_count() == 1:  # after 1, 2, 4, 8... batches, for it is slow
                report.memory = _memory(self.dataset, self.samples)
        return [Stamp(), batch, Stamp(), report]
