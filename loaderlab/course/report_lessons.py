"""The "Lesson by lesson" part of a report."""

from collections import Counter
from typing import NamedTuple

from ..display import units
from . import catalogue
from . import report_words as words
from .report_chart import Chart, chart
from .report_contents import Contents, Link
from .report_figures import Figures, figures
from .report_rows import Row


class Introduction(NamedTuple):
    answer: str
    file: Link  # with an empty `href` if the lesson does not lie near the page


class Finding(NamedTuple):
    id: str
    title: str
    description: str
    chart: Chart


class Comparison(NamedTuple):
    """One that is not on the scoreboard."""

    title: str
    experiment: str
    verdicts: str
    answers: str
    figures: Figures


class Lesson(NamedTuple):
    name: str
    title: str
    introduction: Introduction | None  # None for a lesson that this release does not have
    findings: list[Finding]
    others: list[Comparison]
    others_counted: str


def _introduction(lesson: str, contents: Contents) -> Introduction | None:
    if lesson not in catalogue.ENTRIES:
        return None
    path = contents.lesson_files.get(lesson, "")
    return Introduction(
        answer=catalogue.ENTRIES[lesson]["answer"].replace("`", ""),
        file=Link(path or f"{lesson}.ipynb", path),
    )


def _title(row: Row, several: bool) -> str:
    return words.title(row) + words.with_own(row.first.own_images, several)


def _finding(row: Row, contents: Contents) -> Finding:
    first = row.first
    sentences = [
        words.compared(row),
        f'The lesson\'s table calls these "{first.arm}" and "{first.baseline}".',
    ]
    if first.reported:
        sentences.append(f"Publicly reported: {units.claim(first.reported)}.")
    sentences.append(f"Answers: {words.answers(row)}.")
    return Finding(
        id=contents.chart_id(row),
        title=_title(row, contents.several),
        description=" ".join(sentences),
        chart=chart(row, contents.several),
    )


def _verdicts(row: Row, several: bool) -> str:
    counts = Counter(result.verdict for result in row.results.values())
    return "; ".join(
        f"{verdict} on {count}" if several else verdict for verdict, count in sorted(counts.items())
    )


def _comparison(row: Row, several: bool) -> Comparison:
    return Comparison(
        title=_title(row, several),
        experiment=row.first.id.replace("/", ": "),
        verdicts=_verdicts(row, several),
        answers=words.answers(row),
        figures=figures(row, several),
    )


def _lesson(name: str, contents: Contents) -> Lesson:
    findings = [row for row in contents.findings if row.first.lesson == name]
    others = [row for row in contents.rows if row.first.lesson == name and not row.finding]
    return Lesson(
        name=name,
        title=words.lesson_title(name),
        introduction=_introduction(name, contents),
        findings=[_finding(row, contents) for row in findings],
        others=[_comparison(row, contents.several) for row in others],
        others_counted=units.counted(len(others), "other comparison"),
    )


def lessons(contents: Contents) -> list[Lesson]:
    names = words.distinct(name for run in contents.found.runs for name in run.lessons)
    return [_lesson(name, contents) for name in sorted(names, key=str.lower)]
