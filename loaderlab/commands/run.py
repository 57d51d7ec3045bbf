"""`loaderlab run`: execute lessons, keep what they measured, and show the scoreboard."""

import sys
import tempfile
import time
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import nbformat

from ..display import units
from ..images.scan import Scan
from ..system import machine
from ..system.locations import SAMPLE_EDITION
from . import UsageError, course, kernel, lesson_io, results, scoreboard
from .output import Output, check_folder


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
    path: Path, output: Output, scan: Scan | None, quick: bool, heading: str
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
            variables = lesson_io.give(folder, scan, quick)
            failure = kernel.execute(notebook, folder, variables, progress)
            records = lesson_io.collect(folder)
        records = [{**record, "lesson_version": course.version(notebook)} for record in records]
        output.write_notebook(path.name, notebook)
    seconds = round(time.perf_counter() - start, 1)
    outcome = f"FAILED: {failure}" if failure else f"{seconds:4.0f} s"
    print(f"\r{heading}{outcome}" if live else outcome, flush=True)
    entry = {"lesson": path.stem, "status": "failed" if failure else "ok", "seconds": seconds}
    return entry, records


def _new_document(scan: Scan | None, quick: bool, label: str) -> dict[str, Any]:
    return {
        "format": results.FORMAT,
        "loaderlab": machine.version("loaderlab"),
        "label": label,
        "date": datetime.now(UTC).isoformat(timespec="seconds"),
        "quick": quick,
        "machine": machine.describe(),
        "machine_id": machine.identity(),
        "data": _describe_data(scan),
        "lessons": [],
        "comparisons": [],
    }


def _run_all(
    lessons: Sequence[Path], output: Output, scan: Scan | None, document: dict[str, Any]
) -> None:
    try:
        for number, path in enumerate(lessons, 1):
            heading = f"[{number:2}/{len(lessons)}] {path.stem:<26}"
            entry, records = _run_lesson(path, output, scan, document["quick"], heading)
            document["lessons"].append(entry)
            document["comparisons"] += records
            output.write_results(document)
    except kernel.DidNotStart as error:
        print(flush=True)
        raise UsageError(f"{error}; `loaderlab check` says what to do") from error
    except KeyboardInterrupt as stop:
        print(flush=True)
        if document["lessons"]:
            output.write_results(document)
            kept = units.counted(len(document["lessons"]), "finished lesson")
            stop.add_note(f"{output.folder} holds the results of {kept}")
        raise


def _summarise(finished: results.Run, output: Output, own_images: bool) -> None:
    print(f"\nThe executed notebooks, results.json and report.html are in {output.folder}.")
    if output.earlier:
        print(f"The earlier results are kept as {output.earlier}.")
    if own_images:
        on_sample = [m.finding for m in finished.findings() if m.conditions.data == SAMPLE_EDITION]
        print("Each notebook says which of your files it used and left out.")
        if on_sample:
            print(f"Measured on the course's own data: {'; '.join(map(str, on_sample))}.")
    print(f"\n{scoreboard.text(finished)}", flush=True)
    if finished.failed:
        print(f"\nFailed: {', '.join(finished.failed)}.", file=sys.stderr)


def run(names: Sequence[str], images: Path | None, quick: bool, out: Path, label: str) -> int:
    lessons = course.lessons(names)
    check_folder(out, images, lessons)
    try:
        scan = None if images is None else lesson_io.scan_for_lessons(images.absolute(), quick)
    except ValueError as error:
        raise UsageError(str(error)) from error
    with Output.claimed(out) as output:
        if scan is not None:
            print(scan, end="\n\n")
        print("Preparing the sample data. Leave the machine idle from here on.", flush=True)
        course.build_sample()
        document = _new_document(scan, quick, label)
        _run_all(lessons, output, scan, document)
    finished = results.parse(document)
    _summarise(finished, output, scan is not None)
    return 1 if finished.failed else 0
