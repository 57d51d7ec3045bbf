"""`loaderlab workshop`: the learner's copy, generated from the real notebooks."""

import re
from pathlib import Path
from typing import Any

import nbformat
from nbformat import NotebookNode

from ..system.locations import INSTALLED, NOTEBOOKS
from . import UsageError, course, files, kernel


def split(notebook: NotebookNode, solutions_file: str) -> str:
    """Clear the notebook's outputs and move its solutions out. Returns them, as Markdown."""
    kernel.clear_outputs(notebook)
    title = notebook.cells[0].source.splitlines()[0]
    solutions = [f"{title}: solutions"]
    for cell in notebook.cells:
        if "solution" in cell.metadata.get("tags", ()):
            body = cell.source.partition("</summary>")[2].rpartition("</details>")[0].strip()
            body = re.sub(r"\]\((?!https:)", "](../", body)  # the file is one folder down
            solutions.append(f"## Exercise {len(solutions)}\n\n{body}")
            cell.source = f"The solution is in [{solutions_file}]({solutions_file})."
    return "\n\n".join(solutions) + "\n"


def workshop(folder: Path) -> int:
    if folder.resolve().is_relative_to(NOTEBOOKS):
        raise UsageError(f"{folder} is inside the course's own notebooks; choose another folder")
    texts: dict[str, Any] = course.copy()
    for path in course.lessons():
        notebook = nbformat.reads(texts[path.name].decode(), as_version=4)
        solutions_file = f"solutions/{path.stem}.md"
        texts[solutions_file] = split(notebook, solutions_file)
        texts[path.name] = nbformat.writes(notebook)
    kept = [name for name, text in texts.items() if not files.create(folder / name, text)]
    print(f"Wrote {len(texts) - len(kept)} files to {folder}.")
    if kept:
        print(f"Left as they were, because they exist: {', '.join(kept)}.")
    command = "loaderlab" if INSTALLED else "python start.py"
    print(f'Open them with: {command} lab "{folder}"')
    return 0
