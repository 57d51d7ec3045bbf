"""The chart of one finding in a report. Positions are in percent of the chart's width."""

import math
from typing import NamedTuple

from ..display import units
from ..timing.statistics import MARGIN
from . import report_words as words
from .report_rows import DIFFERENT, Group, Row, outcome
from .report_words import Coloured
from .results import Measurement

PADDING = 4  # at each end of the axis
LABEL_GAP = 14  # closer labels could overlap


class Axis(NamedTuple):
    """A logarithmic axis from one speed-up to another."""

    low: float
    high: float

    def place(self, speedup: float) -> float:
        fraction = math.log(speedup / self.low, self.high / self.low)
        return round(PADDING + (100 - 2 * PADDING) * fraction, 2)


class Label(NamedTuple):
    text: str
    x: float


class Dot(NamedTuple):
    """One measurement, with the positions of its speed-up and of its interval's ends."""

    name: str
    low: float
    mid: float
    high: float
    speedup: str
    verdict: Coloured


class Series(NamedTuple):
    conditions: str
    dots: list[Dot]


class Chart(NamedTuple):
    one: float  # the position of 1x
    band_start: float
    band_width: float
    reported: float | None
    labels: list[Label]
    series: list[Series]


def _axis(row: Row, reported: float | None) -> Axis:
    shown = [1 / MARGIN, MARGIN]
    for result in row.results.values():
        shown.extend(result.speedup)
    if reported:
        shown.append(reported)
    return Axis(min(shown), max(shown))


def _labels(axis: Axis, reported: float | None) -> list[Label]:
    labels = [Label("1x", axis.place(1))]
    if reported and abs(axis.place(reported) - axis.place(1)) > LABEL_GAP:
        labels.append(Label(units.ratio(reported), axis.place(reported)))
    return labels


def _dot(name: str, result: Measurement, axis: Axis) -> Dot:
    verdict = DIFFERENT if outcome(result) == DIFFERENT else result.verdict
    return Dot(
        name=name,
        low=axis.place(result.speedup.low),
        mid=axis.place(result.speedup.mid),
        high=axis.place(result.speedup.high),
        speedup=units.ratio_with_interval(result.speedup),
        verdict=Coloured(verdict, words.colour(outcome(result))),
    )


def _series(group: Group, row: Row, axis: Axis, several: bool) -> Series:
    conditions = words.conditions(group, row)
    dots = [
        _dot(machine.name if several else conditions, result, axis)
        for machine, result in group.results
    ]
    return Series(conditions, dots)


def chart(row: Row, several: bool) -> Chart:
    # A report that says only "faster" has no place on the axis.
    reported = None if isinstance(row.first.reported, str) else row.first.reported
    axis = _axis(row, reported)
    band_start, band_end = axis.place(1 / MARGIN), axis.place(MARGIN)
    return Chart(
        one=axis.place(1),
        band_start=band_start,
        band_width=round(band_end - band_start, 2),
        reported=axis.place(reported) if reported else None,
        labels=_labels(axis, reported),
        series=[_series(group, row, axis, several) for group in row.groups],
    )
