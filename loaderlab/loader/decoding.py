"""From image files to a batch of uint8 crops. This is the part that runs in a worker."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import cv2
import numpy as np

from ..images.picture import Picture, Region
from ..images.reader import UnreadableImage, opened
from ..system.threads import map_ahead
from .cache import PixelCache, identify
from .crop import CropSettings
from .resize import resize
from .sources import Sources

Request = tuple[int, str]  # an image's index, and the seed of all that is random about its crop


class Batch(NamedTuple):
    crops: Any  # uint8 of shape (N, 3, height, width). A worker sends it as a tensor
    requests: list[Request]  # those that were loaded
    skipped: dict[int, str]  # the cause for each of the others, by index


@dataclass
class BatchDecoder:
    sources: Sources
    train: bool
    settings: CropSettings
    cache: PixelCache | None
    transform: Callable[[np.ndarray, list[Request]], np.ndarray] | None
    skip_unreadable: bool

    def __getitem__(self, requests: Sequence[Request]) -> Batch:
        """A worker's DataLoader calls this."""
        cv2.setNumThreads(0)  # torch does the same for itself in a worker
        return self.transformed(self.decode(requests))

    def decode(self, requests: Sequence[Request], threads: int = 0) -> Batch:
        """A batch before its transform. Several threads may call this at once."""
        crops = np.empty((len(requests), 3, *self.settings.size), np.uint8)
        skipped = {}

        def fill(position: int) -> None:
            index, seed = requests[position]
            try:
                self._load(*self.sources[index], random.Random(seed), crops[position])
            except UnreadableImage as error:
                if not self.skip_unreadable or isinstance(error, MemoryError):
                    raise
                skipped[index] = str(error)

        positions = range(len(requests))
        list(map_ahead(fill, positions, threads))
        loaded = [position for position in positions if requests[position][0] not in skipped]
        return Batch(crops[loaded] if skipped else crops, [requests[n] for n in loaded], skipped)

    def transformed(self, batch: Batch) -> Batch:
        """It borrows the global random generators, so only one thread may call it."""
        if self.transform and batch.requests:
            return batch._replace(crops=self.transform(batch.crops, batch.requests))
        return batch

    def _load(self, source: str | bytes, name: str, rng: random.Random, out: np.ndarray) -> None:
        if not self.cache:
            self._from_file(source, name, rng if self.train else None, out)
        elif self.train:
            self._random_crop_from_cache(self.cache, source, name, rng, out)
        else:
            self._centre_crop_from_cache(self.cache, source, name, out)
        if self.train and rng.random() < 0.5:
            rows = out.reshape(-1, out.shape[2])
            cv2.flip(rows, 1, rows)

    def _from_file(
        self, source: str | bytes, name: str, rng: random.Random | None, out: np.ndarray
    ) -> None:
        with opened(source, name) as picture:
            crop = self.settings.choose(*_header(picture), rng)
            region = picture.decode_region(crop.reduction, *crop.needed)
        resize(region, crop, out)

    def _centre_crop_from_cache(
        self, cache: PixelCache, source: str | bytes, name: str, out: np.ndarray
    ) -> None:
        """The cache holds the finished crop."""
        (key, version), (size, frame, _, interpolation) = identify(source), self.settings
        key += f" centre {size} {frame} {interpolation}"
        if cached := cache.get(key, version):
            out[:] = cached.pixels
        else:
            self._from_file(source, name, None, out)
            cache.put(key, version, out)

    def _random_crop_from_cache(
        self, cache: PixelCache, source: str | bytes, name: str, rng: random.Random, out: np.ndarray
    ) -> None:
        """The cache holds whole decoded images, and the box is drawn afresh every time."""
        key, version = identify(source)
        if cached := cache.get(f"{key} header", version):
            header = cached.pixels
        else:
            with opened(source, name) as picture:
                header = np.array([[_header(picture)]], "<u4").view(np.uint8)
            cache.put(f"{key} header", version, header)
        height, width, orientation, scalable = header.view("<u4").ravel().tolist()
        crop = self.settings.choose(height, width, orientation, scalable, rng)
        key += f" whole {crop.reduction}"
        region = cache.get(key, version, crop.needed[0])
        if not region:
            with opened(source, name) as picture:
                if cache.full:
                    region = picture.decode_region(crop.reduction, *crop.needed)
                else:
                    region = Region(picture.decode_reduced(crop.reduction))
                    cache.put(key, version, region.pixels)
        resize(region, crop, out)


def _header(picture: Picture) -> tuple[int, int, int, int]:
    """All that it takes to choose a crop."""
    return picture.height, picture.width, picture.orientation, picture.scalable
