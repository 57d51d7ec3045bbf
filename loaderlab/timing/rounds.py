"""Time several functions against each other, in interleaved rounds."""

import gc
import math
from collections.abc import Callable, Mapping

from .statistics import FEWEST_ROUNDS

Clock = Callable[[], float]
Loop = Callable[[int], None]  # calls an arm so many times
WANTED_ROUNDS = 6  # the fewest for an interval that assumes nothing about the noise
MOST_ROUNDS = 400


def _timed(arm: Loop, repeats: int, clock: Clock) -> float:
    start = clock()
    arm(repeats)
    return max(clock() - start, 1e-12)


def _calibrate(arm: Loop, slot: float, clock: Clock) -> tuple[int, float]:
    """How many calls fill a slot, beside which the clock's grain is small, and one call's time."""
    repeats = 1
    while (seconds := _timed(arm, repeats, clock)) < slot / 4 and repeats < 2**20:
        repeats *= 4
    return min(math.ceil(repeats * slot / seconds), 2**22), seconds / repeats


def order(names: list[str], round_number: int) -> list[str]:
    """A Williams design: each arm takes each place, and follows each other arm, equally often.

    Plain rotation would leave an arm always inheriting one neighbour's cache and heap.
    """
    cycle, shift = divmod(round_number, len(names))
    zigzag = [(step + 1) // 2 if step % 2 else -(step // 2) for step in range(len(names))]
    rotated = [names[(offset + shift) % len(names)] for offset in zigzag]
    return rotated[::-1] if cycle % 2 else rotated


def time_rounds(arms: Mapping[str, Loop], budget: float, clock: Clock) -> dict[str, list[float]]:
    """Seconds a call, for each arm in each round. The arms must have been warmed up."""
    gc.collect()
    slot, start = min(budget / len(arms) / 100, 0.01), clock()
    repeats, seconds = {}, {}
    for name, arm in arms.items():  # doubles as the first round, which matters for slow arms
        repeats[name], first = _calibrate(arm, slot, clock)
        seconds[name] = [first]
    for done in range(1, MOST_ROUNDS):
        allowed = budget if done >= WANTED_ROUNDS else 2 * budget
        if done >= FEWEST_ROUNDS and clock() - start >= allowed:
            break
        for name in order(list(arms), done):
            seconds[name].append(_timed(arms[name], repeats[name], clock) / repeats[name])
    return seconds
