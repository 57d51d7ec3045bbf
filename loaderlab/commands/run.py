"""`loaderlab run`: execute lessons, keep what they measured, and show the scoreboard."""

import json
import sys
import tempfile
import time
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import nbformat

from .. import machine
from ..images.scan import Scan
from ..locations import NOTEBOOKS, SAMPLE_EDITION
from . import UsageError, course, files, handover, kernel, report, results, scoreboard

EXECUTED = "loaderlab_executed"


def _check_out(out: Path, images: Path | None, lessons: Sequence[Path]) -> None:
    for folder, what in ((NOTEBOOKS, "the course's notebooks"), (images, "your images")):
        if folder is not None and out.resolve().is_relative_to(folder.resolve()):
            raise UsageError(f"{out} is inside the folder of {what}; choose another --out")
    for existing in (out / lesson.name for lesson in lessons):
        if existing.exists() and EXECUTED.encode() not in existing.read_bytes():
            raise UsageError(f"{existing} was not written by `run`; choose another --out")
    report.check_replaceable(out / "report.html")


def _describe_data(scan: Scan | None) -> dict[str, Any]:
    if scan is None:
        return {"images": "sample", "id": SAMPLE_EDITION}
    counts = {
        "files": scan.total,
        "readable": len(scan.images),
        "unreadable": len(scan.unreadable),
    }
    return {"images": "own", "id": scan.fingerprint(), **counts}


def _run_lesson(
    path: Path, out: Path, scan: Scan | None, quick: bool, heading: str
) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """Returns the lesson's entry in results.json, and its comparisons."""
    live = sys.stdout.isatty()
    print(heading, end="", flush=True)

    def progress(done: int, total: int) -> None:
        if live:
            print(f"\r{heading}{done / total:4.0%}", end="", flush=True)

    start, records = time.perf_counter(), []
    try:
        notebook = course.read(path)
    except (ValueError, nbformat.ValidationError) as error:
        failure: str | None = f"not a valid notebook: {error}".splitlines()[0]
    else:
        with tempfile.TemporaryDirectory(prefix="loaderlab-", ignore_cleanup_errors=True) as name:
            folder = Path(name)
            failure = kernel.execute(notebook, folder, handover.give(folder, scan, quick), progress)
            records = handover.collect(folder)
        records = [{**record, "lesson_version": course.version(notebook)} for record in records]
        notebook.metadata[EXECUTED] = True
        files.replace(out / path.name, nbformat.writes(notebook) + "\n")
    seconds = round(time.perf_counter() - start, 1)
    outcome = f"FAILED: {failure}" if failure else f"{seconds:4.0f} s"
    print(f"\r{heading}{outcome}" if live else outcome, flush=True)
    entry = {"lesson": path.stem, "status": "failed" if failure else "ok", "seconds": seconds}
    return entry, records


def run(names: Sequence[str], images: Path | None, quick: bool, out: Path, label: str) -> int:
    lessons = course.lessons(names)
    try:
        scan = None if images is None else handover.scan_for_lessons(images.absolute(), quick)
    except ValueError as error:
        raise UsageError(str(error)) from error
    _check_out(out, images, lessons)
    out.mkdir(parents=True, exist_ok=True)
    if scan is not None:
        print(scan, end="\n\n")
    print("Preparing the sample data. Leave the machine idle while the lessons run.", flush=True)
    course.build_sample()
    document: dict[str, Any] = {
        "format": results.FORMAT,
        "loaderlab": machine.version("loaderlab"),
        "label": label,
        "date": datetime.now(UTC).isoformat(timespec="seconds"),
        "quick": quick,
        "machine": machine.describe(),
        "data": _describe_data(scan),
        "lessons": [],
        "comparisons": [],
    }
    if earlier := files.set_aside(out / "results.json"):
        print(f"The earlier results are kept as {earlier}.")
    for number, path in enumerate(lessons, 1):
        heading = f"[{number:2}/{len(lessons)}] {path.stem:<26}"
        entry, records = _run_lesson(path, out, scan, quick, heading)
        document["lessons"].append(entry)
        document["comparisons"] += records
        files.replace(out / "results.json", json.dumps(document, indent=1) + "\n")
    finished = results.parse(document)
    files.replace(out / "report.html", report.page([finished]))
    print(f"\nThe executed notebooks, results.json and report.html are in {out}.")
    if scan is not None:
        on_sample = [m.finding for m in finished.findings() if m.conditions.data == SAMPLE_EDITION]
        print("Each notebook says which of your files it used and left out.")
        if on_sample:
            print(f"Measured on the course's own data: {'; '.join(map(str, on_sample))}.")
    print(f"\n{scoreboard.text(finished)}", flush=True)
    if finished.failed:
        print(f"\nFailed: {', '.join(finished.failed)}.", file=sys.stderr)
    return 1 if finished.failed else 0
