"""A row's speed-ups in a report: one figure for each group of machines that can be pooled."""

import statistics
from typing import NamedTuple

from ..display import units
from . import report_words as words
from .report_rows import Group, Row

MOST_GROUPS = 3


class Figure(NamedTuple):
    speedup: str  # empty if every answer was wrong
    caption: str
    minor: bool  # from fewer machines than the first figure


class Figures(NamedTuple):
    shown: list[Figure]
    more: str


def _speedup(group: Group, several: bool) -> str:
    speedups = group.speedups()
    if not speedups:
        return ""
    if not several:
        _, result = group.results[0]
        return units.ratio_with_interval(result.speedup)
    median = units.ratio(statistics.median(speedups))
    if len(speedups) == 1:
        return median
    return f"{median} ({units.ratio(min(speedups))} to {units.ratio(max(speedups))})"


def _whose(group: Group) -> str:
    machine, _ = group.results[0]
    pooled = units.counted(len(group.speedups()), "machine")
    return machine.name if len(group.results) == 1 else pooled


def _figure(group: Group, row: Row, several: bool) -> Figure:
    conditions = words.conditions(group, row)
    return Figure(
        speedup=_speedup(group, several),
        caption=f"{_whose(group)}, {conditions}" if several else conditions,
        minor=len(group.results) < len(row.groups[0].results),
    )


def figures(row: Row, several: bool) -> Figures:
    shown, rest = row.groups[:MOST_GROUPS], row.groups[MOST_GROUPS:]
    more = f"and {units.counted(len(rest), 'more group')}" if rest else ""
    return Figures([_figure(group, row, several) for group in shown], more)
