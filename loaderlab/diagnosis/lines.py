"""Tell the user's own code from libraries, and show a line of it."""

import dis
import functools
import linecache
import sys
import sysconfig
from contextlib import suppress
from pathlib import PurePath
from types import FunctionType
from typing import Any, NamedTuple

LIBRARY_FOLDERS: Any = sysconfig.get_path("stdlib"), PurePath(__file__).parents[1]
PROMPTS = "<stdin", "<python-input", "<ipython-input"


class Line(NamedTuple):
    """A line of the user's code. Its text is only shown, and no result depends on it."""

    file: str
    number: int

    def __str__(self) -> str:
        text = linecache.getline(*self).strip()
        # This fails outside a notebook's cell, and in Colab's IPython 7, which keeps no number.
        with suppress(KeyError, AttributeError, TypeError):
            cell = sys.modules["IPython"].get_ipython().compile.format_code_name(self.file)[1]
            return f"cell {cell}, line {self.number}  {text}"
        return f"{PurePath(self.file).name}:{self.number}  {text}"


@functools.cache
def is_own_file(file: str) -> bool:
    """Whether this is the user's code: not Python's, an installed package's or loaderlab's."""
    if file.startswith("<"):
        return file.startswith(PROMPTS)
    path = PurePath(file)
    installed = {"site-packages", "dist-packages"} & set(path.parts)
    return not installed and not any(map(path.is_relative_to, LIBRARY_FOLDERS))


def is_own_function(value: Any) -> bool:
    return type(value) is FunctionType and is_own_file(value.__code__.co_filename)


@functools.lru_cache(1024)
def assignments(cls: Any) -> dict[str, Line]:
    """For each attribute that the user's methods of this class set, a line that sets it.

    Where several methods do, the first one is taken, which is usually __init__.
    """
    return {
        instruction.argval: Line(method.__code__.co_filename, instruction.positions.lineno)  # type: ignore
        for base in cls.__mro__
        for method in filter(is_own_function, reversed(vars(base).values()))
        for instruction in dis.get_instructions(method)
        if instruction.opname == "STORE_ATTR"
    }
