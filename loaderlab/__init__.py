"""Measure, diagnose and speed up loading. The names below are public; all others may change."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .system.installing import advice_on_missing_packages

if TYPE_CHECKING:
    from .diagnosis.loop import diagnose
    from .images.reader import UnreadableImage, read_rgb
    from .images.scan import scan_images
    from .loader.image_loader import image_loader
    from .loader.packing import pack
    from .loader.shards import Shards
    from .system.pickling import by_value
    from .timing.compare import compare
    from .timing.comparison import Comparison
    from .timing.memory import peak_memory
    from .timing.sameness import different, exact, within

__version__ = "0.4.0"

# Each is imported on first use, so that nobody needs, or waits for, a library that they do not use.
_MODULES = {
    "Comparison": ".timing.comparison",
    "Shards": ".loader.shards",
    "UnreadableImage": ".images.reader",
    "by_value": ".system.pickling",
    "compare": ".timing.compare",
    "diagnose": ".diagnosis.loop",
    "different": ".timing.sameness",
    "exact": ".timing.sameness",
    "image_loader": ".loader.image_loader",
    "pack": ".loader.packing",
    "peak_memory": ".timing.memory",
    "read_rgb": ".images.reader",
    "scan_images": ".images.scan",
    "within": ".timing.sameness",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    with advice_on_missing_packages():
        globals()[name] = getattr(import_module(_MODULES[name], __name__), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
