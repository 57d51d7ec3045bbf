"""`loaderlab lab`: JupyterLab on the course."""

import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from ..system import files
from ..system.errors import Terminated, UsageError
from . import catalogue
from .locations import INSTALLED, NOTEBOOKS

WORKING_COPY = Path("loaderlab-notebooks")


def lab(folder: Path | None, jupyter_options: Sequence[str]) -> int:
    """The command. Returns JupyterLab's exit status."""
    if folder is None and INSTALLED:  # an upgrade would undo edits to the package's own files
        folder = WORKING_COPY
        files.create(folder, catalogue.copy())
    folder = folder or NOTEBOOKS.parent  # which has the docs too
    if not folder.is_dir():
        raise UsageError(f"{folder}: no such folder")
    command = [sys.executable, "-m", "jupyterlab", str(folder.resolve()), *jupyter_options]
    for page in (catalogue.START_PAGE, f"notebooks/{catalogue.START_PAGE}"):
        if (folder / page).is_file() and not any("default_url" in word for word in command):
            command.append(f"--LabApp.default_url=/lab/tree/{page}")
    with subprocess.Popen(command) as server:
        while True:
            try:
                return server.wait()
            except Terminated:
                server.terminate()
            except KeyboardInterrupt:  # JupyterLab gets it too, and asks whether to stop
                continue
