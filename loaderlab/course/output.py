"""The folder that `loaderlab run` writes into."""

import hashlib
import json
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import nbformat

from ..system import files
from ..system.errors import UsageError
from . import catalogue, lesson_page, marks, report, result_files
from .locations import NOTEBOOKS


def check_folder(out: Path, images: Path | None, lessons: Sequence[Path]) -> None:
    """Refuse a folder where work could be lost."""
    files.refuse_inside(out, NOTEBOOKS, "the course's notebooks")
    files.refuse_inside(out, images, "your images")
    for existing in (out / lesson.name for lesson in lessons):
        if existing.exists() and marks.EXECUTED.encode() not in existing.read_bytes():
            raise UsageError(f"{existing} was not written by `run`; choose another --out")
    report.check_replaceable(out / "report.html")
    try:
        files.replace(probe := out / f".{os.getpid()}", "")  # tempfile can hang here on Windows
        probe.unlink()
    except OSError as error:
        raise UsageError(
            f"{out} cannot be written to ({error.strerror}); choose another --out"
        ) from error


def _checksum(notebook: nbformat.NotebookNode) -> str:
    """Of the code and the text. Running the cells again does not change it."""
    return hashlib.sha256(ascii([cell.source for cell in notebook.cells]).encode()).hexdigest()


def _is_as_written(path: Path) -> bool:
    with suppress(ValueError, OSError, nbformat.ValidationError):
        notebook = catalogue.read(path)
        return notebook.metadata.get(marks.EXECUTED) == _checksum(notebook)
    return False


def write_notebook(
    path: Path, notebook: nbformat.NotebookNode, lessons: Sequence[Path]
) -> Path | None:
    """Write an executed lesson, its web page, and a copy of the course for its links.

    A link to a lesson leads to the executed one, if it is there already or is among `lessons`.
    If the reader has edited the notebook that is there, it is kept, and its new name is returned.
    """
    files.create(path.parent / marks.COURSE_COPY, catalogue.copy())
    executed = {lesson.name for lesson in (*lessons, *path.parent.iterdir())}

    def relink(link: re.Match[str]) -> str:
        return link[0] if link[1] in executed else f"]({marks.COURSE_COPY}/{link[1]}"

    for cell in notebook.cells:
        if cell.cell_type == "markdown":
            cell.source = re.sub(r"\]\((?:\.\./)?(docs/|\w+\.ipynb)", relink, cell.source)
    notebook.metadata[marks.EXECUTED] = _checksum(notebook)
    kept = None if _is_as_written(path) else files.set_aside(path)
    files.replace(path, nbformat.writes(notebook) + "\n")
    lesson_page.write(path.with_suffix(".html"), notebook, executed)
    return kept


def write_results(out: Path, document: dict[str, Any]) -> None:
    """Write results.json, and a report of it together with the folder's earlier results."""
    files.replace(out / "results.json", json.dumps(document, indent=1) + "\n")
    earlier = sorted(out.glob("results-[0-9]*.json"))
    report.write(result_files.read([out / "results.json", *earlier]), out / "report.html")
