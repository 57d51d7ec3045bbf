"""The DataLoader that image_loader returns."""

import warnings
from collections.abc import Iterator
from contextlib import closing
from functools import cached_property
from typing import Any

import torch
from torch.utils.data import BatchSampler, DataLoader

from ..system.threads import map_ahead
from .dataset import Batch
from .order import FinalOrder, Order, place
from .workers import Workers


class ImageLoader(DataLoader):
    """Each pass over it is one epoch. Workers send uint8; it becomes float32 here, once a batch.

    Trainers rebuild a loader from its dataset, sampler and collate_fn, so those hold every setting.
    """

    dataset: Any
    collate_fn: Any

    @cached_property
    def skipped(self) -> dict[int, str]:
        """The cause for each index that has been skipped so far."""
        return {}

    @property
    def data_loader(self) -> "ImageLoader":
        return self

    @cached_property
    def _workers(self) -> Workers:
        return Workers()

    def set_epoch(self, epoch: int) -> None:
        """Choose the next pass's epoch, to resume a run. Otherwise epochs count up from 0."""
        getattr(self.sampler, "set_epoch", self.dataset.set_epoch)(epoch)

    def __len__(self) -> int:
        return len(self._batches())

    def _batches(self) -> Any:
        if isinstance(self.sampler, Order) and self.batch_size is not None:
            return BatchSampler(self.sampler.share(), self.batch_size, self.drop_last)
        return self.batch_sampler  # a trainer's, which has done the sharing

    def _loaded(self) -> Any:
        dataset, batches = self.dataset, self._batches()
        if self.num_workers:
            yield from self._workers.load(self, batches)
        elif dataset.threads:
            with closing(map_ahead(dataset.decoded, batches, dataset.threads)) as decoded:
                yield from map(dataset.augmented, decoded)
        else:
            yield from map(dataset.__getitems__, batches)

    def __iter__(self) -> Iterator[tuple[torch.Tensor, Any]]:  # type: ignore[override]
        # A generator, so that it starts late: Lightning sets the epoch after calling iter().
        order, dataset = self.sampler, self.dataset
        epoch = order.current_epoch() if isinstance(order, Order) else dataset.epoch
        whole = isinstance(order, FinalOrder) and order.given is None
        in_step = place()[0] > 1 and not whole
        pinned = self.pin_memory and torch.cuda.is_available()
        skipped: dict[int, str] = {}
        batch: Batch
        with closing(self._loaded()) as loaded:
            for batch in loaded:
                if not in_step:
                    self._leave(epoch)
                skipped.update(batch.skipped)
                self.skipped.update(batch.skipped)
                if batch.indices:
                    yield self.collate_fn(batch._replace(skipped={}), pinned=pinned)
                elif in_step:
                    self.collate_fn(batch)  # which raises
                self._leave(epoch)  # only now, so that one process's peek leaves it with the rest
        if skipped:
            first = next(iter(skipped.values()))
            warnings.warn(
                f"Unreadable images skipped: {len(skipped):,}, such as {first}", stacklevel=2
            )

    def _leave(self, epoch: int) -> None:
        if self.dataset.epoch == epoch:
            self.dataset.set_epoch(epoch + 1)
