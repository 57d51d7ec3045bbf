"""`loaderlab check`: is this machine ready for the course, and if not, what fixes it?"""

import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import psutil

from ..system.processes import run_python
from .locations import cache_folder
from .machine import LIBRARIES

MODULES = (*LIBRARIES, "matplotlib.pyplot", "safetensors", "jupyterlab")
IMPORT_ALL = """
import importlib, os, sys
os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"
for name in sys.argv[1:]:
    print("importing", name, flush=True)
    importlib.import_module(name)
print("all", len(sys.argv[1:]), "import")
"""
USE_OPENCV = """
print("decoding and resizing", flush=True)
import cv2, numpy
assert hasattr(cv2, "IMREAD_COLOR_RGB"), f"OpenCV {cv2.__version__} is older than 4.11"
_, data = cv2.imencode(".jpg", numpy.full((16, 16, 3), (255, 0, 0), numpy.uint8))
assert cv2.resize(cv2.imdecode(data, cv2.IMREAD_COLOR_RGB), (1, 1)).argmax() == 2, "wrong pixels"
print(cv2.__version__, "decodes and resizes")
"""
USE_WORKERS = """
import loaderlab, torch
class Squares:
    def __len__(self): return 4
    def __getitem__(self, index): return torch.full((1_000_000,), index * index)
loader = torch.utils.data.DataLoader(
    loaderlab.by_value(Squares()), num_workers=2, multiprocessing_context="spawn", timeout=90
)
assert [int(batch[0, 0]) for batch in loader] == [0, 1, 4, 9]
"""
GET_MODEL = """
from loaderlab.course.model import resnet18_weights
print("ResNet-18", flush=True)
if resnet18_weights() is None:
    raise SystemExit("it could not be downloaded from huggingface.co")
print("ResNet-18 is stored for use offline")
"""


def _in_new_process(code: str, *arguments: str) -> str:
    """A broken library can crash rather than raise, so the code prints each step before it."""
    child = run_python(code, *arguments)
    if child.failure:
        raise RuntimeError(f"{child.last_line}: {child.failure}")
    return child.last_line


def _in_kernel(code: str) -> str:
    from nbformat.v4 import new_code_cell, new_notebook

    from .kernel import execute

    notebook = new_notebook(cells=[new_code_cell(code)])
    if failure := execute(notebook, Path(tempfile.gettempdir()), {}):
        raise RuntimeError(failure)
    return "working"


def _room() -> str:
    memory = psutil.virtual_memory().available / 2**30
    disk = shutil.disk_usage(tempfile.gettempdir()).free / 2**30
    found = f"{memory:.0f} GB of memory and {disk:.0f} GB of temporary disk space are free"
    if memory < 4 or disk < 2:
        raise RuntimeError(found)
    return found


def _sample_data() -> str:
    from .sample_sets import build_all  # only now, since its libraries may be broken

    build_all()
    return f"complete, in {cache_folder()}"


class Check(NamedTuple):
    """`test` returns what it found, or raises an error."""

    name: str
    test: Callable[[], str]
    fix: str
    needed: bool = True


CHECKS = [
    Check(
        "libraries",
        lambda: _in_new_process(IMPORT_ALL, *MODULES),
        "Install into a new environment. In a clone, delete .venv and run `python start.py check`.",
    ),
    Check(
        "OpenCV",
        lambda: _in_new_process(USE_OPENCV),
        "`pip uninstall` every opencv package, then `pip install opencv-python-headless`.",
    ),
    Check(
        "kernel",
        lambda: _in_kernel("import loaderlab"),
        "`pip install --force-reinstall ipykernel`, and let Python use 127.0.0.1 in your firewall.",
    ),
    Check(
        "workers",
        lambda: _in_kernel(USE_WORKERS),
        "Allow Python to start processes. In Docker, add `--shm-size=2g`.",
    ),
    Check(
        "sample data",
        _sample_data,
        "Set LOADERLAB_CACHE to a writable folder with 300 MB free.",
    ),
    Check(
        "room",
        _room,
        "A lesson may use 4 GB of memory and 2 GB of disk. Close other programs, or free space.",
        needed=False,
    ),
    Check(
        "model",
        lambda: _in_new_process(GET_MODEL),
        "Run this again when online. Without it, lesson 07 skips one section.",
        needed=False,
    ),
]


def check() -> int:
    """The command. Returns its exit status."""
    ready = True
    for name, test, fix, needed in CHECKS:
        print(f"{name:<12}", end="", flush=True)
        try:
            print(f"ok       {test()}")
        except Exception as error:
            if needed:
                ready = False
            print(f"{'FAILED' if needed else 'warning':<9}{error}\n{'':<21}{fix}")
    print("\nReady." if ready else "\nNot ready: fix what failed and check again.")
    return 0 if ready else 1
