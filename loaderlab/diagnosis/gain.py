"""The most that faster loading could gain: real batches, against one batch replayed."""

import copy
from collections.abc import Callable, Iterator
from contextlib import suppress
from statistics import fmean
from time import perf_counter
from typing import Any

from ..timing.clocks import synchronised
from .watch import Watch


def _mean_seconds(timed: Callable[[], float], group: int, duration: float) -> tuple[float, int]:
    """Call it in whole groups, since workers deliver a batch each at about the same moment."""
    end, times = perf_counter() + duration, [timed()]
    while len(times) % group or perf_counter() < end:
        times.append(timed())
    return fmean(times), len(times)


def replay(
    batches: Iterator[Any], step: Callable[[Any], Any], watch: Watch, budget: float
) -> tuple[list[float], float]:
    """Take turns until the batches end. Returns each round's gain, and the seconds of one step."""

    def stepped(batch: Any) -> float:
        start = perf_counter()
        step(batch)
        clock = synchronised(perf_counter)  # only now, since the step may be the GPU's first work
        return clock() - start

    def replayed() -> float:
        return stepped(copy.deepcopy(kept))  # since a step may change its batch in place

    def real() -> float:
        before = watch.waited
        return stepped(next(batches)) + watch.waited - before

    gains: list[float] = []
    step_seconds = 0.0
    with suppress(StopIteration):
        kept = next(batches)
        step_seconds, group = replayed(), watch.worker_count or 1
        while True:
            step_seconds, steps = _mean_seconds(replayed, 1, budget / 32)
            # Workers got ahead during the replay. Use that up, or those batches would look free.
            ahead = min(watch.prefetched, round(steps / gains[-1]) if gains else steps)
            for _ in range(ahead):
                next(batches)
            for _ in range(min(ahead, group)):
                real()
            gains.append(_mean_seconds(real, group, budget / 10)[0] / step_seconds)
    return gains, step_seconds
