"""From image files to a batch of uint8 crops. This is the part that runs in a worker."""

import random
import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import NamedTuple

import cv2
import numpy as np

from ..images.picture import Picture, Region
from ..images.reader import UnreadableImage, opened
from ..system.threads import map_ahead
from .cache import PixelCache, identify
from .crop import Crop, CropSettings
from .resize import resize
from .sources import Sources

Request = tuple[int, str]  # an image's index, and the seed of all that is random about its crop
HEADER = struct.Struct("<4I")  # what `_header` gives, as the cache holds it


class Batch(NamedTuple):
    crops: np.ndarray  # uint8 of shape (N, 3, height, width). A worker sends it as a tensor
    requests: list[Request]  # those that were loaded
    skipped: dict[int, str]  # the cause for each of the others, by index


@dataclass
class BatchDecoder:
    sources: Sources
    train: bool
    flip: bool
    settings: CropSettings
    cache: PixelCache | None
    transform: Callable[[np.ndarray, list[Request]], np.ndarray] | None
    skip_unreadable: bool

    def __getitem__(self, requests: Sequence[Request]) -> Batch:
        """A worker's DataLoader calls this."""
        return self.transformed(self.decode(requests))

    def decode(self, requests: Sequence[Request], threads: int = 0) -> Batch:
        """A batch before its transform. Several threads may call this at once."""
        crops = np.empty((len(requests), 3, *self.settings.size), np.uint8)
        skipped = {}

        def fill(position: int) -> bool:
            index, seed = requests[position]
            try:
                self._load(index, seed, crops[position])
            except UnreadableImage as error:
                if not self.skip_unreadable or isinstance(error, MemoryError):
                    raise
                skipped[index] = str(error)
            return index not in skipped

        loaded = list(map_ahead(fill, range(len(requests)), threads))
        return Batch(crops[loaded] if skipped else crops, list(compress(requests, loaded)), skipped)

    def transformed(self, batch: Batch) -> Batch:
        """It borrows the global random generators, so only one thread may call it."""
        if self.transform and batch.requests:
            return batch._replace(crops=self.transform(batch.crops, batch.requests))
        return batch

    def _load(self, index: int, seed: str, out: np.ndarray) -> None:
        source, name = self.sources[index]
        cache, settings = self.cache, self.settings
        rng = random.Random(seed) if self.train else None

        def from_file() -> None:
            with opened(source, name) as picture:
                crop = settings.choose(*_header(picture), rng)
                region = picture.decode_region(crop.reduction, *crop.needed)
            resize(region, crop, out)

        if not cache:
            from_file()
        elif rng:
            resize(*self._random_region_from_cache(cache, source, name, rng), out)
        else:  # for evaluation, the cache holds the finished crop
            key, version = identify(source)
            key += f" centre {settings.size} {settings.frame} {settings.interpolation}"
            if cached := cache.get(key, version):
                out[:] = cached.pixels
            else:
                from_file()
                cache.put(key, version, out)
        if rng and self.flip and rng.random() < 0.5:
            rows = out.reshape(-1, out.shape[2])
            cv2.flip(rows, 1, rows)

    def _random_region_from_cache(
        self, cache: PixelCache, source: str | bytes, name: str, rng: random.Random
    ) -> tuple[Region, Crop]:
        """For training, the cache holds whole images, and the box is drawn afresh every time."""
        key, version = identify(source)
        if cached := cache.get(key + " header", version):
            header: tuple[int, int, int, int] = HEADER.unpack(cached.pixels.data)
        else:
            with opened(source, name) as picture:
                header = _header(picture)
            cache.put(
                key + " header", version, np.ndarray((1, 1, 16), np.uint8, HEADER.pack(*header))
            )
        crop = self.settings.choose(*header, rng=rng)
        key += f" whole {crop.reduction}"
        if region := cache.get(key, version, crop.needed[0]):
            return region, crop
        with opened(source, name) as picture:
            if cache.full:
                return picture.decode_region(crop.reduction, *crop.needed), crop
            pixels = picture.decode(crop.reduction)
        cache.put(key, version, pixels)
        return Region(pixels), crop


def _header(picture: Picture) -> tuple[int, int, int, int]:
    """All that it takes to choose a crop."""
    return picture.height, picture.width, picture.orientation, picture.scalable
