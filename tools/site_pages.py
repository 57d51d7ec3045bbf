"""Adapt a copy of a lesson for the site."""

import base64
import html
import re
from pathlib import Path

import nbformat

SUFFIXES = {"image/png": "png", "image/jpeg": "jpg"}


def _link_pictures(notebook: nbformat.NotebookNode, name: str, folder: Path) -> None:
    """Left to itself, the site would use each file's name in place of its description."""
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    pictures = [(o, kind) for o in outputs for kind in SUFFIXES if kind in o.get("data", ())]
    folder.mkdir(parents=True, exist_ok=True)
    for number, (output, kind) in enumerate(pictures, 1):
        file, details = f"{name}-{number}.{SUFFIXES[kind]}", output.metadata.get(kind, {})
        (folder / file).write_bytes(base64.b64decode(output.data[kind]))
        attributes = "".join(
            f' {key}="{html.escape(str(value))}"' for key, value in details.items()
        )
        output.data = {"text/html": f'<img src="../{folder.name}/{file}"{attributes}>'}


def with_site_anchors(text: str) -> str:
    """Jupyter keeps a heading's capitals in its anchor, and the site does not."""
    return re.sub(r"(\]\(|\.ipynb)(#[\w.-]+\))", lambda link: link[1] + link[2].lower(), text)


def prepare(path: Path, pictures: Path) -> None:
    """Move the notebook's pictures to a folder, with their descriptions, and adapt its links."""
    notebook = nbformat.read(path, as_version=4)
    _link_pictures(notebook, path.stem, pictures)
    for cell in notebook.cells:
        if cell.cell_type == "markdown":
            cell.source = with_site_anchors(cell.source)
    nbformat.write(notebook, path)
