"""The DataLoader that image_loader returns."""

import random
import warnings
import zlib
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from functools import cached_property
from operator import itemgetter
from typing import Any

import torch
from torch.utils.data import BatchSampler, DataLoader, DistributedSampler, default_collate

from ..system.seeding import seeded_globals
from ..system.threads import map_ahead
from .dataset import ImageDataset
from .decoding import Batch
from .epochs import Epochs
from .ranks import shared_seed, world_size_and_rank
from .sampler import UnsharedSampler
from .shares import Share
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
        return self._epochs.next

    def set_epoch(self, epoch: int) -> None:
        """Choose the number of the next epoch, which fixes its order and its crops.

        Args:
            epoch: The number, from 0. Later epochs count up from it.

        Example:
            loader.set_epoch(checkpoint["epoch"] + 1)  # to resume a run
        """
        self._epochs.choose(epoch)

    @property
    def _epochs(self) -> Epochs:
        return self.dataset.sampler.epochs

    @cached_property
    def _workers(self) -> WorkerPool:
        return WorkerPool()

    def _share(self) -> Share:
        processes, rank = world_size_and_rank()
        # Lightning's own knows which processes load data.
        if isinstance(self.sampler, DistributedSampler):
            processes, rank = self.sampler.num_replicas, self.sampler.rank
        total, train = len(self.dataset.sampler), self.dataset.decoder.train
        return Share(total, processes, rank, train, self.batch_size or 1, self.drop_last)

    def _ready_batches(self, may_guess: bool = False) -> Any:
        """A batch sampler, unless the epoch has yet to be shared out."""
        if self.batch_size is None:  # Lightning's own, for predicting
            return self.batch_sampler
        if self.dataset.sampler.needs_sharing(may_guess):
            return None
        return BatchSampler(self.dataset.sampler, self.batch_size, self.drop_last)

    def _batches(self) -> Iterable[list[int]]:
        if (ready := self._ready_batches()) is not None:
            return ready
        share, seed = self._share(), self.dataset.sampler.own_seed
        indices = share.of(list(self.dataset.sampler))
        if self.dataset.sampler.shuffled and seed != shared_seed(seed):
            # The job's seed decides who gets which images. This loader's own still orders them.
            random.Random(f"{seed} {self.epoch}").shuffle(indices)
        return share.batches(indices)

    def __len__(self) -> int:
        ready = self._ready_batches(may_guess=True)
        return len(self._share().batch_sizes() if ready is None else ready)

    def _load(self) -> Generator[Batch, None, None]:
        decoder, batches = self.dataset.decoder, map(self.dataset.requests, self._batches())
        if self.num_workers:
            yield from self._workers.load(decoder, self, batches)
        else:
            with closing(map_ahead(decoder.decode, batches, self.dataset.threads)) as decoded:
                yield from map(decoder.transformed, decoded)

    def _collate(self, batch: Batch) -> Any:
        pinned = self.pin_memory and torch.cuda.is_available()
        images, labels = self.dataset.finish(batch, pinned)
        if self.collate_fn is default_collate:  # which would copy the images to stack them
            collated = images, default_collate(labels)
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
                    self._epochs.begin(epoch)
                skipped |= batch.skipped
                self.skipped.update(batch.skipped)
                if batch.requests or not alone:  # an empty batch then raises
                    yield self._collate(batch)
                # Only now, so that one process may look at a first batch.
                self._epochs.begin(epoch)
        if skipped:
            first = skipped[min(skipped)]
            warnings.warn(
                f"Unreadable images skipped: {len(skipped):,}, such as {first}", stacklevel=2
            )
