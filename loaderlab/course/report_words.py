"""Phrases that more than one part of a report uses. All are plain text: the template escapes."""

from collections.abc import Iterable
from typing import NamedTuple, TypeVar

from .catalogue import FINDINGS
from .machines import Machine
from .report_rows import DIFFERENT, HELD, REVERSED, Group, Row

COLOURS = {HELD: "good", REVERSED: "bad", DIFFERENT: "bad"}  # classes in report.css
Item = TypeVar("Item")


class Coloured(NamedTuple):
    text: str
    colour: str


def colour(outcome: str) -> str:
    return COLOURS.get(outcome, "")


def distinct(items: Iterable[Item]) -> list[Item]:
    """The first of each set of items that read the same, whatever their case."""
    first: dict[str, Item] = {}
    for item in items:
        first.setdefault(str(item).lower(), item)
    return list(first.values())


def names(machines: Iterable[Machine]) -> str:
    return "; ".join(machine.name for machine in machines)


def own_images(several: bool) -> str:
    return "learners' own images" if several else "your own images"


def with_own(own: bool, several: bool) -> str:
    """What follows the name of something that was measured on own images."""
    return f", with {own_images(several)}" if own else ""


def lesson_title(lesson: str) -> str:
    return "Lesson " + lesson.replace("_", ": ", 1).replace("_", " ")


def title(row: Row) -> str:
    return row.first.finding or f'"{row.first.arm}" against "{row.first.baseline}"'


def compared(row: Row) -> str:
    """A sentence on what a finding compares."""
    return f"{FINDINGS[row.first.key]['compared']}."


def answers(row: Row) -> str:
    return "; ".join(distinct(result.same for result in row.results.values()))


def conditions(group: Group, row: Row) -> str:
    """The kind of run. Ids appear only where they tell two of the row's groups apart."""
    data_sets = distinct(each.conditions.data for each in row.groups)
    versions = distinct(each.conditions.lesson_version for each in row.groups)
    parts = ["quick run" if group.conditions.quick else "full run"]
    if len(data_sets) > 1:
        parts.append(f"data set {group.conditions.data}")
    if len(versions) > 1:
        parts.append(f"lesson version {group.conditions.lesson_version}")
    return ", ".join(parts)
