"""The order of an epoch, and each distributed process's share of it."""

import os
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import torch.distributed
from torch.utils.data import DistributedSampler, Sampler

from .dataset import ImageDataset


def world_size_and_rank() -> tuple[int, int]:
    """Ask as late as possible: a trainer may start its processes after the loader is built."""
    if torch.distributed.is_available() and torch.distributed.is_initialized():
        return torch.distributed.get_world_size(), torch.distributed.get_rank()
    if "WORLD_SIZE" in os.environ and "RANK" in os.environ:
        return int(os.environ["WORLD_SIZE"]), int(os.environ["RANK"])
    return 1, 0


class DrawnIndex(int):
    """An index that carries its epoch, so that a crop does not depend on which worker loads it."""

    draw: str


class EpochSampler(Sampler[int]):
    """A whole epoch, because Lightning and Accelerate share out what a sampler gives them.

    `given` is the user's sampler, if any. The epoch's number is kept in the dataset, where it
    can still be reached after a trainer has wrapped this sampler in its own.
    """

    _given_epoch = 0

    def __init__(
        self, images: ImageDataset, given: Iterable[int] | None, share: tuple[int, int] = (1, 0)
    ) -> None:
        self.images, self._share = images, share
        self.given: Any = given

    @property
    def epoch(self) -> int:
        """It also follows a call of `set_epoch` on the user's own sampler."""
        theirs = getattr(self.given, "epoch", 0)
        if isinstance(theirs, int) and theirs != self._given_epoch:
            self.images.epoch = self._given_epoch = theirs
        return self.images.epoch

    @epoch.setter
    def epoch(self, epoch: int) -> None:
        self.set_epoch(epoch)

    def set_epoch(self, epoch: int) -> None:
        if hasattr(self.given, "set_epoch"):
            self.given.set_epoch(epoch)
        self._given_epoch = getattr(self.given, "epoch", 0)
        self.images.epoch = epoch

    def for_this_process(self) -> "EpochSampler":
        """Its share of the epoch, for use where no trainer has shared the epoch out."""
        if self.given is not None:
            return self
        return EpochSampler(self.images, None, world_size_and_rank())

    def _indices(self) -> Any:
        if self.given is not None:
            return self.given
        # DistributedSampler adds the epoch to its seed. Spread the seeds, or they would overlap.
        seed = (self.images.seed * 1_000_003 % 2**62) + self.epoch
        return DistributedSampler(self.images, *self._share, self.images.decoder.train, seed)

    def __len__(self) -> int:
        return len(self._indices())

    def __iter__(self) -> Iterator[int]:
        indices, epoch, count = self._indices(), self.epoch, len(self.images)
        rank = 0 if isinstance(indices, DistributedSampler) else world_size_and_rank()[1]
        times_drawn = [0] * count
        for value in indices:
            # A mask or a weight would otherwise be taken for the index 0 or 1.
            if np.asarray(value).dtype.kind not in "iu" or not 0 <= value < count:
                raise ValueError(f"sampler must give indices from 0 to {count - 1}, not {value!r}")
            index = DrawnIndex(value)
            index.draw = f"{epoch} {index}"
            if rank or times_drawn[index]:  # drawn again, here or elsewhere, it gets another crop
                index.draw += f" {rank} {times_drawn[index]}"
            times_drawn[index] += 1
            yield index


class UnsharedSampler(EpochSampler, DistributedSampler[int]):
    """An epoch that must not be shared out again. Lightning leaves a DistributedSampler alone."""

    def __init__(self, images: ImageDataset, given: Iterable[int] | None) -> None:
        super().__init__(images, given)
        like = self._indices()
        if not isinstance(like, DistributedSampler):
            like = DistributedSampler(images, num_replicas=1, rank=0, shuffle=False)
        # Take on `num_replicas`, `rank` and the rest, except what this class has already.
        self.__dict__ = vars(like) | vars(self)

    def for_this_process(self) -> EpochSampler:
        return self
