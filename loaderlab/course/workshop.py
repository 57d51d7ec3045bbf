"""`loaderlab workshop`: the learner's copy, generated from the real notebooks."""

import re
from pathlib import Path

import nbformat
from nbformat import NotebookNode

from ..system import files
from . import catalogue, kernel
from .locations import INSTALLED, NOTEBOOKS

NO_OUTPUTS = (
    "**This copy has no outputs, so run each cell as you read.** The figures in its text are from "
    "the course's stored run, and yours will differ."
)


def split(notebook: NotebookNode, lesson: str) -> dict[str, str]:
    """Clear the notebook's outputs, and move each solution to a page of its own.

    Args:
        notebook: A lesson, which is changed in place.
        lesson: Its file name without the suffix, such as "02_decoding".

    Returns:
        Each page's Markdown by its path, in the order of the exercises.
    """
    kernel.clear_outputs(notebook)
    title, _, rest = notebook.cells[0].source.partition("\n")
    notebook.cells[0].source = f"{title}\n\n{NO_OUTPUTS}\n{rest}"
    cells = [cell for cell in notebook.cells if "solution" in cell.metadata.get("tags", ())]
    pages = {}
    for number, cell in enumerate(cells, 1):
        page = f"solutions/{lesson}-{number}.md"
        body = re.sub(r"</?details>|<summary>.*?</summary>", "", cell.source).strip()
        body = re.sub(r"\]\((?!https?:)", "](../", body)  # the page is one folder down
        pages[page] = f"{title}: solution to exercise {number}\n\n{body}\n"
        cell.source = f"[Open the solution to exercise {number}]({page})."
    return pages


def workshop(folder: Path) -> int:
    """The command. Returns its exit status."""
    files.refuse_inside(folder, NOTEBOOKS, "the course's notebooks")
    contents: dict[str, str | bytes] = dict(catalogue.copy())
    for path in catalogue.lessons():
        notebook = nbformat.reads(contents[path.name], as_version=4)
        contents |= split(notebook, path.stem)
        contents[path.name] = nbformat.writes(notebook)
    kept = files.create(folder, contents)
    print(f"Wrote {len(contents) - len(kept)} files to {folder}.")
    if kept:
        print(f"Left as they were, because they exist: {', '.join(kept)}.")
    command = "loaderlab" if INSTALLED else "python start.py"
    print(f'Open them with: {command} lab "{folder}"')
    return 0
