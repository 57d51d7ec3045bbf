"""From uint8 crops and their indices to what a model takes."""

import os
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch.utils.data import default_collate

from ..images.reader import UnreadableImage
from .dataset import Batch

MASK_SUFFIXES = (".png", ".tif", ".tiff", ".bmp", ".gif", ".jpg", ".jpeg", ".npy")


def looks_like_a_mask(label: Any) -> bool:
    if isinstance(label, dict | tuple):
        return any(map(looks_like_a_mask, label.values() if isinstance(label, dict) else label))
    if isinstance(label, str | os.PathLike):
        return os.fspath(label).lower().endswith(MASK_SUFFIXES)
    return isinstance(label, Image.Image) or len(getattr(label, "shape", ())) >= 2


class Collate:
    def __init__(self, labels: Any, mean: Sequence[float], std: Sequence[float]) -> None:
        self._labels = labels
        deviation = torch.tensor(std, dtype=torch.float32).view(-1, 1, 1)
        self._scale = 1 / (255 * deviation)
        self._shift = -torch.tensor(mean, dtype=torch.float32).view(-1, 1, 1) / deviation

    def __call__(self, batch: Batch, *, pinned: bool = False) -> tuple[torch.Tensor, Any]:
        if not batch.indices:
            raise UnreadableImage(
                f"{next(iter(batch.skipped.values()))}. Its whole batch is unreadable, and to skip "
                "it would put a trainer's processes out of step; filter with scan_images"
            )
        for cause in batch.skipped.values():  # left only where a trainer has rebuilt the loader
            warnings.warn(f"Skipped {cause}", stacklevel=2)
        if pinned:
            images = torch.empty(batch.crops.shape, dtype=torch.float32, pin_memory=True)
        else:  # NumPy asks for huge pages and torch does not, so this takes far fewer page faults
            images = torch.from_numpy(np.empty(batch.crops.shape, np.float32))
        for image, crop in zip(images, batch.crops, strict=True):  # while it is in the CPU's cache
            image.copy_(crop).mul_(self._scale).add_(self._shift)
        if self._labels is None:
            labels = torch.tensor(batch.indices)
        else:
            labels = default_collate([self._labels[index] for index in batch.indices])
        return images, labels.pin_memory() if pinned and torch.is_tensor(labels) else labels
