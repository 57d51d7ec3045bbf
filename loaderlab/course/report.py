"""`loaderlab report`: one self-contained page from the results of one machine or many."""

import sys
from collections.abc import Sequence
from pathlib import Path

import jinja2

from ..display import units
from ..system import files
from ..system.errors import UsageError
from . import (
    machines,
    marks,
    report_board,
    report_lessons,
    report_sources,
    report_summary,
    result_files,
)
from .report_contents import Contents

TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent),
    autoescape=True,
    trim_blocks=True,
    lstrip_blocks=True,
    undefined=jinja2.StrictUndefined,
)


def write(found: result_files.Found, out: Path) -> list[machines.Machine]:
    """Write the page, and return the machines that it shows."""
    contents = Contents(found, out.parent)
    page = TEMPLATES.get_template("report.html").render(
        several=contents.several,
        summary=report_summary.summary(contents),
        boards=report_board.boards(contents),
        lessons=report_lessons.lessons(contents),
        sources=report_sources.sources(contents),
    )
    files.replace(out, page)
    return contents.machines


def check_replaceable(out: Path) -> None:
    """Refuse a file that is not an earlier report."""
    if marks.is_someone_elses(out):
        raise UsageError(f"{out} exists and is not a loaderlab report; choose another --out")


def report(paths: Sequence[Path], out: Path) -> int:
    """The command. Returns its exit status."""
    check_replaceable(out)
    found = result_files.read(paths)
    for line in found.left_out:
        print(f"Left out {line}", file=sys.stderr)
    if not found.runs:
        raise UsageError("no usable results file, so no page was written")
    everyone = write(found, out)
    for machine in everyone:
        for run in machine.runs[1:]:
            print(f"Counted {run.file} as an earlier run of {machine.name}.")
    runs, owners = units.counted(len(found.runs), "run"), units.counted(len(everyone), "machine")
    print(f"Wrote {out} for {owners}, from {runs}.")
    return 0
