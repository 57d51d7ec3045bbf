"""What the lessons share. docs/helpers.md lists the public names; all others may change."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from . import recipes, sample
from ._by_value import by_value
from ._compare import Comparison, compare
from ._exercises import check
from ._lesson import Lesson
from ._memory import peak_memory
from ._sameness import different, exact, within
from ._scan import scan_images

if TYPE_CHECKING:
    from . import show
    from ._diagnosis import diagnose

__all__ = [
    "Comparison",
    "Lesson",
    "by_value",
    "check",
    "compare",
    "diagnose",
    "different",
    "exact",
    "peak_memory",
    "recipes",
    "sample",
    "scan_images",
    "show",
    "within",
]


def __getattr__(name: str) -> Any:
    # On demand: one needs torch and the other matplotlib, and every spawned worker imports this.
    if name == "diagnose":
        return import_module("._diagnosis", __name__).diagnose
    if name == "show":
        return import_module(".show", __name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
