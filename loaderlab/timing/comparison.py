"""The outcome of a comparison, and its table."""

import statistics
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from ..display import units
from .sameness import Answer
from .statistics import Speedup, against_report, interval, verdict

SHORTEST = 10  # times an empty call; below this, calling is over a tenth of what is measured
FAR_SLOWER = 5  # times the later calls
COLD_START = 0.001  # seconds, by which any first call may be slower


class Remarks(NamedTuple):
    """What a lesson prints around the table.

    Attributes:
        data: The name of the data, for the line above the table.
        reported: A published speed-up, or "faster", by version.
        at_least: The speed-up that a version must reach. A line is printed only if it does not.
        how: "measured", or "projected" if a time was estimated from a part of the work.
        first_calls: Whether to show slow first calls. A lesson's text deals with its own caches.
    """

    data: str | None = None
    reported: Mapping[str, float | str] = {}
    at_least: Mapping[str, float] = {}
    how: str = "measured"
    first_calls: bool = True


class Comparison:
    """The outcome of `compare`. It prints as a table. Each method takes a version's name.

    Args:
        seconds: The time of each version in each round, with the baseline first.
        answers: How each version's outputs stand to the baseline's.
        per: How many inputs each of those times covers.
        empty_call: The seconds that calling an empty function takes.
        first_calls: The time of each version before it was warm, for as many inputs.
        remarks: What a lesson prints around the table.

    Attributes:
        baseline: The name of the first version.
        rivals: A list of the other names.

    Example:
        >>> result = compare({"old": old, "new": new})
        >>> if result.verdict("new") == "faster":
        ...     print(result.speedup("new").mid, result.answer("new").text)
    """

    def __init__(
        self,
        seconds: Mapping[str, list[float]],
        answers: Mapping[str, Answer],
        per: int,
        empty_call: float = 0.0,
        first_calls: Mapping[str, float] | None = None,
        remarks: Remarks | None = None,
    ) -> None:
        self._seconds = seconds
        self._answers = answers
        self._per = per
        self._empty_call = empty_call
        self._first_calls = first_calls or {}
        self.baseline, *self.rivals = seconds
        self.remarks = remarks or Remarks()

    def ratios(self, name: str) -> list[float]:
        """The baseline's time divided by this version's, in each round."""
        pairs = zip(self._seconds[self.baseline], self._seconds[name], strict=True)
        return [theirs / ours for theirs, ours in pairs]

    def speedup(self, name: str) -> Speedup:
        """The median of `ratios` as `.mid`, with its 95% interval as `.low` and `.high`."""
        return interval(self.ratios(name))

    def seconds(self, name: str) -> float:
        """The time of one call or input: the baseline's median, divided by the speed-up.

        A version's own median may come from a round in which the whole machine was faster.
        """
        return statistics.median(self._seconds[self.baseline]) / self._per / self.speedup(name).mid

    def verdict(self, name: str) -> str:
        """One of "faster", "slower", "no difference" and "inconclusive"."""
        return verdict(self.speedup(name))

    def answer(self, name: str) -> Answer:
        """How this version's outputs stand to the baseline's, as `.kind` and `.text`."""
        return Answer("identical", "identical") if name == self.baseline else self._answers[name]

    def _slow_at_first(self) -> list[str]:
        return [
            name
            for name, first in self._first_calls.items()
            if self.remarks.first_calls
            and first > FAR_SLOWER * self.seconds(name) * self._per + COLD_START
        ]

    def _footnotes(self) -> Iterator[str]:
        if slow := self._slow_at_first():
            yield (
                f"Far slower on the first call: {', '.join(slow)}. The speed-ups are for later "
                "calls. If a cache is the cause, they hold only for inputs that it has seen."
            )
        for name, claim in self.remarks.reported.items():
            speedup = self.speedup(name)
            yield (
                f"{name}: reported {units.claim(claim)}, {self.remarks.how} "
                f"{units.ratio(speedup.mid)}: {against_report(speedup, claim)}"
            )
        for name, factor in self.remarks.at_least.items():
            if self.speedup(name).mid < factor:
                yield f"{name} is at least {factor:,g} times as fast: NO"
        if brief := [n for n in self._seconds if self.seconds(n) < SHORTEST * self._empty_call]:
            yield (
                f"Too short to time well: {', '.join(brief)}. Calling an empty function takes "
                f"{units.duration(self._empty_call)}, so a true gap is wider than the one shown."
            )

    def __repr__(self) -> str:
        rows: list[tuple[str, ...]] = [
            ("", "time" if self._per == 1 else "time each", "speed-up (95%)", "verdict", "answer"),
            (self.baseline, units.duration(self.seconds(self.baseline)), "baseline", "", ""),
        ]
        for name in self.rivals:
            time = units.duration(self.seconds(name))
            speedup = units.ratio_with_interval(self.speedup(name))
            rows.append((name, time, speedup, self.verdict(name), self.answer(name).text))
        if self._slow_at_first():
            firsts = (units.duration(first / self._per) for first in self._first_calls.values())
            column = zip(rows, ("first call", *firsts), strict=True)
            rows = [(*row[:2], first, *row[2:]) for row, first in column]
        caption = f"On {self.remarks.data}:\n" if self.remarks.data else ""
        footnotes = "\n".join(self._footnotes())
        return f"{caption}{units.table(rows, right=[1])}\n\n{footnotes}".rstrip()

    def _ipython_display_(self) -> None:
        print(self)
