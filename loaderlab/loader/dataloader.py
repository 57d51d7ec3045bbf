"""The DataLoader that image_loader returns."""

import warnings
import zlib
from collections.abc import Generator, Iterator
from contextlib import closing
from functools import cached_property
from operator import itemgetter
from typing import Any

import torch
from torch.utils.data import BatchSampler, DataLoader, default_collate

from ..system.seeding import seeded_globals
from ..system.threads import map_ahead
from .dataset import ImageDataset
from .decoding import Batch
from .sampler import EpochSampler, UnsharedSampler, world_size_and_rank
from .worker import WorkerPool


class ImageLoader(DataLoader):
    """The DataLoader that `image_loader` returns. Each pass over it is a new epoch.

    Workers send uint8, which is a quarter of the size of float32, and it is normalised here.
    Trainers rebuild a loader from its dataset, sampler and collate_fn, so those hold every setting.

    Example:
        loader = image_loader(paths, labels, train=True)
        loader.set_epoch(30)
        for images, targets in loader:
            ...
        print(loader.epoch)  # 31
    """

    dataset: ImageDataset

    @cached_property
    def skipped(self) -> dict[int, str]:
        """With `skip_unreadable`, the cause for each index that has been skipped so far."""
        return {}

    @property
    def epoch(self) -> int:
        """The number of the next epoch. It counts from 0."""
        return (self.sampler if isinstance(self.sampler, EpochSampler) else self.dataset).epoch

    def set_epoch(self, epoch: int) -> None:
        """Choose the number of the next epoch, which fixes its order and its crops.

        Args:
            epoch: The number, from 0. Later epochs count up from it.

        Example:
            loader.set_epoch(checkpoint["epoch"] + 1)  # to resume a run
        """
        getattr(self.sampler, "set_epoch", self.dataset.set_epoch)(epoch)

    @cached_property
    def _workers(self) -> WorkerPool:
        return WorkerPool()

    def _batch_sampler(self) -> Any:
        if isinstance(self.sampler, EpochSampler) and self.batch_size:
            return BatchSampler(self.sampler.for_this_process(), self.batch_size, self.drop_last)
        return self.batch_sampler  # a trainer's, which has shared the epoch out

    def __len__(self) -> int:
        return len(self._batch_sampler())

    def _load(self) -> Generator[Batch, None, None]:
        decoder, batches = self.dataset.decoder, map(self.dataset.requests, self._batch_sampler())
        if self.num_workers:
            yield from self._workers.load(self, batches)
        else:
            with closing(map_ahead(decoder.decode, batches, self.dataset.threads)) as decoded:
                yield from map(decoder.transformed, decoded)

    def _collate(self, batch: Batch) -> Any:
        pinned = self.pin_memory and torch.cuda.is_available()
        images, labels = self.dataset.finish(batch, pinned)
        if self.collate_fn is default_collate:  # which would copy the images to stack them
            collated: Any = images, default_collate(labels)
        else:
            with seeded_globals(zlib.crc32(batch.requests[0][1].encode())):
                collated = self.collate_fn(list(zip(images, labels, strict=True)))
        if pinned:  # a DataLoader of one item is the public way to pin tensors at any depth
            (collated,) = DataLoader(
                [collated],  # type: ignore[arg-type]
                collate_fn=itemgetter(0),
                pin_memory=True,
                generator=self.generator,
            )
        return collated

    def __iter__(self) -> Iterator[Any]:  # type: ignore[override]
        # A generator, so that it starts late: Lightning sets the epoch after it calls iter().
        epoch, sampler = self.epoch, self.sampler
        alone = world_size_and_rank()[0] == 1 or (
            isinstance(sampler, UnsharedSampler) and sampler.given is None
        )
        skipped: dict[int, str] = {}
        with closing(self._load()) as batches:
            for batch in batches:
                if alone:
                    self._count(epoch)
                skipped |= batch.skipped
                self.skipped.update(batch.skipped)
                if batch.requests or not alone:  # an empty batch then raises
                    yield self._collate(batch)
                self._count(epoch)  # only now, so that one process may look at a first batch
        if skipped:
            first = skipped[min(skipped)]
            warnings.warn(
                f"Unreadable images skipped: {len(skipped):,}, such as {first}", stacklevel=2
            )

    def _count(self, epoch: int) -> None:
        """Count this epoch as begun, unless another has been chosen meanwhile."""
        if self.dataset.epoch == epoch:
            self.dataset.epoch += 1
