"""`loaderlab lab`: JupyterLab on the course."""

import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from ..system.locations import INSTALLED, NOTEBOOKS
from . import Terminated, UsageError, course, files

WORKING_COPY = Path("loaderlab-notebooks")


def lab(folder: Path | None, jupyter_options: Sequence[str]) -> int:
    if folder is None:
        folder = WORKING_COPY if INSTALLED else NOTEBOOKS.parent  # which has the docs too
        if INSTALLED:  # edits to the package's own files would be lost at the next upgrade
            for name, content in course.copy().items():
                files.create(folder / name, content)
    if not folder.is_dir():
        raise UsageError(f"{folder}: no such folder")
    command = [sys.executable, "-m", "jupyterlab", str(folder.resolve()), *jupyter_options]
    pages = [
        n for n in (course.START_PAGE, f"notebooks/{course.START_PAGE}") if (folder / n).is_file()
    ]
    if pages and "default_url" not in " ".join(jupyter_options):
        command.append(f"--LabApp.default_url=/lab/tree/{pages[0]}")
    with subprocess.Popen(command) as server:
        while True:
            try:
                return server.wait()
            except Terminated:
                server.terminate()
            except KeyboardInterrupt:  # JupyterLab gets it too, and asks whether to stop
                continue
