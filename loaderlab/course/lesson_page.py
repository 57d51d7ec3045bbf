"""An executed lesson as a web page, which a report can link to. It loads nothing from outside."""

import html
import re
from collections.abc import Collection
from pathlib import Path

import nbformat
from nbconvert import HTMLExporter
from pygments.formatters import HtmlFormatter

from ..system import files
from . import marks

STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; max-width: 56em; margin: 2em auto; padding: 0 1em; }
pre { font-size: 13px; overflow-x: auto; padding: .5em; }
img { max-width: 100%; height: auto; }
td, th { padding: .2em .6em; text-align: left; }
.input_area { background: #f6f6f6; }
.prompt, .anchor-link { display: none; }
"""


def write(path: Path, notebook: nbformat.NotebookNode, executed: Collection[str]) -> None:
    """A file of that name that is not one of ours is left alone.

    Args:
        path: Where to write the page.
        notebook: The executed lesson.
        executed: The file names of the notebooks beside it, which have pages too.
    """
    if marks.is_someone_elses(path):
        return
    body, _ = HTMLExporter(template_name="basic").from_notebook_node(notebook)

    def to_its_page(link: re.Match[str]) -> str:
        return f'href="{link[1]}.html' if f"{link[1]}.ipynb" in executed else link[0]

    body = re.sub(r'href="(\w+)\.ipynb', to_its_page, body)
    head = (
        f'<meta charset="utf-8">{marks.SIGNATURE}<title>{html.escape(path.stem)}</title>'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<style>{HtmlFormatter().get_style_defs('.highlight')}{STYLE}</style>"
    )
    files.replace(path, f'<!DOCTYPE html>\n<html lang="en">{head}<body>{body}</body></html>\n')
