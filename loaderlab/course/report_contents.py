"""What one report covers, and where its links lead."""

from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from . import catalogue, machines, report_rows
from . import report_words as words
from .report_rows import Row
from .result_files import Found

# Where a lesson's page may lie, from the report's folder. The last one that exists is linked.
LESSON_FILES = "site/notebooks/{}.html", "loaderlab-results/{}.html", "{}.html"


class Link(NamedTuple):
    text: str
    href: str


class Contents:
    """What every part of the page is made from.

    Attributes:
        several: Whether there is more than one machine. If not, the page speaks of no others.
        findings: The rows that are on the scoreboard, in the order of the course.
        lesson_files: The path from `folder`, where the page is, to each lesson that lies near it.
    """

    def __init__(self, found: Found, folder: Path) -> None:
        self.found = found
        self.machines = machines.group(found.runs)
        self.several = len(self.machines) > 1
        self.rows = report_rows.rows(self.machines)
        self.findings = [
            row for key in catalogue.FINDINGS for row in self.rows if row.first.key == key
        ]
        self.lesson_files = {
            lesson: place.format(lesson)
            for lesson in catalogue.ENTRIES
            for place in LESSON_FILES
            if (folder / place.format(lesson)).is_file()
        }

    def findings_by_data(self) -> dict[bool, list[Row]]:
        """The findings by whether they were on own images, the course's data first."""
        kinds = sorted({row.first.own_images for row in self.findings})
        return {own: [row for row in self.findings if row.first.own_images == own] for own in kinds}

    def chart_id(self, row: Row) -> str:
        return f"finding-{self.findings.index(row) + 1}"

    def row_link(self, row: Row) -> Link:
        """To the row's chart. Only a finding has one, so any other row's `href` is empty."""
        return Link(words.title(row), f"#{self.chart_id(row)}" if row.finding else "")

    def lesson_link(self, lesson: str) -> Link:
        """To the lesson itself if it lies near the page, or else to the page's summary of it."""
        href = self.lesson_files.get(lesson, f"#lesson-{quote(lesson)}")
        return Link(words.lesson_title(lesson), href)
