"""The most that faster loading could gain: real batches, against one batch replayed."""

import copy
from collections.abc import Callable, Iterator
from contextlib import suppress
from statistics import fmean
from time import perf_counter
from typing import Any

from ..timing.clocks import synchronised

Step = Callable[[Any], Any]


class Replay:
    """Takes turns between the two, until the batches end.

    Args:
        batches: The real ones.
        step: What to call with each.
        overhead: Gives the seconds that watching the loader has cost so far.
    """

    def __init__(self, batches: Iterator[Any], step: Step, overhead: Callable[[], float]) -> None:
        self.gains: list[float] = []  # of each round
        self.step_seconds = 0.0
        self.overlaps = False  # whether the step returns long before its work is done
        self._batches = batches
        self._step = step
        self._overhead = overhead
        self._kept = self._batch = None

    def warm_up(self) -> None:
        with suppress(StopIteration):
            self._batch = next(self._batches)
            self._kept = copy.deepcopy(self._batch)
            self._replay(0)

    def run(self, budget: float, workers: int, prefetched: int) -> None:
        with suppress(StopIteration):
            while self.step_seconds:
                count = self._replay(budget / 32)
                # Workers got ahead meanwhile. Use that up, or those batches would look free.
                steps = count / self.gains[-1] if self.gains else count
                ahead = min(prefetched, round(steps))
                for _ in range(ahead):
                    self._batch = next(self._batches)
                if ahead:
                    self._real(min(ahead, workers), 0)
                self.gains.append(self._real(workers or 1, budget / 10) / self.step_seconds)

    def _replay(self, duration: float) -> int:
        """Time the step with no loading. Returns how many were taken."""
        end, times = perf_counter() + duration, list[float]()
        while not times or perf_counter() < end:
            batch = copy.deepcopy(self._kept)  # a step may change its batch in place
            start = perf_counter()
            self._step(batch)
            returned = perf_counter()
            times.append(synchronised(perf_counter)() - start)  # it may be the GPU's first work
            self.overlaps = returned - start < times[-1] / 2
        self.step_seconds = fmean(times)
        return len(times)

    def _real(self, group: int, duration: float) -> float:
        """The seconds for a step and a load. A GPU is awaited only at the end, as in training.

        It goes in whole groups, since workers deliver a batch each at about the same moment.
        """
        start, count = perf_counter() - self._overhead(), 0
        end = perf_counter() + duration
        while True:
            self._step(self._batch)
            self._batch = next(self._batches)  # after the step, so that every load can overlap one
            count += 1
            is_long = perf_counter() >= end or count * self.step_seconds >= duration
            if is_long and count % group == 0:
                return max(synchronised(perf_counter)() - self._overhead() - start, 1e-9) / count
