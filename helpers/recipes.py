"""Other names for loaderlab's reader and loader."""

from typing import TYPE_CHECKING, Any

import loaderlab
from loaderlab import UnreadableImage, read_rgb

if TYPE_CHECKING:
    from loaderlab import image_loader

__all__ = ["UnreadableImage", "image_loader", "read_rgb"]


def __getattr__(name: str) -> Any:
    if name == "image_loader":  # on demand, so that read_rgb does not need torch
        return loaderlab.image_loader
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
