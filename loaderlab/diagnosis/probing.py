"""Run workers as the loader sets them up, and have them report on what they load."""

import multiprocessing
import sys
import time
from collections.abc import Hashable, Iterable, Iterator
from typing import Any, NamedTuple

import psutil
from torch.utils.data import DataLoader, get_worker_info

from ..system.pickling import by_value
from .source import Source
from .values import fingerprint

MOST_PRINTS = 32  # for one batch; a larger one is loaded for the memory that it takes


class Report(NamedTuple):
    worker: int
    count: int  # type: ignore[assignment]
    prints: list[tuple[Hashable, ...]]
    resident: int
    private: int


def _resident_and_private() -> tuple[int, int]:
    if sys.platform == "win32":  # where `vms` is what Windows calls private bytes
        memory = psutil.Process().memory_info()
        return memory.rss, memory.vms
    full = psutil.Process().memory_full_info()
    return full.rss, full.uss


class Reporter:
    """A collate_fn."""

    def __init__(self, weigh: bool) -> None:
        self.weigh = weigh

    def __call__(self, items: Any) -> Report:
        items = items if isinstance(items, list) else [items]
        worker = get_worker_info()
        prints = [fingerprint(item) for item in items] if len(items) <= MOST_PRINTS else []
        sizes = _resident_and_private() if self.weigh else (0, 0)
        return Report(worker.id if worker else 0, len(items), prints, *sizes)


def start_method(loader: DataLoader) -> str:
    chosen = (loader.multiprocessing_context or multiprocessing).get_start_method(allow_none=True)
    return chosen or multiprocessing.get_all_start_methods()[0]  # asking outright would fix it


def like(source: Source, workers: int, collate: Any, **order: Any) -> DataLoader:
    """A loader with the same dataset and the same kind of workers."""
    loader, dataset, prepare = source.loader, source.dataset, source.loader.worker_init_fn
    if start_method(loader) != "fork":
        dataset = dataset if source.is_stream else by_value(dataset)
        prepare = prepare and by_value(prepare)
    return DataLoader(
        dataset,
        collate_fn=collate,
        num_workers=workers,
        worker_init_fn=prepare,
        multiprocessing_context=loader.multiprocessing_context or start_method(loader),
        persistent_workers=loader.persistent_workers,
        prefetch_factor=1,
        timeout=loader.timeout,
        **order,
    )


class Script:
    """A sampler whose keys can be changed between epochs, and that can be cut short."""

    def __init__(self) -> None:
        self.keys: Iterable[Any] = ()

    def __iter__(self) -> Iterator[Any]:
        return iter(self.keys)


class Epoch(NamedTuple):
    reports: list[Report]
    first_wait: float  # seconds
    finished: bool

    def prints(self, worker: int) -> list[tuple[Hashable, ...]]:
        return [p for report in self.reports if report.worker == worker for p in report.prints]


def run_epoch(probe: DataLoader, budget: float, fewest: int) -> Epoch:
    """At least `fewest` reports, and more until `budget` seconds after the first."""
    start, reports, first_wait = time.perf_counter(), [], 0.0
    for report in probe:
        waited = time.perf_counter() - start
        first_wait = first_wait or waited
        reports.append(report)
        if len(reports) >= fewest and waited > first_wait + budget:
            return Epoch(reports, first_wait, False)
    return Epoch(reports, first_wait, True)
