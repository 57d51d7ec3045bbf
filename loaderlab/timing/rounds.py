"""Time several versions against each other, in interleaved rounds."""

import gc
import math
import timeit
from collections.abc import Callable, Mapping, Sequence
from itertools import accumulate, cycle, islice, repeat
from typing import Any

from .clocks import Clock
from .statistics import FEWEST_ROUNDS

WANTED_ROUNDS = 6  # the fewest for an interval that assumes nothing about the noise
MOST_ROUNDS = 400
MOST_REPEATS = 1_000_000  # in case the clock does not advance


def loop_of(version: Callable[..., Any], items: Sequence[Any] | None) -> Callable[[int], None]:
    """A function that calls a version so many times, on every item if there are any.

    It is as bare as a loop can be: whatever it adds is timed too, and shrinks every ratio.
    """

    def without_inputs(repeats: int) -> None:
        for _ in repeat(None, repeats):
            version()

    if items is None:
        return without_inputs

    def with_inputs(repeats: int) -> None:
        for item in islice(cycle(items), repeats * len(items)):
            version(item)

    return with_inputs


def _timed(loop: Callable[[int], None], repeats: int, clock: Clock) -> float:
    start = clock()
    loop(repeats)
    return max(clock() - start, 1e-12)


def empty_call_seconds(clock: Clock) -> float:
    """The time that the loop adds to each call. timeit has the same loop."""
    return min(timeit.repeat(lambda: None, timer=clock, number=1000)) / 1000


def _calibrate(loop: Callable[[int], None], slot: float, clock: Clock) -> tuple[int, float]:
    """How many calls it takes to fill `slot` seconds, and the time of one."""
    repeats = 1
    while (seconds := _timed(loop, repeats, clock)) < slot / 4 and repeats < MOST_REPEATS:
        repeats *= 4
    return min(math.ceil(repeats * slot / seconds), MOST_REPEATS), seconds / repeats


def order(names: list[str], round_number: int) -> list[str]:
    """A Williams design: each version takes each place, and follows each other, equally often.

    With plain rotation, a version would always inherit the same neighbour's cache and heap.
    """
    turn, shift = divmod(round_number, len(names))
    zigzag = accumulate(step if step % 2 else -step for step in range(len(names)))  # 0, 1, -1, 2
    rotated = [names[(offset + shift) % len(names)] for offset in zigzag]
    return rotated[::-1] if turn % 2 else rotated


def time_rounds(
    loops: Mapping[str, Callable[[int], None]], budget: float, clock: Clock
) -> dict[str, list[float]]:
    """The seconds for one call, for each version in each round. They must have been warmed up."""
    gc.collect()
    slot = min(budget / len(loops) / 100, 0.01)
    start = clock()
    repeats = {}
    seconds = {}
    for name, loop in loops.items():  # this is the first round too, which matters for slow calls
        repeats[name], first = _calibrate(loop, slot, clock)
        seconds[name] = [first]
    for done in range(1, MOST_ROUNDS):
        allowed = budget if done >= WANTED_ROUNDS else 2 * budget
        if done >= FEWEST_ROUNDS and clock() - start >= allowed:
            break
        for name in order(list(loops), done):
            seconds[name].append(_timed(loops[name], repeats[name], clock) / repeats[name])
    return seconds
