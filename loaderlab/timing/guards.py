"""What a function can reach without being given it."""

import dis
import inspect
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from types import CodeType
from typing import Any

from .snapshots import reachable


def _global_names(code: CodeType) -> Iterator[str]:
    yield from (step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL")
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _global_names(constant)


def captured_by(arm: Any, seen: set[int], home: str | None = None) -> Iterator[Any]:
    """What an arm can reach without being given it, through functions of its own module."""
    held: list[Any] = [arm]
    if isinstance(arm, partial):
        held = [arm.func, *arm.args, *arm.keywords.values()]
    elif inspect.isfunction(arm):
        if (home := home or arm.__module__) != arm.__module__:
            return
        held = [arm.__globals__.get(name) for name in _global_names(arm.__code__)]
        held += [*(arm.__defaults__ or ()), *(arm.__kwdefaults__ or {}).values()]
        for cell in arm.__closure__ or ():
            with suppress(ValueError):  # not yet assigned
                held.append(cell.cell_contents)
    elif hasattr(arm, "__self__"):
        held = [arm.__self__]
    for value in (found for item in held for found in reachable(item, seen)):
        yield value
        if isinstance(value, partial) or inspect.isroutine(value):
            yield from captured_by(value, seen, home)
