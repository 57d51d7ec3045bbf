"""Check the figures that a lesson's text quotes against its stored outputs.

A quoted figure is followed by a comment that holds some text of its line in the output:
`1.6 times<!--OpenCV-->`. A chart's lines are the parts of its description. The line is the nearest
one above or, for a figure in the notebook's first cell, below.
"""

import html
import math
import re
from collections.abc import Iterator

from nbformat import NotebookNode

SECONDS = {"ns": 1e-9, "µs": 1e-6, "ms": 1e-3, "s": 1.0}
FIGURE = r"(?<![\w.])(\d[\d,]*(?:\.\d+)?)(?: ?(times|x|ns|µs|ms|s)\b)?"
QUOTE = re.compile(FIGURE + r"(?: ?[A-Za-z%]+)?<!--(.+?)-->")
TOLERANCE = 1.2


def _lines(cell: NotebookNode) -> Iterator[str]:
    for output in cell.get("outputs", ()):
        note = re.sub("<.*?>", "", output.get("data", {}).get("text/html", ""))
        yield from output.get("text", html.unescape(note)).splitlines()
        for picture in output.get("metadata", {}).values():
            yield from picture["alt"].split("; ")


def agree(quoted: tuple[str, str], measured: tuple[str, str]) -> bool:
    """Each is a number and its unit. "4 times slower" agrees with 0.25x."""
    ours, theirs = (
        float(number.replace(",", "")) * SECONDS.get(unit, 1) for number, unit in (quoted, measured)
    )
    if (quoted[1] == "times") != (measured[1] == "x"):
        return False
    if quoted[1] in SECONDS and not measured[1]:  # a chart gives its unit once, on the axis
        ours /= SECONDS[quoted[1]]
    if not (ours and theirs):
        return ours == theirs
    if quoted[1] != "times":
        return abs(math.log(ours / theirs)) <= math.log(TOLERANCE)
    # Near 1, it is the gain that must agree: 1.04 and 1.2 lead to different conclusions.
    ours, theirs = abs(math.log(ours)), abs(math.log(theirs))
    return abs(ours - theirs) <= min(0.03 + 0.2 * theirs, math.log(TOLERANCE))


def stale(notebook: NotebookNode) -> list[str]:
    """A message for each quoted figure that the nearest such line does not support."""
    messages = []
    for number, cell in enumerate(notebook.cells):
        if cell.cell_type != "markdown":
            continue
        quotes = list(QUOTE.finditer(cell.source))
        # A comment that begins with a space marks a generated list.
        if len(quotes) != len(re.findall(r"<!--(?! )", cell.source)):
            messages.append(f"cell {number}: a comment does not follow a figure")
        if re.search(r"[Ii]n the stored run[^.]* \d", cell.source) and not quotes:
            messages.append(f"cell {number} quotes the stored run, but marks no figure")
        for quote in quotes:
            figure, unit, label = quote.groups("")
            cells = notebook.cells[number::-1] if number else notebook.cells
            near = ([line for line in _lines(other) if label in line] for other in cells)
            # Only the last such line: another table can have the same row with a similar figure.
            line = next(filter(None, near), [""])[-1]
            found = re.findall(FIGURE, line.replace(label, ""))
            if not any(agree((figure, unit), measured) for measured in found):
                shown = " ".join(line.split()) or "no such line"
                messages.append(f"cell {number} says {quote[0]}, but the output has: {shown}")
    return messages
