"""The Dataset behind image_loader: from a file to a uint8 crop, by the shortest way."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any, NamedTuple

import cv2
import numpy as np
import torch
from torch.utils.data import Dataset

from ..images.picture import Part, Picture
from ..images.reader import UnreadableImage
from ..system.threads import map_ahead
from . import geometry
from .augment import Augment
from .cache import PixelCache
from .sources import Images, Item


class Key(int):
    """An index that carries its epoch, so that a crop does not depend on who loads it."""

    epoch: int
    repeat: str

    def __new__(cls, index: int, epoch: int = 0, repeat: str = "") -> "Key":
        key = super().__new__(cls, index)
        key.epoch, key.repeat = epoch, repeat
        return key


class Batch(NamedTuple):
    crops: torch.Tensor  # uint8 NCHW
    indices: list[int]
    skipped: dict[int, str]
    seed: int  # for the transform


@dataclass(eq=False)
class Crops(Dataset):
    images: Images
    train: bool
    cropping: geometry.Cropping
    seed: int
    cache: PixelCache | None
    augment: Augment | None
    skip_unreadable: bool
    threads: int
    epoch: int = 0  # the next pass's

    def __len__(self) -> int:
        return len(self.images)

    def set_epoch(self, epoch: int) -> None:
        self.epoch = epoch

    def __getitem__(self, index: int) -> tuple[torch.Tensor, int]:
        """One uint8 crop, and its index."""
        batch = self.__getitems__([range(len(self))[index] if type(index) is int else index])
        if batch.skipped:
            raise UnreadableImage(*batch.skipped.values())
        return batch.crops[0], batch.indices[0]

    def __getitems__(self, indices: Sequence[int]) -> Any:
        return self.augmented(self.decoded(indices, self.threads))

    def decoded(self, indices: Sequence[int], threads: int = 0) -> Batch:
        """A batch before its transform. Threads may call this side by side."""
        keys = [key if isinstance(key, Key) else Key(key, self.epoch) for key in indices]
        crops = np.empty((len(keys), 3, *self.cropping.size), np.uint8)
        slots = zip(keys, crops, strict=True)
        errors = list(map_ahead(self._fill, slots, threads) if threads else map(self._fill, slots))
        skipped = {int(key): error for key, error in zip(keys, errors, strict=True) if error}
        whole, plain = [not error for error in errors], list(map(int, keys))
        draw = f"{self.seed} {keys[0].epoch} {plain}{''.join(key.repeat for key in keys)}"
        crops, seed = crops[whole] if skipped else crops, random.Random(draw).getrandbits(32)
        return Batch(torch.from_numpy(crops), list(compress(plain, whole)), skipped, seed)

    def augmented(self, batch: Batch) -> Batch:
        """It borrows the global generators, so it must not run beside other threads' work."""
        if self.augment is None or not batch.indices:
            return batch
        return batch._replace(crops=torch.from_numpy(self.augment(batch.crops.numpy(), batch.seed)))

    def _fill(self, slot: tuple[Key, np.ndarray]) -> str | None:
        """Returns the cause, if the image is skipped."""
        key, out = slot
        try:
            item = self.images[int(key)]
            if not self.train:
                self._centre_crop(item, out)
                return None
            rng = random.Random(f"{self.seed} {key.epoch} {int(key)}{key.repeat}")
            self._random_crop(item, rng, out)
        except UnreadableImage as error:
            if not self.skip_unreadable or isinstance(error, MemoryError):
                raise
            return str(error)
        if rng.random() < 0.5:
            rows = out.reshape(-1, out.shape[2])
            cv2.flip(rows, 1, rows)
        return None

    def _from_file(self, item: Item, rng: random.Random | None, out: np.ndarray) -> None:
        with item.opened() as picture:
            crop = self.cropping.plan(*_header(picture), rng)
            part = picture.decode_box(crop.reduction, *crop.needs)
        geometry.resample(part, crop, out)

    def _centre_crop(self, item: Item, out: np.ndarray) -> None:
        if self.cache is None:
            return self._from_file(item, None, out)
        (name, version), cropping = item.cached_as(), self.cropping
        key = f"{name} centre {cropping.size} {cropping.frame} {cropping.interpolation}"
        if self.cache.get(key, version, out=out) is None:
            self._from_file(item, None, out)
            self.cache.put(key, version, out)

    def _random_crop(self, item: Item, rng: random.Random, out: np.ndarray) -> None:
        """The cache holds whole decoded images. The box is drawn afresh every time."""
        if self.cache is None:
            return self._from_file(item, rng, out)
        name, version = item.cached_as()
        header = self.cache.get(f"{name} header", version)
        if header is None:
            with item.opened() as picture:
                header = np.array([[_header(picture)]], "<u4").view(np.uint8)
            self.cache.put(f"{name} header", version, header)
        height, width, orientation, scalable = header.view("<u4").ravel().tolist()
        crop = self.cropping.plan(height, width, orientation, scalable, rng)
        key, (rows, columns) = f"{name} whole {crop.reduction}", crop.needs
        if (box := self.cache.get(key, version, crop.needs)) is not None:
            part = Part(box, rows.start, columns.start)
        else:
            with item.opened() as picture:
                if self.cache.full:
                    part = picture.decode_box(crop.reduction, rows, columns)
                else:
                    part = Part(picture.decode_part(crop.reduction), 0, 0)
                    self.cache.put(key, version, part.pixels)
        geometry.resample(part, crop, out)


def _header(picture: Picture) -> tuple[int, int, int, int]:
    return picture.height, picture.width, picture.orientation, picture.scalable
