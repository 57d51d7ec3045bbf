"""The lessons, and which of their comparisons make the scoreboard."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import nbformat

from ..system.locations import DOCS, NOTEBOOKS
from ..system.processes import run_python
from . import UsageError

START_PAGE = "start_here.ipynb"
# (lesson number, comparison id, arm): the finding's name.
FINDINGS = {
    ("01", "thread", "dtype guard"): "Skip a needless astype",
    ("02", "as-reported", "OpenCV"): "OpenCV loads faster than Pillow",
    ("03", "load", "OpenCV"): "Loading with OpenCV",
    ("03", "pipeline/centre-crop", "albumentations"): "OpenCV + albumentations pipeline",
    ("04", "a-as-written", "Pillow crop"): "Crop in Pillow, in a loader",
    ("04", "centre", "restart markers"): "A lazy crop by restart markers",
    ("05", "thread", "frombuffer + copy"): "A buffer, not nested arrays",
    ("06", "thread-size", "cached"): "Cache the preprocessing (projected)",
    ("07", "reader", "read_rgb"): "read_rgb against Pillow",
    ("08", "decoding", "two threads"): "Two threads at decoding",
    ("09", "by-hand", "+ decode less"): "A loader built by hand",
    ("09", "by-hand", "+ cache"): "The same loader, with a cache",
    ("09", "job", "+ cache"): "A small training job, with that loader",
    ("10", "shuffled", "one indexing"): "Index a batch, not a row",
    ("11", "start-up", "persistent"): "Persistent workers, tiny epoch",
    ("12", "sending", "array"): "Send an array, not a list",
    ("13", "thread", "MADV_RANDOM"): "No read-ahead for random rows (scaled down)",
    ("14", "traces", "(1000, 32, 32)"): "Chunks for one pixel's trace (scaled down)",
}
# No lesson measures these now, but stored results hold them.
RETIRED = {
    ("02", "as-written", "OpenCV + cvtColor"): "OpenCV loads faster than Pillow (with cvtColor)",
    ("10", "thread", "one indexing"): "Index a batch, not a row (shuffled beforehand)",
    ("02", "thread", "OpenCV + cvtColor"): "OpenCV decodes faster than Pillow",
    ("03", "centre-crop", "albumentations"): "OpenCV + albumentations pipeline (0.1)",
    ("04", "loader", "Pillow crop"): "Crop in Pillow, before the array",
    ("04", "lazy", "libvips"): "A really lazy crop, top left",
    ("06", "thread", "cached"): "Cache the preprocessing",
    ("08", "workers", "workers"): "Workers against none",
    ("09", "web-evaluation", "image_loader"): "image_loader, evaluation",
    ("09", "web-training", "image_loader"): "image_loader, training",
    ("09", "camera-evaluation", "image_loader"): "image_loader, 12 MP evaluation",
    ("09", "camera-training", "image_loader"): "image_loader, 12 MP training",
    ("09", "web-evaluation", "image_loader, cached"): "image_loader, cached evaluation",
    ("09", "web-training", "image_loader, cached"): "image_loader, cached training",
}


def lessons(names: Sequence[str] = ()) -> list[Path]:
    """The notebooks with these numbers or names, in course order. No names means all."""
    everything = sorted(NOTEBOOKS.glob("[0-9][0-9]_*.ipynb"))
    chosen = set()
    for name in names:
        wanted = Path(name).name.removesuffix(".ipynb").zfill(2)
        matches = {path for path in everything if wanted in (path.stem, path.stem[:2])}
        if not matches:
            known = ", ".join(path.stem for path in everything)
            raise UsageError(f"no lesson {name!r}; the lessons are {known}")
        chosen |= matches
    return sorted(chosen) or everything


def ask_helpers(expression: str) -> str:
    """Evaluate this in another process, with the course's `sample` module. Returns it as text."""
    child = run_python(f"from helpers import sample; print({expression})")
    if child.failure:
        raise UsageError(f"the sample data could not be prepared: {child.failure}")
    return child.last_line


def build_sample() -> None:
    ask_helpers("sample.build_all()")


def pages() -> list[Path]:
    """Every notebook that a copy of the course needs, for its links to work."""
    return [*NOTEBOOKS.glob(START_PAGE), *lessons()]


def copy() -> dict[str, bytes]:
    """The files of a copy that has the notebooks at its top, and `docs` beside them."""
    found = {path.name: path.read_bytes().replace(b"](../docs/", b"](docs/") for path in pages()}
    for path in DOCS.rglob("*"):
        name = path.relative_to(DOCS.parent).as_posix()
        if path.suffix in (".md", ".png") and path.name != "teaching.md":  # which has answers
            found[name] = path.read_bytes().replace(b"](../notebooks/", b"](../")
    return found


def read(path: Path) -> nbformat.NotebookNode:
    return nbformat.read(path, as_version=4)


def version(notebook: nbformat.NotebookNode) -> str:
    """Changes with the code, and not with the prose or the outputs."""
    code = "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "code")
    return hashlib.sha256(code.encode()).hexdigest()[:8]
