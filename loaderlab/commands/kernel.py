"""Run a notebook in a kernel of this same Python."""

import os
import subprocess
from collections.abc import Callable, Mapping
from pathlib import Path

from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError
from nbformat import NotebookNode


def clear_outputs(notebook: NotebookNode) -> None:
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.outputs, cell.execution_count = [], None


def execute(
    notebook: NotebookNode,
    folder: Path,
    environment: Mapping[str, str],
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> str | None:
    """Fill in the notebook's outputs. Returns the cause if it fails, else None."""
    clear_outputs(notebook)
    # With no folders to search, "python3" is this interpreter and not some other installed kernel.
    specs = KernelSpecManager(kernel_dirs=[])
    client = NotebookClient(
        notebook,
        km=AsyncKernelManager(kernel_name="python3", kernel_spec_manager=specs),
        timeout=1800,
        record_timing=False,
        coalesce_streams=True,
        on_cell_start=lambda cell_index, **_: progress(cell_index, len(notebook.cells)),
    )
    try:
        variables = {**os.environ, **environment}
        client.execute(cwd=str(folder), env=variables, stderr=subprocess.DEVNULL, cleanup_kc=True)
    except CellExecutionError as error:
        return f"{error.ename}: {error.evalue}".splitlines()[0]
    except (RuntimeError, TimeoutError) as error:  # the kernel died, hung or never started
        return f"{type(error).__name__}: {error}".splitlines()[0]
    return None
