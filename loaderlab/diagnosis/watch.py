"""Watch a loader while a loop uses it, and collect the timings of its batches."""

import random
import time
import weakref
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain, count
from typing import Any

import psutil
from torch.utils.data import DataLoader

from .generators import generators_of
from .timer import OTHER, PASSING, SAMPLER, Timer, Timing, running
from .workers import Hooks, Request, WorkerReport

PYTORCH_ITER = DataLoader.__iter__
INSIDE = "inside the DataLoader"
EFFORT = 0.05
END = object()
SETTINGS = """num_workers pin_memory timeout multiprocessing_context generator prefetch_factor
    persistent_workers in_order"""


@dataclass
class Workers:
    """What was seen of one DataLoader's workers."""

    count: int
    persistent: bool
    hooks: Hooks
    reports: list[WorkerReport] = field(default_factory=list)
    starts: dict[float, float] = field(default_factory=dict)  # seconds, by when each began
    shared_files: set[str] = field(default_factory=set)
    epoch_length: int = 0  # in batches; 0 if not known


class Watch:
    """The record of one loader, or of any other iterable of batches.

    Tracing slows a batch, so only some are traced: as many as add the fraction EFFORT to the
    loading time. Tracing one part of one batch may add `allowance` seconds.
    """

    def __init__(self, data: Any, allowance: float) -> None:
        self.allowance = allowance
        self.opaque = True  # until a DataLoader is found inside it
        self.batch_size = getattr(data, "batch_size", None)
        self.timings: list[Timing] = []
        self.first_batch: list[Timing] = []  # kept apart, for it pays for imports and caches
        self.workers: list[Workers] = []
        self.copies: Any = weakref.WeakKeyDictionary()
        self.batches = self.worker_count = self.prefetched = self.dataset_length = 0
        self.waited = 0.0  # since the first batch
        self.credit = 0.1  # seconds that tracing may still cost
        self.coin = random.Random(0)

    @property
    def start_seconds(self) -> float:
        """The quickest start of the workers, since a busy machine can slow any one."""
        return min((start for seen in self.workers for start in seen.starts.values()), default=0)

    def next_allowance(self, needed: bool = False) -> float:
        # By chance, because every nth batch could always miss a cost that recurs.
        return self.allowance if needed or (self.credit > 0 and self.coin.random() < 0.5) else 0

    def add(self, timing: Timing) -> None:
        if self.allowance:
            (self.timings if self.batches else self.first_batch).append(timing)
        if self.batches and timing.trace and not timing.cold:
            self.credit -= timing.overhead
        self.credit += EFFORT * timing.seconds

    def timed(self, function: Callable[[Any], Any], argument: Any) -> Any:
        """Call `iter` on the loader or `next` on its iterator, as the loop would."""
        timer = Timer(OTHER, self.next_allowance(needed=not self.batches))
        timer.watch = self
        result = None
        try:
            result = function(argument)
        finally:
            self.add(timer.stop(result if function is next else None))
            self.waited += timer.total if self.batches else 0
        if function is next:
            self.batches += 1
        return result

    def close(self) -> None:
        """Stop recording, and let the workers go."""
        self.allowance = 0
        self.copies.clear()


class _Copy(DataLoader):
    """A loader's settings, with hooks in front of its sampler and collate_fn."""

    # DataLoader's own would refuse a new sampler.
    __setattr__ = object.__setattr__  # type: ignore[assignment]

    def __init__(self, loader: DataLoader, watch: Watch) -> None:
        hooks = Hooks(loader)
        watch.opaque = False
        super().__init__(
            loader.dataset,
            batch_size=None,
            collate_fn=hooks.collate,
            worker_init_fn=hooks.start_worker,
            **{name: getattr(loader, name) for name in SETTINGS.split()},
        )
        self.drop_last, self.batch_size = loader.drop_last, loader.batch_size
        self.seen = seen = Workers(self.num_workers, self.persistent_workers, hooks)
        name = "batch_sampler" if hooks.batched else "sampler"
        setattr(self, name, _Sampler(getattr(loader, name), watch, seen))
        if seen.count:
            watch.workers.append(seen)
            watch.worker_count = seen.count
            watch.prefetched = seen.count * self.prefetch_factor  # type: ignore[operator]
        else:
            hooks.generators = generators_of(loader.dataset)
        with suppress(TypeError, NotImplementedError):  # either may have no length
            seen.epoch_length = len(self)
            watch.dataset_length = 0 if hooks.stream else len(loader.dataset)  # type: ignore


@dataclass
class _Sampler:
    """Times the loader's sampler, and decides which batches are traced."""

    sampler: Any
    watch: Watch
    seen: Workers

    def __len__(self) -> int:
        return len(self.sampler)

    def __iter__(self) -> Iterator[Any]:
        watch, seen = self.watch, self.seen
        order = chain(self.sampler)  # which puts off its __iter__ until the timer is running
        for number in count():
            # The first batches of two workers, in two epochs, show whether their draws repeat.
            compared = number < min(seen.count, 2) and len(seen.starts) < 2
            allowance = watch.next_allowance(compared or number == watch.batches == 0)
            timer = Timer(SAMPLER, allowance)
            indices = next(order, END)
            watch.add(timer.stop())
            if indices is END:
                return
            yield (
                Request(indices, allowance) if seen.count else seen.hooks.begin(indices, allowance)
            )


def _read_positions() -> set[tuple[str, int, int]]:
    files = psutil.Process().open_files() if psutil.LINUX else []
    return {(file.path, file.fd, file.position) for file in files if file.mode == "r"}


class _Batches(Iterator[Any]):
    """Stands in for a DataLoader's iterator."""

    def __init__(self, loader: DataLoader, watch: Watch) -> None:
        timer = Timer(INSIDE)
        if loader not in watch.copies:
            watch.copies[loader] = _Copy(loader, watch)
        copy = watch.copies[loader]
        copy.seen.hooks.collate_fn = loader.collate_fn
        self.watch, self.seen, self.given = watch, copy.seen, 0
        self.positions = _read_positions() if copy.num_workers > 1 else set()
        self.began = time.perf_counter()
        if copy.num_workers:
            self.batches = PYTORCH_ITER(copy)
            timer.stop()
        else:  # this runs an IterableDataset's __iter__, which may be slow
            timer.stop()
            self.batches = PYTORCH_ITER(copy)

    def __len__(self) -> int:
        return len(self.batches)

    def __next__(self) -> Any:
        timer, processor_time = Timer(INSIDE), time.thread_time()
        try:
            before, batch, after, report = next(self.batches)
        except StopIteration:
            self.seen.epoch_length = self.given
            raise
        finally:
            own = timer.stop()
            if self.positions and not self.given:
                # A forked worker that reads a file moves the main process's position in it too.
                self.seen.shared_files |= {file[0] for file in self.positions - _read_positions()}
        self.given += 1
        if report.worker:
            # Unpickling waits for shared memory, and the pipe before it takes processor time.
            receiving = max(
                after[1] - before[1], time.thread_time() - processor_time - timer.inner_seconds
            )
            report.timings.append(Timing(PASSING, after[0] - before[0] + receiving))
            self.seen.reports.append(report)
            if report.ready > self.began:
                start = max(report.ready - self.began, self.seen.starts.get(self.began, 0))
                self.seen.starts[self.began] = start
        elif timer.outer:
            # PyTorch's own work counts as OTHER.
            timer.outer.inner_seconds -= own.seconds
        for timing in report.timings:
            self.watch.add(timing)
        return batch


def watched_iter(loader: DataLoader) -> Any:
    """Replaces DataLoader.__iter__. It changes nothing unless a Watch is asking for a batch."""
    watch = getattr(running.timer, "watch", None)
    return _Batches(loader, watch) if watch else PYTORCH_ITER(loader)
