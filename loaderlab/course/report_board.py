"""A report's scoreboards: one for the course's data, and one for own images."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from ..display import units
from . import report_words as words
from .catalogue import FINDINGS
from .machines import Machine, failures
from .report_contents import Contents, Link
from .report_figures import Figures, figures
from .report_rows import HELD, Row
from .report_words import Coloured

MOST_NAMES = 3


class Dissent(NamedTuple):
    """The machines that had one outcome other than "held"."""

    outcome: Coloured
    machines: str


class Result(NamedTuple):
    verdict: Coloured
    notes: list[Coloured]
    marks: list[str]  # a colour for each machine, the best first
    dissents: list[Dissent]


class Entry(NamedTuple):
    finding: Link
    compared: str
    different_on_purpose: bool
    lesson: Link
    retired: bool
    result: Result
    figures: Figures
    reported: str


class Board(NamedTuple):
    title: str
    entries: list[Entry]


def _result_of_one(row: Row) -> Result:
    notes = [Coloured("the lesson failed later", "bad")] if row.failed_later else []
    return Result(Coloured(row.worst, words.colour(row.worst)), notes, marks=[], dissents=[])


def _notes(row: Row, machine_count: int) -> list[Coloured]:
    notes = []
    if row.failed:
        notes.append(Coloured(f"{len(row.failed)} failed", "bad"))
    if row.failed_later:
        notes.append(Coloured(f"{len(row.failed_later)} failed later in the lesson", "bad"))
    absent = machine_count - len(row.results) - len(row.failed)
    if absent and not row.first.own_images:  # nobody has to bring images
        notes.append(Coloured(f"{absent} did not run it", "soft"))
    return notes


def _dissent(outcome: str, those: list[Machine]) -> Dissent:
    who = words.names(those) if len(those) <= MOST_NAMES else units.counted(len(those), "machine")
    return Dissent(Coloured(outcome, words.colour(outcome)), who)


def _result_of_several(row: Row, machine_count: int) -> Result:
    held = len(row.outcomes.get(HELD, ()))
    verdict = f"held on {held} of the {len(row.results)} that ran it"
    outcomes = row.outcomes.items()
    return Result(
        verdict=Coloured(verdict, words.colour(row.worst)),
        notes=_notes(row, machine_count),
        marks=[words.colour(outcome) for outcome, those in reversed(outcomes) for _ in those],
        dissents=[_dissent(outcome, those) for outcome, those in outcomes if outcome != HELD],
    )


def _reported(reported: float | str | None) -> str:
    if isinstance(reported, str):
        return f"{reported}, with no figure"
    return units.ratio(reported) if reported else ""


def _entry(row: Row, contents: Contents) -> Entry:
    several = contents.several
    return Entry(
        finding=contents.row_link(row),
        compared=words.compared(row),
        different_on_purpose=row.first.same == "different on purpose",
        lesson=contents.lesson_link(row.first.lesson),
        retired=FINDINGS[row.first.key].get("retired", False),
        result=_result_of_several(row, len(contents.machines)) if several else _result_of_one(row),
        figures=figures(row, several),
        reported=_reported(row.first.reported),
    )


def _unmeasured(lesson: str, finding: dict[str, Any], count: int, contents: Contents) -> Entry:
    verdict = f"failed on {units.counted(count, 'machine')}" if contents.several else "failed"
    link = contents.lesson_link(lesson)
    return Entry(
        finding=Link(finding["name"], link.href),
        compared=f"{finding['compared']}.",
        different_on_purpose=False,
        lesson=link,
        retired=False,
        result=Result(Coloured(verdict, "bad"), notes=[], marks=[], dissents=[]),
        figures=Figures(shown=[], more="not measured"),
        reported="",
    )


def _entries(own: bool, contents: Contents) -> Iterator[Entry]:
    """In the order of the course. A finding that nobody measured is listed if its lesson failed."""
    failing = {
        lesson[:2]: (lesson, len(those))
        for (lesson, with_own), those in failures(contents.machines).items()
        if with_own == own
    }
    for key, finding in FINDINGS.items():
        rows = [row for row in contents.findings if row.first.key == key]
        yield from (_entry(row, contents) for row in rows if row.first.own_images == own)
        if not rows and key[0] in failing and not finding.get("retired"):
            lesson, count = failing[key[0]]
            yield _unmeasured(lesson, finding, count, contents)


def boards(contents: Contents) -> list[Board]:
    both = (
        Board("Scoreboard" + words.with_own(own, contents.several), list(_entries(own, contents)))
        for own in (False, True)
    )
    return [board for board in both if board.entries]
