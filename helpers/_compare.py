"""compare: check that the arms agree, then race them."""

import math
import statistics
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from . import _statistics, _units
from ._sameness import Sameness, Tally, exact, leaves
from ._statistics import Speedup
from ._timing import Clock, time_rounds

Arms = Mapping[str, Callable[..., Any]]
Same = Sameness | Mapping[str, Sameness]
Reported = Mapping[str, float | str]


class Comparison:
    """The outcome of `compare`. It prints as a table; a notebook adds a chart."""

    def __init__(
        self, seconds: dict[str, list[float]], tallies: dict[str, Tally], per: int
    ) -> None:
        self._seconds, self._tallies, self._per = seconds, tallies, per
        self._baseline, *self._rivals = seconds
        self._reported: Reported = {}

    def _rounds(self, name: str) -> list[float]:
        if name not in self._seconds:
            raise KeyError(f"There is no arm named {name!r}, only {list(self._seconds)}.")
        return self._seconds[name]

    def seconds(self, name: str) -> float:
        """The median time of one call, or of one input where there are inputs."""
        return statistics.median(self._rounds(name)) / self._per

    def speedup(self, name: str) -> Speedup:
        """The baseline's time divided by this arm's."""
        pairs = zip(self._rounds(self._baseline), self._rounds(name), strict=True)
        return _statistics.interval([theirs / ours for theirs, ours in pairs])

    def verdict(self, name: str) -> str:
        """One of "faster", "slower", "no difference" and "inconclusive"."""
        return _statistics.verdict(self.speedup(name))

    def __repr__(self) -> str:
        heading = "time" if self._per == 1 else "time each"
        rows = [("", heading, "speed-up (95%)", "verdict", "answer")]
        rows.append(
            (self._baseline, _units.duration(self.seconds(self._baseline)), "baseline", "", "")
        )
        for name in self._rivals:
            seconds, speedup = _units.duration(self.seconds(name)), self.speedup(name)
            figures = seconds, _units.ratio_with_interval(speedup), self.verdict(name)
            rows.append((name, *figures, str(self._tallies[name])))
        claims = [
            f"{name}: reported {_units.claim(claim)}, measured "
            f"{_units.ratio(self.speedup(name).mid)}: "
            f"{_statistics.against_report(self.speedup(name), claim)}"
            for name, claim in self._reported.items()
        ]
        return "\n".join([_units.table(rows, right=[1]), *([""] if claims else []), *claims])

    def _ipython_display_(self) -> None:
        from . import _charts

        print(self)
        if len(self._rivals) > 1 or self._reported:
            rows = [(name, self.speedup(name), self._reported.get(name)) for name in self._rivals]
            _charts.publish(_charts.speedups(rows, f"speed-up over {self._baseline}"))


def _finished(output: Any) -> Any:
    return list(output) if isinstance(output, Iterator) else output


def _run(arm: Callable[..., Any], calls: Sequence[tuple[Any, ...]]) -> None:
    for arguments in calls:
        output = arm(*arguments)
        if hasattr(output, "__next__"):  # or a generator would win by putting off all its work
            deque(output, maxlen=0)
        del output


def _check(
    arms: Arms, baseline: str, tallies: dict[str, Tally], arguments: tuple[Any, ...]
) -> None:
    reference = _finished(arms[baseline](*arguments))
    expected = list(leaves(reference))
    for name, tally in tallies.items():
        output = _finished(arms[name](*arguments))
        if tally.by_function is None:
            tally.add(expected, list(leaves(output)))
        elif not tally.by_function(reference, output):
            tally.mismatch = "refused by `same`"


def race(
    arms: Arms,
    same: Same,
    budget: float,
    over: Iterable[Any] | None,
    clock: Clock = time.perf_counter,
    per: int = 1,
    strict: bool = True,
) -> Comparison:
    """`compare`, except that without `strict` a broken rule is shown instead of raised."""
    if len(arms) < 2:
        raise ValueError("compare needs at least two arms, the first being the baseline")
    for name, arm in arms.items():
        if not callable(arm):
            raise TypeError(f"Arm {name!r} is a {type(arm).__name__}: pass the function, uncalled.")
    if not 0 < budget < math.inf:
        raise ValueError(f"budget must be a positive number of seconds, not {budget}")
    calls = [()] if over is None else [(item,) for item in over]
    if not calls:
        raise ValueError("`over` is empty, so there is nothing to time")
    baseline, *rivals = arms
    rules = same if isinstance(same, Mapping) else dict.fromkeys(rivals, same)
    if unknown := set(rules) - set(arms):
        raise ValueError(f"`same` names arms that do not exist: {sorted(unknown)}")
    tallies = {name: Tally(rules.get(name, exact)) for name in rivals}
    checked = {name: tally for name, tally in tallies.items() if tally.rule.measure}
    if checked:
        for arguments in calls:  # the check is also the warm-up
            _check(arms, baseline, checked, arguments)
    warm = {baseline, *checked} if checked else set()
    for name, arm in arms.items():
        if name not in warm:
            _run(arm, calls)  # without holding a whole epoch in memory
    for name, tally in tallies.items():
        if strict and tally.kind == "not the same":
            raise ValueError(f"Against {baseline!r}, the answer of {name!r} is {tally}.")
    timed = {name: partial(_run, arm, calls) for name, arm in arms.items()}
    return Comparison(time_rounds(timed, budget, clock), tallies, per * len(calls))


def compare(
    arms: Arms,
    *,
    same: Same = exact,
    budget: float = 2.0,
    over: Iterable[Any] | None = None,
    clock: Clock = time.perf_counter,
) -> Comparison:
    """Check that the arms give the same answer, then time them. The first is the baseline.

    An arm takes no arguments or, with `over`, one item of it. `same` is exact, within(...),
    different(...), a function of two outputs, or a dictionary of these by arm. Outputs that break
    it raise a ValueError before anything is timed. `budget` is the seconds to spend; slow arms
    overrun it, since there are always three rounds.
    """
    return race(arms, same, budget, over, clock)
