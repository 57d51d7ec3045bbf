"""The most that faster loading could gain: real batches against one batch replayed."""

import copy
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import torch

from ..timing.statistics import Speedup, interval


def _endless(batches: Iterable[Any]) -> Iterator[Any]:
    while True:
        empty = True
        for batch in batches:
            empty = False
            yield batch
        if empty:
            raise ValueError("the loader gave no batch on a new pass; it must be re-iterable")


def replay_gain(batches: Iterable[Any], step: Callable[[Any], Any], budget: float) -> Speedup:
    loader = getattr(batches, "data_loader", batches)
    workers = getattr(loader, "num_workers", 0)
    prefetched = workers * (getattr(loader, "prefetch_factor", None) or 0)
    stream = _endless(batches)
    kept = next(stream)

    def seconds(fetch: Callable[[], Any], steps: int, *, count_fetch: bool) -> float:
        total = 0.0
        for _ in range(steps):
            start = time.perf_counter()
            batch = fetch()
            start = start if count_fetch else time.perf_counter()
            step(batch)
            if torch.cuda.is_initialized():
                torch.cuda.synchronize()
            total += time.perf_counter() - start
        return max(total, 1e-9)

    def real(steps: int) -> float:
        return seconds(stream.__next__, steps, count_fetch=True)

    def replayed(steps: int) -> float:
        # A copy each time, off the clock, since a step may change its batch in place.
        return seconds(lambda: copy.deepcopy(kept), steps, count_fetch=False)

    replayed(1)
    steps = max(2 * workers, 2)
    ratios: list[float] = []
    deadline = time.perf_counter() + budget
    while len(ratios) < 6 or (time.perf_counter() < deadline and len(ratios) < 100):
        # Workers got ahead during the replay. Use that up, or their batches would look free.
        real(2 * prefetched)
        ratios.append(real(steps) / replayed(steps))
    return interval(ratios)
