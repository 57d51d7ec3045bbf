"""How the `labels` argument is read."""

import os
from typing import Any

from PIL import Image

MASK_SUFFIXES = (".png", ".tif", ".tiff", ".bmp", ".gif", ".jpg", ".jpeg", ".npy")


def check_labels(labels: Any, count: int) -> Any:
    """The labels, as something to index by position."""
    if not hasattr(labels, "__len__"):
        raise ValueError(f"labels must be a sequence, not {labels!r:.80}")
    if len(labels) != count:
        raise ValueError(f"there are {count} paths but {len(labels)} labels")
    return labels.to_numpy() if hasattr(labels, "iloc") else labels


def looks_like_a_mask(label: Any) -> bool:
    if isinstance(label, dict | tuple):
        return any(map(looks_like_a_mask, label.values() if isinstance(label, dict) else label))
    if isinstance(label, str | os.PathLike):
        return os.fspath(label).lower().endswith(MASK_SUFFIXES)
    return isinstance(label, Image.Image) or getattr(label, "ndim", 0) >= 2
