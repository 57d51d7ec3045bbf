"""The order of an epoch, and one process's share of it."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sized
from typing import Any

import torch.distributed
from torch.utils.data import DistributedSampler, Sampler

from .dataset import Crops, Key


def place() -> tuple[int, int]:
    """How many processes there are, and this one's rank. Ask late: a trainer may start them."""
    if torch.distributed.is_available() and torch.distributed.is_initialized():
        return torch.distributed.get_world_size(), torch.distributed.get_rank()
    if "WORLD_SIZE" in os.environ and "RANK" in os.environ:
        return int(os.environ["WORLD_SIZE"]), int(os.environ["RANK"])
    return 1, 0


class Order(Sampler[int]):
    """A whole epoch, since Lightning and Accelerate share out what a sampler gives them."""

    def __init__(self, dataset: Crops, given: Iterable[int] | None) -> None:
        self.dataset: Any = dataset
        self.given: Any = given
        self._given_epoch = 0

    def set_epoch(self, epoch: int) -> None:
        if hasattr(self.given, "set_epoch"):
            self.given.set_epoch(epoch)
        self.current_epoch()
        self.dataset.set_epoch(epoch)

    def current_epoch(self) -> int:
        """It follows a call of `set_epoch` on the caller's own sampler, too."""
        theirs = getattr(self.given, "epoch", 0)
        if isinstance(theirs, int) and theirs != self._given_epoch:
            self._given_epoch = theirs
            self.dataset.set_epoch(theirs)
        return self.dataset.epoch

    def __len__(self) -> int:
        if self.given is not None and not isinstance(self.given, Sized):
            raise TypeError("sampler has no length, so the loader has none")
        return len(self.dataset if self.given is None else self.given)

    def __iter__(self) -> Iterator[int]:
        return self._keys() if self.given is None else self._given_keys(self.given)

    def share(self) -> "Sampler[int]":
        """For this process, where no trainer has shared the epoch out."""
        return self if self.given is not None else Share(self.dataset, *place())

    def _keys(self) -> Iterator[int]:
        return iter(Share(self.dataset, 1, 0))

    def _given_keys(self, given: Iterable[Any]) -> Iterator[int]:
        epoch, seen, count = self.current_epoch(), Counter[int](), len(self.dataset)
        rank = 0 if isinstance(given, DistributedSampler) else place()[1]
        for drawn in given:
            if not hasattr(drawn, "__index__") or not 0 <= (index := int(drawn)) < count:
                raise ValueError(f"sampler must give indices from 0 to {count - 1}, not {drawn!r}")
            # An image that is drawn again, here or by another process, gets another crop.
            yield Key(index, epoch, f" {rank} {seen[index]}" if rank or seen[index] else "")
            seen[index] += 1


class Share(DistributedSampler[int]):
    def __init__(self, dataset: Crops, processes: int, rank: int) -> None:
        # The sampler adds the epoch to its seed: spread the seeds, or they would share orders.
        seed = dataset.seed * 1_000_003 % 2**62
        super().__init__(dataset, processes, rank, shuffle=dataset.train, seed=seed)
        self.set_epoch(dataset.epoch)

    def __iter__(self) -> Iterator[int]:
        return (Key(index, self.epoch) for index in super().__iter__())


class FinalOrder(Order, DistributedSampler[int]):
    """Not to be shared out any further. Lightning leaves a DistributedSampler alone."""

    def share(self) -> "Sampler[int]":
        return self
