"""The order of an epoch."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from torch.utils.data import DistributedSampler, Sampler

from . import ranks
from .dataset import ImageDataset
from .given_sampler import GivenSampler, Gives


class DrawnIndex(int):
    """An index that carries its epoch, so that a crop does not depend on which worker loads it."""

    draw: str


class EpochSampler(Sampler[int]):
    """A whole epoch, in one order for all processes, which the loader or a trainer shares out.

    `given` is the user's sampler, if any. The epoch's number is kept in the dataset, where it
    can still be reached after a trainer has wrapped this sampler in its own.
    """

    def __init__(self, images: ImageDataset, given: Iterable[int] | None) -> None:
        self.images = images
        self.given: Any = given
        self._given_epoch = 0
        self._across_processes = self._prepare_to_share()

    def _prepare_to_share(self) -> GivenSampler | None:
        if self.given is not None:
            return GivenSampler(self.given, len(self.images), self.images.seed)
        if self.images.shuffled and ranks.world_size_and_rank()[1] == 0:
            self._shared_seed()  # now, so that the others need not wait for this one's first pass
        return None

    def _shared_seed(self) -> int:
        return ranks.shared_seed(self.images.seed)

    @property
    def epoch(self) -> int:
        """It also follows a call of `set_epoch` on the user's own sampler."""
        theirs = getattr(self.given, "epoch", 0)
        if isinstance(theirs, int) and theirs != self._given_epoch:
            self._given_epoch = theirs
            self.images.epochs.choose(theirs)
        return self.images.epochs.next

    @epoch.setter
    def epoch(self, epoch: int) -> None:
        self.set_epoch(epoch)

    def set_epoch(self, epoch: int) -> None:
        """A trainer calls this before each pass."""
        self.images.set_epoch(epoch)
        self.tell_given_sampler()

    def tell_given_sampler(self) -> None:
        if hasattr(self.given, "set_epoch"):
            self.given.set_epoch(self.images.epochs.next)
        self._given_epoch = getattr(self.given, "epoch", 0)

    def needs_sharing(self, may_guess: bool = False) -> bool:
        if ranks.world_size_and_rank()[0] == 1:
            return False
        across = self._across_processes
        return across is None or across.gives(may_guess) is not Gives.A_SHARE

    def _indices(self) -> Any:
        if self._across_processes and self.needs_sharing():
            return self._across_processes.draw(self.epoch)
        if self.given is not None:
            return self.given
        if self.images.shuffled:
            # Spread the seeds, or the epochs of neighbouring ones would overlap.
            seed = self._shared_seed() * 1_000_003 % 2**62 + self.epoch
            return DistributedSampler(self.images, 1, 0, shuffle=True, seed=seed)
        return range(len(self.images))

    def __len__(self) -> int:
        return len(self.images if self.given is None else self.given)

    def __iter__(self) -> Iterator[int]:
        indices, epoch, count = self._indices(), self.epoch, len(self.images)
        may_overlap = indices is self.given and not isinstance(indices, DistributedSampler)
        rank = ranks.world_size_and_rank()[1] if may_overlap else 0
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
        like = given
        if not isinstance(like, DistributedSampler):
            like = DistributedSampler(images, num_replicas=1, rank=0, shuffle=False)
        # Take on `num_replicas`, `rank` and the rest, except what this class has already.
        self.__dict__ = vars(like) | vars(self)

    def _prepare_to_share(self) -> None:
        return None

    def _shared_seed(self) -> int:
        return self.images.seed

    def needs_sharing(self, may_guess: bool = False) -> bool:
        return False
