"""Tell the user's own code from libraries, and name a line of it."""

import dis
import functools
import os
import sys
import sysconfig
from collections.abc import Iterator
from pathlib import PurePath
from types import CodeType, FrameType, FunctionType
from typing import NamedTuple, TypeGuard

LIBRARY_FOLDERS = sysconfig.get_path("stdlib"), os.path.dirname(__file__)
PROMPTS = "<stdin", "<python-input", "<ipython-input"


class Line(NamedTuple):
    """A line of the user's code."""

    file: str
    number: int


Where = Line | str  # a line or, where there is none, the name of a function or an attribute


@functools.cache
def is_own_file(file: str) -> bool:
    """Whether this is the user's code: not Python's, an installed package's or loaderlab's."""
    if file.startswith("<"):
        return file.startswith(PROMPTS)
    path = PurePath(file)
    libraries = *LIBRARY_FOLDERS, *getattr(sys.modules.get("loaderlab"), "__path__", ())
    installed = {"site-packages", "dist-packages"} & set(path.parts)
    is_launcher = path.parent == PurePath(sysconfig.get_path("scripts"))  # such as torchrun
    return not (installed or is_launcher) and not any(map(path.is_relative_to, libraries))


def is_own_function(value: object) -> TypeGuard[FunctionType]:
    return type(value) is FunctionType and is_own_file(value.__code__.co_filename)


def own_lines(frame: FrameType | None) -> Iterator[Line]:
    """The user's lines that are running, from this frame outwards."""
    while frame:
        if is_own_file(frame.f_code.co_filename):
            yield Line(frame.f_code.co_filename, frame.f_lineno)
        frame = frame.f_back


def instructions(code: CodeType) -> Iterator[tuple[int, dis.Instruction]]:
    """Each instruction of a function, with the number of its line."""
    starts, number = dict(dis.findlinestarts(code)), 0
    for instruction in dis.get_instructions(code):
        number = starts.get(instruction.offset) or number
        yield number, instruction


@functools.lru_cache(1024)
def assignments(cls: type) -> dict[str, Line]:
    """For each attribute that the user's methods of this class set, a line that sets it.

    Where several methods do, the first one is taken, which is usually __init__.
    """
    return {
        instruction.argval: Line(method.__code__.co_filename, number)
        for base in cls.__mro__
        for method in filter(is_own_function, [*vars(base).values()][::-1])
        for number, instruction in instructions(method.__code__)
        if instruction.opname == "STORE_ATTR"
    }
