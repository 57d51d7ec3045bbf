"""The outcome of a race, and its table."""

import statistics
from collections.abc import Mapping
from dataclasses import dataclass, field

from ..display import units
from .sameness import Answer
from .statistics import Speedup, against_report, interval, verdict

SHORTEST = 10  # times an empty call; below this, calling is over a tenth of what is measured


@dataclass(frozen=True)
class Remarks:
    """What a lesson prints around the table."""

    data: str | None = None
    reported: Mapping[str, float | str] = field(default_factory=dict)
    at_least: Mapping[str, float] = field(default_factory=dict)


class Comparison:
    """The outcome of `compare`. It prints as a table."""

    def __init__(
        self,
        seconds: Mapping[str, list[float]],
        answers: Mapping[str, Answer],
        per: int,
        empty_call: float = 0.0,
    ) -> None:
        self._seconds, self._answers, self._per = seconds, answers, per
        self._empty_call = empty_call
        self.baseline, *self.rivals = seconds
        self.remarks = Remarks()

    def _known(self, name: str) -> str:
        if name not in self._seconds:
            raise KeyError(f"There is no arm named {name!r}, only {list(self._seconds)}.")
        return name

    def ratios(self, name: str) -> list[float]:
        """The baseline's time divided by this arm's, in each round."""
        pairs = zip(self._seconds[self.baseline], self._seconds[self._known(name)], strict=True)
        return [theirs / ours for theirs, ours in pairs]

    def speedup(self, name: str) -> Speedup:
        """The median of `ratios`, with its interval."""
        return interval(self.ratios(name))

    def seconds(self, name: str) -> float:
        """The time of one call or input: the baseline's median, divided by the arm's speed-up.

        An arm's own median may come from a round in which the whole machine was faster.
        """
        return statistics.median(self._seconds[self.baseline]) / self._per / self.speedup(name).mid

    def verdict(self, name: str) -> str:
        """One of "faster", "slower", "no difference" and "inconclusive"."""
        return verdict(self.speedup(name))

    def answer(self, name: str) -> Answer:
        """How this arm's outputs stand to the baseline's."""
        return self._answers.get(self._known(name), Answer("identical", "identical"))

    def _footnotes(self) -> list[str]:
        lines = [
            f"{name}: reported {units.claim(claim)}, measured "
            f"{units.ratio(self.speedup(name).mid)}: {against_report(self.speedup(name), claim)}"
            for name, claim in self.remarks.reported.items()
        ]
        for name, factor in self.remarks.at_least.items():
            if self.speedup(name).mid < factor:  # a test, so it is silent when it holds
                lines.append(f"{name} is at least {factor:,g} times as fast: NO")
        brief = [n for n in self._seconds if self.seconds(n) < SHORTEST * self._empty_call]
        if brief:
            lines.append(
                f"Too short to time well: {', '.join(brief)}. Calling an empty function takes "
                f"{units.duration(self._empty_call)}, so a true gap is wider than the one shown."
            )
        return lines

    def __repr__(self) -> str:
        heading = "time" if self._per == 1 else "time each"
        rows = [("", heading, "speed-up (95%)", "verdict", "answer")]
        rows.append(
            (self.baseline, units.duration(self.seconds(self.baseline)), "baseline", "", "")
        )
        for name in self.rivals:
            times = (
                units.duration(self.seconds(name)),
                units.ratio_with_interval(self.speedup(name)),
            )
            rows.append((name, *times, self.verdict(name), self.answer(name).text))
        caption = f"On {self.remarks.data}:\n" if self.remarks.data else ""
        parts = caption + units.table(rows, right=[1]), "\n".join(self._footnotes())
        return "\n\n".join(filter(None, parts))

    def _ipython_display_(self) -> None:
        print(self)
