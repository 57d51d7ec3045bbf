"""Recognise the same value when it turns up again."""

import hashlib
import os
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import torch
from PIL import Image


def fingerprint(value: Any, depth: int = 3) -> Hashable:
    """Equal for equal values. Anything that cannot be looked into is equal to nothing."""
    if isinstance(value, torch.Tensor) and value.layout == torch.strided and not value.is_meta:
        value = value.detach().cpu()
        value = (value.float() if value.dtype == torch.bfloat16 else value).numpy()
    if isinstance(value, Image.Image) and not getattr(value, "tile", None):  # already decoded
        value = np.asarray(value)
    if isinstance(value, np.ndarray) and not isinstance(value, np.memmap) and value.dtype != object:
        thinned = value.flat[:: value.size // 1_000_000 * 2 + 1]
        return value.shape, hashlib.sha1(thinned.tobytes(), usedforsecurity=False).digest()
    if value is None or isinstance(value, str | bytes | int | float | np.generic | os.PathLike):
        return hash(value) if isinstance(value, bytes) else repr(value)
    if depth and isinstance(value, Mapping):
        value = list(value.values())
    if depth and isinstance(value, list | tuple):
        return len(value), *(
            fingerprint(item, depth - 1) for item in value[:: len(value) // 32 + 1]
        )
    if hasattr(value, "query") and isinstance(getattr(value, "data", None), np.ndarray):
        return fingerprint(value.data)  # a search tree
    return object()


def count_values(value: Any) -> int:
    """How many numbers are in an array, an image, or a nest of them."""
    if isinstance(value, Image.Image):
        return value.width * value.height * len(value.getbands())
    if isinstance(value, np.ndarray | torch.Tensor):
        return int(np.prod(value.shape))
    if isinstance(value, Mapping):
        value = list(value.values())
    return sum(map(count_values, value)) if isinstance(value, list | tuple) else 1
