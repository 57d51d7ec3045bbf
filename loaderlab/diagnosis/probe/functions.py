"""Name the library function that is running, as "module:qualified name"."""

import dis
import functools
import inspect
import re
import sys
from collections.abc import Iterator
from types import CodeType, FrameType
from typing import Any

import numpy as np

from .lines import instructions

NOT_LIBRARIES = sys.stdlib_module_names | {"__main__"}


def library_of(name: str) -> str:
    """The top-level package: "PIL" for "PIL.Image:open"."""
    return re.split("[:.]", name)[0]


def short_name(name: str) -> str:
    """For a report: "PIL.Image.resize" for "PIL.Image:Image.resize"."""
    # Leave out the module, a private class, and any nested function.
    function = re.sub(r"^[^:]*:?(_[A-Z]\w*\.)?|\.<.*", "", name)
    return f"{library_of(name).strip('_')}.{function}".strip(".").removeprefix("builtins.")


def name_of(value: Any) -> str:
    """The name of a compiled function or a class."""
    module = getattr(value, "__module__", None)
    if module is None:
        owner = getattr(value, "__self__", None)
        # OpenCV's functions do not say where they are from.
        in_opencv = getattr(sys.modules.get("cv2"), value.__name__, None) is value
        module = "cv2" if in_opencv else type(owner).__module__
    return f"{module}:{value.__qualname__}"


def running_function(frame: FrameType) -> str:
    """The name of the Python function that this frame runs."""
    code, module = frame.f_code, frame.f_globals.get("__name__")
    if sys.version_info >= (3, 11):
        return f"{module}:{code.co_qualname}"
    # Before that, the code does not know its class.
    owner = frame.f_locals.get("self") if code.co_varnames[:1] == ("self",) else None
    for cls in type(owner).__mro__:
        if cls.__module__ == module and code.co_name in vars(cls):
            return f"{module}:{cls.__qualname__}.{code.co_name}"
    return f"{module}:{code.co_name}"


@functools.lru_cache(1024)
def _instructions(code: CodeType, line: int) -> list[dis.Instruction]:
    return [instruction for number, instruction in instructions(code) if number == line]


def _values_on_line(frame: FrameType) -> Iterator[Any]:
    variables, value = {**frame.f_globals, **frame.f_locals}, None
    for instruction in _instructions(frame.f_code, frame.f_lineno):
        operation, argument = instruction.opname, instruction.argval
        if operation in ("LOAD_ATTR", "LOAD_METHOD"):
            value = inspect.getattr_static(value, argument, None)
            yield value
        elif "LOAD_" in operation:
            # From Python 3.13, one instruction can load two variables.
            for name in argument if type(argument) is tuple else [argument]:
                value = variables.get(name)
                yield value


def compiled_objects(frame: FrameType) -> Iterator[str]:
    """Name the compiled objects that the frame's current line uses.

    Python tells a profiler nothing about operators, or about functions written in Cython. Time that
    no reported call explains is put down to these objects.
    """
    for value in _values_on_line(frame):
        if inspect.ismodule(value):
            name = f"{value.__name__}:"
        elif (
            "cython_function" in type(value.__func__ if inspect.ismethod(value) else value).__name__
        ):
            name = name_of(value)
        else:
            cls = value if isinstance(value, type) else type(value)
            if inspect.isfunction(inspect.getattr_static(cls, "__init__")) or issubclass(
                cls, np.generic
            ):
                continue
            name = name_of(cls)
        if library_of(name) not in NOT_LIBRARIES:
            yield name
