"""Adapt a copy of a lesson for the site: alt text, keywords, and no spoilers in search."""

import base64
import html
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


def prepare(path: Path, pictures: Path) -> None:
    notebook = nbformat.read(path, as_version=4)
    _link_pictures(notebook, path.stem, pictures)
    for cell in notebook.cells:
        if {"hint", "solution"} & set(cell.metadata.get("tags", ())):
            cell.source = f"``````{{container}} no-search\n{cell.source}\n``````"
    # Search puts a main entry of the index, which "!" marks, ahead of any mention.
    entries = [f"```{{index}} ! {word}\n```" for word in notebook.metadata.pop("keywords", ())]
    notebook.cells[0].source = "\n\n".join([*entries, notebook.cells[0].source])
    nbformat.write(notebook, path)
