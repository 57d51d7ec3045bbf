"""What the lessons share. docs/helpers.md lists the public names; all others may change."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

import loaderlab
from loaderlab import by_value, compare, different, peak_memory, within

from . import counters, sample
from .exercises import check, expect
from .lesson import Lesson

if TYPE_CHECKING:
    from loaderlab import diagnose

    from . import show

__all__ = [
    "Lesson",
    "by_value",
    "check",
    "compare",
    "counters",
    "diagnose",
    "different",
    "expect",
    "peak_memory",
    "sample",
    "show",
    "within",
]


def __getattr__(name: str) -> Any:
    # On demand: one needs torch and the other matplotlib, and a spawned worker may import this.
    if name == "diagnose":
        return loaderlab.diagnose
    if name == "show":
        return import_module(".show", __name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
