"""compare: check that the arms agree, then race them."""

import math
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from itertools import chain, repeat
from typing import Any

from .checking import Checker
from .comparison import Comparison
from .guards import Arm
from .outputs import finish
from .rounds import Clock, Loop, time_rounds
from .sameness import Sameness, exact

Arms = Mapping[str, Arm]
Same = Sameness | Mapping[str, Sameness]


def _finishing(arm: Arm) -> Arm:
    return lambda *arguments: finish(arm(*arguments))


def _loop(arm: Arm, items: Sequence[Any] | None) -> Loop:
    """As bare as a loop can be: whatever it adds is timed too, and shrinks every ratio."""

    def without_inputs(repeats: int) -> None:
        for _ in repeat(None, repeats):
            arm()

    if items is None:
        return without_inputs

    def with_inputs(repeats: int) -> None:
        every = chain.from_iterable(repeat(items, repeats))
        for item in repeat(items[0], repeats) if len(items) == 1 else every:
            arm(item)

    return with_inputs


class _PausingClock:
    def __init__(self, clock: Clock, prepare: Callable[[], Any]) -> None:
        self._clock, self._prepare, self._paused = clock, prepare, 0.0

    def __call__(self) -> float:
        return self._clock() - self._paused

    def prepare_and_call(self, arm: Arm, *arguments: Any) -> None:
        start = self._clock()
        self._prepare()
        self._paused += self._clock() - start
        arm(*arguments)


def _empty_call(clock: Clock) -> float:
    loop, calls = _loop(lambda: None, None), 1000

    def once() -> float:
        start = clock()
        loop(calls)
        return (clock() - start) / calls

    return min(once() for _ in range(5))


def race(
    arms: Arms,
    same: Same,
    budget: float,
    over: Iterable[Any] | None,
    clock: Clock = time.perf_counter,
    per: int = 1,
    strict: bool = True,
    before: Callable[[], Any] | None = None,
) -> Comparison:
    """`compare`, for lessons.

    Without `strict`, a broken rule is shown instead of raised. `before` runs ahead of every timed
    call, with the clock stopped.
    """
    if len(arms) < 2:
        raise ValueError("compare needs at least two arms, the first being the baseline")
    for name, arm in arms.items():
        if not callable(arm):
            raise TypeError(f"Arm {name!r} is a {type(arm).__name__}: pass the function, uncalled.")
    if not 0 < budget < math.inf:
        raise ValueError(f"budget must be a positive number of seconds, not {budget}")
    items = None if over is None else list(over)
    if items is not None and not items:
        raise ValueError("`over` is empty, so there is nothing to time")
    baseline, *rivals = arms
    rules = same if isinstance(same, Mapping) else dict.fromkeys(rivals, same)
    if unknown := set(rules) - set(arms):
        raise ValueError(f"`same` names arms that do not exist: {sorted(unknown)}")
    checker = Checker(arms, {name: rules.get(name, exact) for name in rivals}, items)
    answers = checker.answers()  # the check is also the warm-up
    for name, answer in answers.items():
        if strict and answer.kind == "not the same":
            raise ValueError(f"Against {baseline!r}, the answer of {name!r} is {answer.text}.")
    timed = {name: _finishing(arm) if name in checker.lazy else arm for name, arm in arms.items()}
    if before is not None:
        clock = pausing = _PausingClock(clock, before)
        timed = {name: partial(pausing.prepare_and_call, arm) for name, arm in timed.items()}
    loops = {name: _loop(arm, items) for name, arm in timed.items()}
    with checker.inputs.watching(f"On some calls, one of the arms {list(arms)}"):
        seconds = time_rounds(loops, budget, clock)
    return Comparison(seconds, answers, per * len(items or [None]), _empty_call(clock))


def compare(
    arms: Mapping[str, Callable[..., Any]],
    *,
    same: Same = exact,
    budget: float = 2.0,
    over: Iterable[Any] | None = None,
    clock: Clock = time.perf_counter,
) -> Comparison:
    """Check that the arms give the same answer, then time them. The first is the baseline.

    An arm takes no arguments or, with `over`, one item of it. `same` is exact, within(...),
    different(...), a function of two outputs, or a dictionary of these by arm. Outputs that break
    it raise a ValueError before anything is timed, as does an arm that changes its input.
    `budget` is the seconds to spend; slow arms overrun it, since there are always three rounds.
    """
    return race(arms, same, budget, over, clock)
