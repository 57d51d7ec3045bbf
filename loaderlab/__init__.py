"""Measure, diagnose and speed up loading. The names below are public; all others may change."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .images.reader import UnreadableImage, read_rgb
from .images.scan import scan_images
from .loader.packing import pack
from .loader.shards import Shards
from .system.pickling import by_value
from .timing.compare import compare
from .timing.comparison import Comparison
from .timing.memory import peak_memory
from .timing.sameness import different, exact, within

if TYPE_CHECKING:
    from .diagnosis import diagnose
    from .loader.image_loader import image_loader

__all__ = [
    "Comparison",
    "Shards",
    "UnreadableImage",
    "by_value",
    "compare",
    "diagnose",
    "different",
    "exact",
    "image_loader",
    "pack",
    "peak_memory",
    "read_rgb",
    "scan_images",
    "within",
]
_NEED_TORCH = {"diagnose": ".diagnosis", "image_loader": ".loader.image_loader"}


def __getattr__(name: str) -> Any:
    if name in _NEED_TORCH:
        return getattr(import_module(_NEED_TORCH[name], __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
