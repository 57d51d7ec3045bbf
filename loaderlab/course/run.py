"""`loaderlab run`: execute lessons, keep what they measured, and show the scoreboard."""

import sys
import tempfile
import time
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import filelock
import nbformat

from .. import __version__
from ..display import units
from ..images.scan import Scan
from ..system import files
from ..system.errors import UsageError
from . import catalogue, kernel, lesson_io, machine, output, results, sample_sets, scoreboard
from .locations import SAMPLE_EDITION


def _describe_data(scan: Scan | None) -> dict[str, Any]:
    if scan is None:
        return {"images": "sample", "id": SAMPLE_EDITION}
    return {
        "images": "own",
        "id": scan.fingerprint(),
        "files": scan.total,
        "readable": len(scan.images),
        "unreadable": len(scan.unreadable),
    }


def _new_document(scan: Scan | None, quick: bool, label: str) -> dict[str, Any]:
    return {
        "format": results.FORMAT,
        "loaderlab": __version__,
        "label": label,
        "date": datetime.now(UTC).isoformat(timespec="seconds"),
        "quick": quick,
        "machine": machine.describe(),
        "machine_id": machine.identity(),
        "data": _describe_data(scan),
        "lessons": [],
        "comparisons": [],
    }


def _run_lesson(
    path: Path, lessons: Sequence[Path], out: Path, scan: Scan | None, quick: bool
) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """Returns the lesson's entry in results.json, and its comparisons."""
    heading = f"[{lessons.index(path) + 1:2}/{len(lessons)}] {path.stem:<26}"
    print(heading, end="", flush=True)
    rewind = f"\r{heading}" if sys.stdout.isatty() else ""

    def progress(share: float) -> None:
        if rewind:
            print(f"{rewind}{share:4.0%}", end="", flush=True)

    start, records, kept = time.perf_counter(), [], None
    try:
        notebook = catalogue.read(path)
    except (ValueError, nbformat.ValidationError) as error:
        failure: str | None = f"not a valid notebook: {error}".splitlines()[0]
    else:
        with tempfile.TemporaryDirectory(prefix="loaderlab-", ignore_cleanup_errors=True) as name:
            folder = Path(name)
            variables = lesson_io.give(folder, scan, quick)
            failure = kernel.execute(notebook, folder, variables, progress)
            version = {"lesson_version": catalogue.version(notebook)}
            records = [record | version for record in lesson_io.collect(folder)]
        kept = output.write_notebook(out / path.name, notebook, lessons)
    seconds = round(time.perf_counter() - start, 1)
    print(f"{rewind}FAILED: {failure}" if failure else f"{rewind}{seconds:4.0f} s", flush=True)
    if kept:
        print(f"        Your edited notebook is kept as {kept}.")
    entry = {"lesson": path.stem, "status": "failed" if failure else "ok", "seconds": seconds}
    return entry, records


def _run_all(
    lessons: Sequence[Path], out: Path, scan: Scan | None, document: dict[str, Any]
) -> Path | None:
    """Returns the new name of the folder's earlier results.json, if it had one."""
    try:
        for path in lessons:
            entry, records = _run_lesson(path, lessons, out, scan, document["quick"])
            if not document["lessons"]:  # only now, since a run that cannot start changes nothing
                earlier = files.set_aside(out / "results.json")
            document["lessons"].append(entry)
            document["comparisons"] += records
            output.write_results(out, document)
    except kernel.DidNotStart as error:
        print(flush=True)
        raise UsageError(f"{error}; `loaderlab check` says what to do") from error
    except KeyboardInterrupt as stop:
        print(flush=True)
        if document["lessons"]:
            output.write_results(out, document)
            kept = units.counted(len(document["lessons"]), "finished lesson")
            stop.add_note(f"{out} holds the results of {kept}")
        raise
    return earlier


def _summarise(finished: results.Run, out: Path, earlier: Path | None) -> None:
    print(f"\nThe executed notebooks, results.json and report.html are in {out}.")
    if earlier:
        print(f"The earlier results are kept as {earlier}, and report.html includes them.")
    if not finished.given_label:
        print(f"In a report, this machine has the id {finished.machine_id:.6}. --label names it.")
    if finished.own_images:
        print("Each notebook says which of your files it used and left out.")
        if on_sample := [str(m.finding) for m in finished.findings() if not m.own_images]:
            print(f"Measured on the course's own data: {'; '.join(on_sample)}.")
    print(f"\n{scoreboard.text(finished)}", flush=True)


def run(names: Sequence[str], images: Path | None, quick: bool, out: Path, label: str) -> int:
    """The command. Returns its exit status."""
    lessons = catalogue.lessons(names)
    output.check_folder(out, images, lessons)
    try:
        scan = None if images is None else lesson_io.scan_for_lessons(images.absolute(), quick)
        lock = filelock.FileLock(out / ".lock").acquire(timeout=0)
    except ValueError as error:
        raise UsageError(str(error)) from error
    except filelock.Timeout as error:
        raise UsageError(f"another run is using {out}; wait, or choose another --out") from error
    with lock:
        document = _new_document(scan, quick, label)
        if scan is not None:
            print(scan, end="\n\n")
        print("Preparing the sample data. Leave the machine idle from here on.", flush=True)
        sample_sets.build_all()
        earlier = _run_all(lessons, out, scan, document)
    finished = results.parse(document)
    _summarise(finished, out, earlier)
    if finished.failed:
        print(f"\nFailed: {', '.join(finished.failed)}.", file=sys.stderr)
        return 1
    return 0
