"""Watch batches where they are loaded: in a worker or, without workers, in the loop's process.

The dataset is never wrapped, since `get_worker_info().dataset` must stay the user's own. The
iterator's collate_fn is, because PyTorch sends that to every worker, however workers are started.
"""

import math
import os
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.reduction import ForkingPickler
from time import perf_counter, thread_time
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.utils.data import get_worker_info
from torch.utils.data._utils import fetch

from . import counters, events, patches, snapshots
from .attributes import Attribute, attributes
from .effort import Effort
from .events import COLLATING, LOADING, SENDING
from .generators import generators_of
from .lines import Where
from .recorder import recorder_for
from .samples import CONTAINERS, contents, data_bytes, fingerprint, memory_of, pixel_count
from .timer import UNTIMED, Inspection, Timer, innermost

MOST_FINGERPRINTS = 1024
FIRST_CREDIT = 0.15  # seconds


class Ticket(NamedTuple):
    """What a worker is told."""

    folder: str
    loader: str
    allowance: float
    start: events.Start
    thorough: bool  # whether to make the slow inspections. Two starts of workers are enough


class Fetching:
    """The batches that one process loads for one loader."""

    def __init__(self, ticket: Ticket) -> None:
        self._ticket = ticket
        self._recorder = recorder_for(ticket.folder)
        credit = FIRST_CREDIT if ticket.thorough else 0
        self._effort = Effort(self._recorder, ticket.loader, ticket.allowance, credit)
        self._generators: list[Attribute] | None = None
        self._settings: snapshots.Snapshot = {}
        self._batches = self._samples = 0
        self._loading = Timer(LOADING)
        self._count = 0  # of the samples in the current batch
        self._batched = True

    def fetch(self, original: Callable[..., Any], fetcher: Any, indices: Any) -> Any:
        if self._recorder.finished or innermost() is UNTIMED:
            return original(fetcher, indices)
        self._batched = fetcher.auto_collation
        self._count = len(indices) if isinstance(indices, list) else 0
        self._loading, rows, read_before = Timer(LOADING, self), None, 0
        cold = not self._batches
        inspected = self._ticket.thorough and (self._batches + 1).bit_count() == 1  # 1, 2, 4, 8...
        with Inspection():
            tracer = self._effort.tracer(cold and self._ticket.thorough, self._prepare(fetcher))
            self._loading = Timer(LOADING, self, tracer)
            read_before = counters.bytes_read() if tracer else 0
            if inspected and not self._ticket.start.stream:
                rows = self._stored_rows(fetcher.dataset, indices)
        with self._loading:
            batch = original(fetcher, indices)
        with Inspection():
            self._batches += 1
            self._samples += self._count or 1
            if self._loading.tracer:
                read = counters.bytes_read() - read_before
                self._loading.tracer.trace.counts["bytes read"] = read
            self._effort.record(self._loading, cold, self._count)
            for store in rows.changed() if rows else ():
                self._sight(events.CHANGED_BY_LOADING, store)
        if self._ticket.start.workers:
            with Inspection():
                if inspected:
                    self._inspect_worker(fetcher.dataset)
            self._recorder.write()  # a worker may end without notice
        return batch

    def collate(self, collate_fn: Callable[[Any], Any], samples: Any) -> Any:
        timer = Timer(COLLATING, self)
        with Inspection():
            if self._loading.tracer:
                timer = Timer(COLLATING, self, self._effort.tracer(needed=True))
                count_result(self._loading, samples)
            if self._ticket.start.stream:
                self._count = len(samples) if self._batched else 0
                self._note_items(samples if self._batched else [samples])
        with timer:
            batch = collate_fn(samples)
        with Inspection():
            count_result(timer, batch)
            self._effort.record(timer, cold=not self._batches)
        return batch

    def _prepare(self, fetcher: Any) -> list[Attribute]:
        """Returns the generators to watch."""
        if self._generators is None:
            self._generators = []
            if self._ticket.start.workers:
                ready = os.getpid(), self._ticket.start.began, perf_counter()
                self._recorder.add(events.Worker(self._ticket.loader, *ready))
                patches.wrap(ForkingPickler, "dumps", self._timed_sending)
            self._generators = generators_of(fetcher.dataset if self._ticket.thorough else None)
            if self._ticket.start.workers and self._ticket.thorough:
                self._settings = snapshots.settings(fetcher.dataset)
        return self._generators

    def _timed_sending(self, dumps: Callable[..., Any], *arguments: Any) -> Any:
        # Processor time, for the thread that pickles also waits while the next batch is loaded.
        began, pickled = thread_time(), dumps(*arguments)
        seconds = thread_time() - began
        times = seconds, 0, seconds
        timing = events.Timing(self._ticket.loader, SENDING, *times, 0, self._batches < 2, None)
        if not self._recorder.finished:
            self._recorder.add(timing)
        return pickled

    def _stored_rows(self, dataset: object, indices: Any) -> snapshots.Rows:
        start = self._ticket.start
        discarded = start.workers > 0 and not start.persistent  # with the worker, after each epoch
        return snapshots.Rows(dataset, indices if self._count else [indices], only_shared=discarded)

    def _note_items(self, samples: list[Any]) -> None:
        ticket = self._ticket
        if ticket.start.workers and ticket.thorough and self._samples < MOST_FINGERPRINTS:
            fingerprints = list(map(fingerprint, samples))
            items = events.Items(ticket.loader, os.getpid(), ticket.start.began, fingerprints)
            self._recorder.add(items)

    def _inspect_worker(self, dataset: object) -> None:
        threads = counters.busy_threads()
        containers = _containers(dataset)
        usage = events.Usage(
            self._ticket.loader,
            os.getpid(),
            self._samples,
            *counters.resident_and_private_bytes(),
            containers,
            counters.allowed_cores(),
            len(threads),
            running=sum(running for running, _ in threads),
            delayed=sum(delayed for _, delayed in threads),
        )
        self._recorder.add(usage)
        for attribute in snapshots.changed_settings(dataset, self._settings):
            self._sight(events.CHANGED_IN_WORKER, attribute)

    def _sight(self, what: str, attribute: Attribute) -> None:
        self._recorder.add(events.Sighting(self._ticket.loader, what, *attribute[1:]))


def count_result(timer: Timer, result: object) -> None:
    """If this part was traced, note the size of what it made."""
    if timer.tracer:
        values = list(contents(result))
        pictures = [value for value in values if pixel_count(value)]
        counts = {
            "results": 1,
            "bytes returned": sum(map(data_bytes, values)),
            "tensors": sum(map(torch.is_tensor, values)),
            "pictures": sum(len(each) if getattr(each, "ndim", 0) > 3 else 1 for each in pictures),
            "pixels": max(map(pixel_count, pictures), default=0),
        }
        timer.tracer.trace.counts.update(counts)


def _containers(dataset: object) -> list[tuple[str, Where, float, float]]:
    found = []
    for value, name, place in attributes(dataset):
        with suppress(Exception):  # an entry may refuse to be inspected
            if isinstance(value, np.ndarray) and value.dtype == object:
                value = value.flat
            if isinstance(value, (*CONTAINERS, np.flatiter)) and len(value) > 4:
                # Reading an entry copies its Python objects, but not the data of a large array.
                found.append((name, place, memory_of(value, math.inf), memory_of(value, 256)))
    return found


class WatchedCollate:
    """Stands in for an iterator's collate_fn. In a worker, it makes its own `Fetching`."""

    def __init__(
        self, collate_fn: Callable[[Any], Any], ticket: Ticket, fetching: Fetching | None = None
    ) -> None:
        self._collate_fn = collate_fn
        self._ticket = ticket
        self._fetching = fetching

    def __reduce__(self) -> tuple[Any, ...]:
        return _in_spawned_worker, (self._collate_fn, self._ticket)

    def fetching(self) -> Fetching | None:
        if self._fetching is None and get_worker_info():
            self._fetching = Fetching(self._ticket)
        return self._fetching

    def __call__(self, samples: Any) -> Any:
        timer = innermost()
        if self._fetching and timer and timer.owner is self._fetching:
            return self._fetching.collate(self._collate_fn, samples)
        return self._collate_fn(samples)


def _in_spawned_worker(collate_fn: Callable[[Any], Any], ticket: Ticket) -> WatchedCollate:
    watch_fetching()
    return WatchedCollate(collate_fn, ticket)


def _fetch(original: Callable[..., Any], fetcher: Any, indices: Any) -> Any:
    collate = fetcher.collate_fn
    fetching = collate.fetching() if type(collate) is WatchedCollate else None
    return fetching.fetch(original, fetcher, indices) if fetching else original(fetcher, indices)


def watch_fetching() -> None:
    patches.wrap(fetch._MapDatasetFetcher, "fetch", _fetch)
    patches.wrap(fetch._IterableDatasetFetcher, "fetch", _fetch)
