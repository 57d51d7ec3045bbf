"""The Dataset behind image_loader: from a file to a uint8 crop, by the shortest way."""

import os
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import cloudpickle
import numpy as np
import torch
from torch.utils.data import Dataset

from ..images.picture import Picture
from ..images.reader import UnreadableImage, opened
from ..seeding import seeded_globals
from . import geometry
from .cache import PixelCache, stamp


@dataclass(eq=False)
class Crops(Dataset):
    """Indexed by (epoch, index), so a sample's randomness does not depend on who loads it."""

    paths: np.ndarray  # of bytes: forked workers would slowly copy a list of strings
    train: bool
    size: int
    short_side: int
    seed: int
    cache: PixelCache | None
    transform: Callable[..., Any] | None

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, key: tuple[int, Sequence[int]]) -> tuple[torch.Tensor, torch.Tensor]:
        """A whole batch: uint8 NCHW, and the indices."""
        epoch, indices = key
        batch = torch.empty((len(indices), 3, self.size, self.size), dtype=torch.uint8)
        slots = batch.numpy()
        for slot, index in enumerate(indices):
            path = os.fsdecode(self.paths[index])
            if self.train:
                rng = random.Random(f"{self.seed} {epoch} {index}")
                crop = self._random_crop(path, rng)
                slots[slot] = torch.from_numpy(crop).flip(2).numpy() if rng.random() < 0.5 else crop
            else:
                slots[slot] = self._centre_crop(path)
        if self.transform is not None:
            seed = random.Random(f"{self.seed} {epoch} {indices}").getrandbits(32)
            batch = _transformed(batch, self.transform, seed)
        return batch, torch.tensor(indices)

    def _plan(self, header: Sequence[int], rng: random.Random | None) -> geometry.Plan:
        height, width, orientation, scalable = header
        shape = (width, height) if orientation >= 5 else (height, width)
        if rng is None:
            spans = geometry.centre_crop(*shape, self.size, self.short_side)
        else:
            spans = geometry.random_crop(*shape, self.size, rng)
        return geometry.plan(spans, shape, orientation, bool(scalable))

    def _from_file(self, path: str, rng: random.Random | None) -> np.ndarray:
        with opened(path) as picture:
            crop = self._plan(_header(picture), rng)
            pixels = picture.decode_part(crop.reduction, crop.rows.stop)
        return geometry.resample(pixels[crop.rows.start :], crop)

    def _centre_crop(self, path: str) -> np.ndarray:
        if self.cache is None:
            return self._from_file(path, None)
        key, version = f"{path} centre {self.size} {self.short_side}", _stamp(path)
        crop = self.cache.get(key, version)
        if crop is None:
            crop = self._from_file(path, None)
            self.cache.put(key, version, crop)
        return crop

    def _random_crop(self, path: str, rng: random.Random) -> np.ndarray:
        """The cache holds whole decoded images. The box is drawn afresh every time."""
        if self.cache is None:
            return self._from_file(path, rng)
        version = _stamp(path)
        header = self.cache.get(f"{path} header", version)
        if header is None:
            with opened(path) as picture:
                header = np.array([[_header(picture)]], "<u4").view(np.uint8)
            self.cache.put(f"{path} header", version, header)
        crop = self._plan(header.view("<u4").ravel().tolist(), rng)
        key, rows = f"{path} whole {crop.reduction}", slice(crop.rows.start, crop.rows.stop)
        band = self.cache.get(key, version, rows)
        if band is None:
            with opened(path) as picture:
                pixels = picture.decode_part(crop.reduction, rows.stop if self.cache.full else None)
            self.cache.put(key, version, pixels)
            band = pixels[rows]
        return geometry.resample(band, crop)

    def __getstate__(self) -> dict[str, Any]:
        # By value, so that a lambda or a function from a notebook reaches spawned workers.
        return {**vars(self), "transform": cloudpickle.dumps(self.transform)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, transform=cloudpickle.loads(state["transform"]))


def _header(picture: Picture) -> tuple[int, int, int, int]:
    return picture.height, picture.width, picture.orientation, picture.scalable


def _stamp(path: str) -> bytes:
    try:
        return stamp(path)
    except OSError as error:
        raise UnreadableImage(f"{path}: {error.strerror}") from error


def _transformed(batch: torch.Tensor, transform: Callable[..., Any], seed: int) -> torch.Tensor:
    with seeded_globals(seed):
        if hasattr(transform, "set_random_seed"):  # albumentations: its own generator, and HWC
            transform.set_random_seed(seed)
            images = batch.permute(0, 2, 3, 1).contiguous().numpy()
            crops = [transform(image=image)["image"] for image in images]
            crops = [c if torch.is_tensor(c) else np.moveaxis(c, 2, 0) for c in crops]
        else:
            crops = [transform(crop) for crop in batch]
    for crop in crops:
        dtype, shape = getattr(crop, "dtype", type(crop).__name__), getattr(crop, "shape", ())
        if dtype not in (torch.uint8, np.uint8) or len(shape) != 3 or len(crop) != 3:
            raise TypeError(
                f"transform must return uint8 of shape (3, height, width), not {dtype} of shape "
                f"{tuple(shape)}. The loader scales and normalises afterwards."
            )
    return torch.from_numpy(np.ascontiguousarray(np.stack(crops)))
