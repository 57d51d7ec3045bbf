"""The top of a report: how many findings held, and what needs attention."""

from collections import Counter
from typing import NamedTuple

from ..display import units
from . import machines
from . import report_words as words
from .report_contents import Contents, Link
from .report_rows import DIFFERENT, HELD, REVERSED, Row

# What the findings that did not hold did, in the order in which the lead says it.
VERBS = {
    REVERSED: "reversed",
    "inconclusive": "gave no clear result",
    "did not hold": "did not hold",
    DIFFERENT: "gave the wrong answer",
}


class Lead(NamedTuple):
    """Reads as "With {data}, {held}{where}. {rest}". `split` held on only some machines."""

    data: str
    held: str
    where: str
    rest: str
    split: list[Link]


class BadResult(NamedTuple):
    outcome: str
    where: str
    comparison: Link
    lesson_number: str


class Failure(NamedTuple):
    where: str
    lesson: Link


class Problems(NamedTuple):
    bad_results: list[BadResult]
    failures: list[Failure]
    left_out: list[str]


class Summary(NamedTuple):
    subject: str
    leads: list[Lead]
    failed: str
    problems: Problems | None


def _rest(worst: Counter[str], several: bool) -> str:
    parts = [f"{worst[outcome]} {verb}" for outcome, verb in VERBS.items() if worst[outcome]]
    if not parts:
        return ""
    *earlier, last = parts
    listed = f"{', '.join(earlier)} and {last}" if earlier else last
    where = ", on at least one machine" if several else ""
    return f"Of the rest, {listed}{where}."


def _lead(own: bool, rows: list[Row], contents: Contents) -> Lead:
    """One machine's result is no agreement, so those findings are counted apart."""
    shared = [row for row in rows if len(row.results) > 1]
    counted, alone = (shared, [row for row in rows if row not in shared]) if shared else (rows, [])
    worst = Counter(row.worst for row in counted)
    them = "it" if len(counted) == 1 else "them"
    where = f" on every machine that ran {them}" if shared else ", each on only one machine"
    sentences = [_rest(worst, several=bool(shared))]
    if alone:
        held = sum(row.worst == HELD for row in alone)
        others = units.counted(len(alone), "other finding")
        sentences.append(f"{others} ran on only one machine, and {held} held.")
    return Lead(
        data=words.own_images(contents.several) if own else "the course's data",
        held=f"{worst[HELD]} of {units.counted(len(counted), 'finding')} held",
        where=where if contents.several else "",
        rest=" ".join(filter(None, sentences)),
        split=[contents.row_link(r) for r in shared if HELD in r.outcomes and r.worst != HELD],
    )


def _failed(contents: Contents) -> str:
    failing = [machine for machine in contents.machines if machine.failed]
    if not failing:
        return ""
    lessons = words.distinct(lesson for machine in failing for lesson, _ in machine.failed)
    where = f", on {units.counted(len(failing), 'machine')}" if contents.several else ""
    return f"{units.counted(len(lessons), 'lesson')} failed{where}."


def _where(those: list[machines.Machine], own: bool, several: bool) -> str:
    on = f" on {words.names(those)}" if several else ""
    return on + words.with_own(own, several)


def _bad_results(outcome: str, rows: list[Row], contents: Contents) -> list[BadResult]:
    return [
        BadResult(
            outcome=outcome.capitalize(),
            where=_where(row.outcomes[outcome], row.first.own_images, contents.several),
            comparison=contents.row_link(row),
            lesson_number=row.first.key[0],
        )
        for row in rows
        if outcome in row.outcomes
    ]


def _problems(contents: Contents) -> Problems | None:
    reversals = _bad_results(REVERSED, contents.findings, contents)
    wrong_answers = _bad_results(DIFFERENT, contents.rows, contents)
    failures = [
        Failure(_where(those, own, contents.several), contents.lesson_link(lesson))
        for (lesson, own), those in machines.failures(contents.machines).items()
    ]
    # Every step of a sweep would otherwise give the same line.
    problems = Problems(
        bad_results=words.distinct(reversals + wrong_answers),
        failures=words.distinct(failures),
        left_out=words.distinct(contents.found.left_out),
    )
    return problems if any(problems) else None


def summary(contents: Contents) -> Summary:
    everyone, several = contents.machines, contents.several
    return Summary(
        subject=units.counted(len(everyone), "machine") if several else everyone[0].name,
        leads=[_lead(own, rows, contents) for own, rows in contents.findings_by_data().items()],
        failed=_failed(contents),
        problems=_problems(contents),
    )
