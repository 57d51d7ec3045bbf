"""The lessons, and which of their comparisons make the scoreboard."""

import hashlib
import tomllib
from collections.abc import Sequence
from pathlib import Path

import nbformat

from ..system.errors import UsageError
from .locations import DOCS, NOTEBOOKS, PHOTOGRAPHS

START_PAGE = "start_here.ipynb"
ENTRIES = tomllib.loads((NOTEBOOKS / "course.toml").read_text(encoding="utf-8"))
# By (lesson number, comparison id, version). Stored results may hold those that are now retired.
FINDINGS = {
    (lesson[:2], finding["id"], finding["version"]): finding
    for lesson, entry in ENTRIES.items()
    for finding in entry.get("findings", ())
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


def pages() -> list[Path]:
    """Every notebook that a copy of the course needs, for its links to work."""
    return [*NOTEBOOKS.glob(START_PAGE), *lessons()]


def copy() -> dict[str, bytes]:
    """The files of a copy that has the notebooks at its top, and `docs` beside them."""
    found = {path.name: path.read_bytes().replace(b"](../docs/", b"](docs/") for path in pages()}
    for path in (*DOCS.rglob("*"), PHOTOGRAPHS / "README.md"):  # the docs link to its credits
        name = path.relative_to(DOCS.parent).as_posix()
        if path.suffix in (".md", ".png") and path.name != "teaching.md":  # which has answers
            found[name] = path.read_bytes().replace(b"](../notebooks/", b"](../")
    return found


def read(path: Path) -> nbformat.NotebookNode:
    """Open a notebook."""
    return nbformat.read(path, as_version=4)


def version(notebook: nbformat.NotebookNode) -> str:
    """Changes with the code, and not with the prose or the outputs."""
    code = "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "code")
    return hashlib.sha256(code.encode()).hexdigest()[:8]
