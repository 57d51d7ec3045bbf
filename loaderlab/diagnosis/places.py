"""Whose code is this, and how is a line of it named?"""

import dis
import functools
import linecache
import sys
import sysconfig
from collections.abc import Collection, Iterable
from pathlib import PurePath
from types import CodeType
from typing import Any

LIBRARY_FOLDERS = (PurePath(sysconfig.get_path("stdlib")), PurePath(__file__).parents[1])
PROMPTS = ("<stdin", "<python-input", "<ipython-input")
LONGEST_TEXT = 110


@functools.cache
def is_own_file(file: str) -> bool:
    if file.startswith("<"):
        return file.startswith(PROMPTS)
    path = PurePath(file)
    installed = {"site-packages", "dist-packages"} & set(path.parts)
    return not installed and not any(map(path.is_relative_to, LIBRARY_FOLDERS))


def is_own_code(code: CodeType, namespace: dict[str, Any]) -> bool:
    """The reader's own: neither Python's, nor an installed package's, nor loaderlab's."""
    given_to_python = code.co_filename == "<string>" and namespace.get("__name__") == "__main__"
    return given_to_python or is_own_file(code.co_filename)


def is_own_class(kind: type) -> bool:
    file = getattr(sys.modules.get(kind.__module__), "__file__", None)
    if file:
        return is_own_file(file)
    if kind.__module__ == "builtins":
        return False
    methods = (m for m in vars(kind).values() if hasattr(m, "__globals__"))
    return kind.__module__ == "__main__" or any(is_own_code(m.__code__, {}) for m in methods)


def where(file: str, line: int) -> str:
    shell = "IPython" in sys.modules and sys.modules["IPython"].get_ipython()
    if shell and hasattr(shell.compile, "format_code_name"):
        if cell := shell.compile.format_code_name(file):
            return f"cell {cell[1]}, line {line}"
    elif file in getattr(linecache, "_ipython_cache", ()):  # Colab's IPython 7 keeps no number
        return f"a cell, line {line}"
    return f"{PurePath(file).name}:{line}"


def text(file: str, line: int) -> str:
    """The line's source, with what follows it while a bracket is open."""
    source = linecache.getline(file, line).strip()
    for following in range(line + 1, line + 6):
        if sum(map(source.count, "([{")) <= sum(map(source.count, ")]}")) or "#" in source:
            break
        source += " " * source.endswith(",") + linecache.getline(file, following).strip()
    return source


def shorten(source: str, length: int = LONGEST_TEXT) -> str:
    return source if len(source) <= length else source[: length - 1] + "…"


def first_line(functions: Iterable[Any], operations: Collection[str], name: str = "") -> str | None:
    """The first line of the reader's functions that does one of these operations, to this name."""
    for function in functions:
        code = getattr(function, "__code__", None)
        if code and is_own_code(code, function.__globals__):
            for step in dis.get_instructions(code):
                line = step.positions and step.positions.lineno
                if line and step.opname in operations and (not name or step.argval == name):
                    file = code.co_filename
                    return f"{where(file, line)}  {shorten(text(file, line))}"
    return None
