"""Show a line of the user's code. Its text is only shown, and no result depends on it."""

import linecache
import sys
from contextlib import suppress
from pathlib import PurePath

from .probe.lines import Line, Where


def shown(place: Where) -> str:
    """A line's file, number and text. A name stays as it is."""
    if not isinstance(place, Line):
        return place
    text = linecache.getline(*place).strip()
    # This fails outside a notebook's cell, and in Colab's IPython 7, which keeps no number.
    with suppress(KeyError, AttributeError, TypeError):
        cell = sys.modules["IPython"].get_ipython().compile.format_code_name(place.file)[1]
        return f"cell {cell}, line {place.number}  {text}"
    return f"{PurePath(place.file).name}:{place.number}  {text}"
