"""The folder that `loaderlab run` writes into."""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import filelock
import nbformat

from ..system.locations import NOTEBOOKS
from . import UsageError, files, report, results


def check_folder(out: Path, images: Path | None, lessons: Sequence[Path]) -> None:
    """Refuses a folder where work could be lost."""
    for folder, what in ((NOTEBOOKS, "the course's notebooks"), (images, "your images")):
        if folder is not None and out.resolve().is_relative_to(folder.resolve()):
            raise UsageError(f"{out} is inside the folder of {what}; choose another --out")
    for existing in (out / lesson.name for lesson in lessons):
        if existing.exists() and files.EXECUTED.encode() not in existing.read_bytes():
            raise UsageError(f"{existing} was not written by `run`; choose another --out")
    report.check_replaceable(out / "report.html")
    try:
        out.mkdir(parents=True, exist_ok=True)
        files.replace(probe := out / f".{os.getpid()}", "")  # tempfile can hang here on Windows
        probe.unlink()
    except OSError as error:
        cause = f"{out} cannot be written to ({error.strerror})"
        raise UsageError(f"{cause}; choose another --out") from error


class Output:
    """`earlier` is where the folder's last results.json went, once there is a new one."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.earlier: Path | None = None
        self._begun = False

    @classmethod
    @contextmanager
    def claimed(cls, out: Path) -> Iterator["Output"]:
        """Keeps other runs out of the folder."""
        try:
            held = filelock.FileLock(out / ".lock").acquire(timeout=0)
        except filelock.Timeout as error:
            raise UsageError(
                f"another run is using {out}; wait, or choose another --out"
            ) from error
        with held:
            yield cls(out)

    def write_notebook(self, name: str, notebook: nbformat.NotebookNode) -> None:
        notebook.metadata[files.EXECUTED] = True
        files.replace(self.folder / name, nbformat.writes(notebook) + "\n")

    def write_results(self, document: dict[str, Any]) -> None:
        if not self._begun:
            self.earlier, self._begun = files.set_aside(self.folder / "results.json"), True
        files.replace(self.folder / "results.json", json.dumps(document, indent=1) + "\n")
        files.replace(self.folder / "report.html", report.page([results.parse(document)]))
