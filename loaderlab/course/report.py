"""`loaderlab report`: one self-contained page from the results of one machine or many."""

import sys
from collections.abc import Sequence
from pathlib import Path

import jinja2

from ..display import units
from ..system import files
from ..system.errors import UsageError
from ..timing.statistics import MARGIN
from . import catalogue, machines, marks, report_rows, result_files

# Where a lesson may lie, from the page's folder. The last one that exists is linked.
LESSON_FILES = (
    "notebooks/{}.ipynb", "loaderlab-results/{}.ipynb", "site/notebooks/{}.html", "{}.ipynb",
)  # fmt: skip
TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True, trim_blocks=True
)


def write(found: result_files.Found, out: Path) -> list[machines.Machine]:
    """Write the page, and return the machines that it shows."""
    everyone = machines.group(found.runs)
    rows = report_rows.rows(everyone)
    links = {
        lesson: place.format(lesson)
        for lesson in catalogue.ENTRIES
        for place in LESSON_FILES
        if (out.parent / place.format(lesson)).is_file()
    }
    page = TEMPLATES.get_template("report.html").render(
        found=found,
        machines=everyone,
        failures=machines.failures(everyone),
        rows=rows,
        findings=[row for key in catalogue.FINDINGS for row in rows if row.first.key == key],
        lessons=catalogue.ENTRIES,
        links=links,
        outcome=report_rows.outcome,
        units=units,
        margin=MARGIN,
    )
    files.replace(out, page)
    return everyone


def check_replaceable(out: Path) -> None:
    """Refuse a file that is not an earlier report."""
    if out.exists() and marks.SIGNATURE.encode() not in out.read_bytes()[:500]:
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
