"""DataLoaders for the lessons to time and to observe."""

import os
import sys
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch.utils.data import DataLoader, get_worker_info

from loaderlab import by_value
from loaderlab.system.threads import cores

START_METHOD = "fork" if sys.platform == "linux" else "spawn"  # fork is quick, and safe only here


class Samples(torch.utils.data.Dataset):
    """A Dataset whose samples are `load(item)` for each item. Example: `Samples(read, paths)`."""

    def __init__(self, load: Callable[[Any], Any], items: Sequence[Any]) -> None:
        self.load, self.items = load, items

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, index: int) -> Any:
        return self.load(self.items[index])


class Timed(Samples):
    """Like `Samples`, with (index, worker, start time, stop time) beside each sample."""

    def __getitem__(self, index: int) -> Any:
        start, sample = time.perf_counter(), super().__getitem__(index)
        worker = getattr(get_worker_info(), "id", 0)
        return sample, np.array([index, worker, start, time.perf_counter()])


def with_workers(dataset: Any, batch_size: int = 32, **options: Any) -> DataLoader:
    """A DataLoader with two persistent workers, unless its `options` say otherwise.

    Example: `with_workers(Samples(read, paths), 8, num_workers=4)`.
    """
    options.setdefault("num_workers", 2)
    options.setdefault("persistent_workers", True)
    options.setdefault("multiprocessing_context", START_METHOD)
    return DataLoader(by_value(dataset), batch_size, **options)


def from_cells(loader: DataLoader) -> DataLoader:
    """Let spawned workers receive the code that a loader has from cells. No setting changes.

    Example: `list(from_cells(training_loader(dataset)))`.
    """
    if type(loader) is DataLoader:  # image_loader's own kind does this itself
        for name in ("dataset", "collate_fn", "worker_init_fn"):
            if (part := getattr(loader, name)) is not None:
                vars(loader)[name] = by_value(part)  # a DataLoader forbids setting its dataset
    return loader


def _epoch(loader: DataLoader) -> list[Any]:
    torch.manual_seed(0)
    return list(loader)


def epochs(versions: Mapping[str, DataLoader]) -> dict[str, Callable[[], list[Any]]]:
    """For each loader, as it is, a function that runs one epoch. All are shuffled alike.

    Example: `compare(epochs({"old": old_loader, "new": new_loader}))`.
    """
    for loader in versions.values():
        # Starting persistent workers draws a seed, which would give the first epoch another order.
        iter(from_cells(loader))
    return {name: partial(_epoch, loader) for name, loader in versions.items()}


def train(loader: Iterable[Any], step: Callable[[Any], Any]) -> list[dict[str, Any]]:
    """Call `step` on each batch of `Timed` samples. Example: `show.timeline(train(...), title)`."""
    log, asked = [], time.perf_counter()
    for batch, records in loader:
        waiting = asked, time.perf_counter()
        step(batch)
        asked = time.perf_counter()
        index, worker, start, _ = records[0].tolist()
        times = {"loading": (start, records[-1, 3].item()), "waiting": waiting}
        place = {"batch": int(index) // len(batch), "worker": int(worker)}
        log.append({**place, **times, "step": (waiting[1], asked)})
    return log


def _share_one_core(_worker: int) -> None:
    assert sys.platform == "linux"
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])


def equally_slow(workers: int) -> dict[str, Any]:
    """Options that put the workers on one core, if they and the model cannot each have one.

    Example: `DataLoader(dataset, num_workers=4, **equally_slow(4))`.
    """
    is_crowded = cores() <= workers and sys.platform == "linux"
    return {"worker_init_fn": _share_one_core} if is_crowded else {}


def growth(
    dataset: Any, measure: Callable[[Any], Sequence[float]], workers: int = 1, epochs: int = 1
) -> np.ndarray:
    """How each figure of `measure` grows in the first forked worker, over shuffled epochs.

    `measure` is the collate function. Example: `resident, private = growth(dataset, memory_now)`.
    """
    batches: list[Any] = []
    rng, turns = np.random.default_rng(0), max(workers, 1)
    for _ in range(epochs):
        batches += np.array_split(rng.permutation(len(dataset)), 48)
    options = {"num_workers": workers, "multiprocessing_context": "fork"} if workers else {}
    first = [[0]] * turns  # one sample for each worker, as a starting point
    loader = DataLoader(dataset, batch_sampler=first + batches, collate_fn=measure, **options)  # type: ignore[arg-type]
    figures = np.array(list(loader))[::turns]
    return (figures - figures[0]).T
