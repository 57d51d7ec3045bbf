"""The most that faster loading could gain: real batches against one batch replayed."""

import copy
import statistics
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import torch

from ..timing.statistics import FEWEST_ROUNDS, Speedup, interval
from .source import Source, endless

WORTH_HAVING = 1.15  # a smaller gain than this does not make a job input-bound
ENOUGH_ROUNDS = 6


class Replay(NamedTuple):
    gain: Speedup | None = None  # None if the batches ran out
    step_seconds: float = 0.0
    batches: int = 0  # that were loaded


def _is_settled(ratios: list[float]) -> bool:
    if not FEWEST_ROUNDS <= len(ratios) < ENOUGH_ROUNDS:
        return len(ratios) >= ENOUGH_ROUNDS
    gain = interval(ratios)
    return not gain.low < WORTH_HAVING < gain.high


def replay(source: Source, step: Callable[[Any], Any], budget: float, one_shot: bool) -> Replay:
    prefetched = source.workers * (getattr(source.loader, "prefetch_factor", None) or 0)
    start, stream, loaded = time.perf_counter(), endless(source.batches), 0

    def fetch() -> Any:
        nonlocal loaded
        batch = next(stream)
        loaded += 1
        return batch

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

    def replayed(steps: int) -> float:
        # A copy each time, off the clock, since a step may change its batch in place.
        return seconds(lambda: copy.deepcopy(kept), steps, count_fetch=False)

    ratios: list[float] = []
    step_seconds: list[float] = []
    try:
        kept = fetch()
        first_batch, first_step = time.perf_counter() - start, replayed(1)
        slow = one_shot or time.perf_counter() - start > budget / 12
        steps = max(2 * source.workers, 2) // (2 if slow else 1)
        while len(ratios) < (ENOUGH_ROUNDS if one_shot else 100):
            if time.perf_counter() > start + budget and _is_settled(ratios):
                break
            # Workers got ahead during the replay. Use that up, or their batches would look free.
            ahead = 1 / ratios[-1] if ratios else first_step / first_batch
            seconds(fetch, 2 * prefetched * (ahead > 0.05), count_fetch=True)
            real = seconds(fetch, steps, count_fetch=True)
            step_seconds.append(replayed(steps) / steps)
            ratios.append(real / steps / step_seconds[-1])
    except StopIteration:
        if len(ratios) < FEWEST_ROUNDS:
            return Replay(batches=loaded)
    return Replay(interval(ratios), statistics.median(step_seconds), loaded)
