"""Code to take home. This folder imports nothing from the rest of `helpers`: copy it as it is."""

from typing import TYPE_CHECKING, Any

from ._reader import UnreadableImage, read_rgb

if TYPE_CHECKING:
    from ._loader import image_loader

__all__ = ["UnreadableImage", "image_loader", "read_rgb"]


def __getattr__(name: str) -> Any:
    if name == "image_loader":  # on demand, so that read_rgb does not need torch
        from ._loader import image_loader

        return image_loader
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
