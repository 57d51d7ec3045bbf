"""Run a notebook in a kernel of this same Python, and never leave the kernel behind."""

import logging
import os
import sys
import tempfile
import warnings
from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path

import psutil
from jupyter_client.kernelspec import KernelSpec, KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError, DeadKernelError
from nbformat import NotebookNode

from ..system.processes import last_line

_SILENT = logging.Logger("nbclient", logging.CRITICAL)  # what it logs, it also raises


class DidNotStart(RuntimeError):
    """The kernel did not start, so no notebook can run."""


class _ThisPython(KernelSpecManager):
    """Not some other installed kernel. Importing ipykernel to ask it would print warnings."""

    def get_kernel_spec(self, kernel_name: str) -> KernelSpec:
        command = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
        return KernelSpec(argv=command, language="python")


def clear_outputs(notebook: NotebookNode) -> None:
    """Make the notebook look as if it had never run."""
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.outputs, cell.execution_count = [], None


def _kill(manager: AsyncKernelManager) -> None:
    """The kernel and its workers."""
    if pid := getattr(manager.provisioner, "pid", None):
        with suppress(psutil.Error):
            kernel = psutil.Process(pid)
            for process in (kernel, *kernel.children(recursive=True)):
                with suppress(psutil.Error):
                    process.kill()


def _finish(job: Future[NotebookNode], manager: AsyncKernelManager) -> None:
    try:
        while not job.done():
            wait([job], 0.2)  # on Windows, Ctrl-C cannot break into a wait
    finally:
        while not job.done():  # interrupted, perhaps before the kernel had started
            with suppress(KeyboardInterrupt):
                _kill(manager)
                wait([job], 0.2)
    job.result()


def execute(
    notebook: NotebookNode,
    folder: Path,
    environment: Mapping[str, str],
    progress: Callable[[float], None] = lambda share: None,
) -> str | None:
    """Fill in the notebook's outputs. Returns the cause if a cell fails, else None.

    Args:
        notebook: It is changed in place.
        folder: The kernel's current folder.
        environment: Variables to add to this process's own.
        progress: Called before each cell, with the share of the cells that are done.
    """
    clear_outputs(notebook)
    manager = AsyncKernelManager(kernel_spec_manager=_ThisPython(), log=_SILENT)
    started = []
    client = NotebookClient(
        notebook,
        km=manager,
        log=_SILENT,
        timeout=1800,
        record_timing=False,
        coalesce_streams=True,
        on_notebook_start=lambda **_: started.append(True),
        on_cell_start=lambda cell_index, **_: progress(cell_index / len(notebook.cells)),
    )
    warnings.filterwarnings("ignore", "Proactor event loop")  # pyzmq on Windows; it copes
    # In a thread, because on the main one nbclient takes over the signals and then carries on.
    with tempfile.TemporaryFile() as errors, ThreadPoolExecutor(1) as thread:
        options = {"cwd": str(folder), "env": {**os.environ, **environment}, "stderr": errors}
        try:
            _finish(thread.submit(client.execute, cleanup_kc=True, **options), manager)
        except CellExecutionError as error:
            return f"{error.ename}: {error.evalue}".splitlines()[0]
        except (RuntimeError, OSError) as error:
            if not started:
                errors.seek(0)
                cause = last_line(errors.read()) or error
                raise DidNotStart(f"the Jupyter kernel did not start ({cause})") from error
            if isinstance(error, DeadKernelError):
                return "the kernel died, as it does when memory runs out"
            return f"{type(error).__name__}: {error}".splitlines()[0]
        finally:
            client.km = manager  # after a failed start, nbclient tidies up again at exit
    return None
