"""Tell from a frame that it runs a step of a Compose, or decodes an image."""

import functools
from types import FrameType, FunctionType
from typing import Any

from torch import nn

from .values import is_undecoded

CALLS = ("__call__", "forward")


def arguments(frame: FrameType) -> list[Any]:
    code, values = frame.f_code, frame.f_locals
    count = code.co_argcount + code.co_kwonlyargcount + (code.co_flags & 0b1100).bit_count()
    return [values[name] for name in code.co_varnames[:count] if name in values]


def is_decoding(frame: FrameType) -> bool:
    return frame.f_code.co_name == "load" and is_undecoded(frame.f_locals.get("self"))


def _parts(value: Any) -> list[Any]:
    if isinstance(value, nn.Sequential):
        return list(value) if type(value) is nn.Sequential else []
    parts = getattr(value, "transforms", None)
    return list(parts) if isinstance(parts, list | tuple | nn.ModuleList) else []


class Steps:
    """Learns the steps from each Compose that is called: anything with a list of `transforms`."""

    def __init__(self) -> None:
        self._known: dict[int, tuple[Any, str, str]] = {}  # holds the step, so that its id lasts

    def find(self, frame: FrameType) -> tuple[str, str] | None:
        """The name and position of the step that starts in this frame."""
        key = id(frame.f_code)
        if frame.f_code.co_name in CALLS:
            called = next(iter(arguments(frame)), None)
            key = id(called)
            for number, part in enumerate(parts := _parts(called), 1):
                step = part.func if isinstance(part, functools.partial) else part
                step = getattr(step, "__func__", step)
                name = getattr(step, "__name__", type(step).__name__)
                known = step.__code__ if isinstance(step, FunctionType) else step
                position = f"step {number} of {type(called).__name__}"
                self._known[id(known)] = known, name, position
            if parts:
                return None
        return self._known[key][1:] if key in self._known else None

    def __contains__(self, key: int) -> bool:
        return key in self._known
