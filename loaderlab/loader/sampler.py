"""The order of an epoch."""

from collections.abc import Iterable, Iterator, Sized
from typing import cast

import numpy as np
import torch
from torch.utils.data import Dataset, DistributedSampler, Sampler

from . import ranks
from .epochs import Epochs
from .given_sampler import GivenSampler, Gives


class DrawnIndex(int):
    """An index that carries its epoch, so that a crop does not depend on which worker loads it."""

    draw: str

    def __new__(cls, index: int, draw: str = "") -> "DrawnIndex":
        self = super().__new__(cls, index)
        self.draw = draw
        return self


class EpochSampler(Sampler[int]):
    """A whole epoch, in one order for all processes, which the loader or a trainer shares out.

    `given` is the user's sampler, if any. Without one, a loader for training shuffles.
    """

    def __init__(
        self, image_count: int, given: Iterable[int] | None, train: bool, seed: int
    ) -> None:
        self.image_count = image_count
        self.given = given
        self.shuffled = train and given is None
        self.own_seed = seed
        self.epochs = Epochs(given)
        self._across_processes = self._prepare_to_share()

    def _prepare_to_share(self) -> GivenSampler | None:
        if self.given is not None:
            return GivenSampler(self.given, self.image_count, self.own_seed)
        if self.shuffled and ranks.world_size_and_rank()[1] == 0:
            self._shared_seed()  # now, so that the others need not wait for this one's first pass
        return None

    def _shared_seed(self) -> int:
        return ranks.shared_seed(self.own_seed)

    @property
    def epoch(self) -> int:
        return self.epochs.next

    @epoch.setter
    def epoch(self, epoch: int) -> None:
        self.set_epoch(epoch)

    def set_epoch(self, epoch: int) -> None:
        """A trainer calls this before each pass."""
        self.epochs.follow(epoch)

    def needs_sharing(self, may_guess: bool = False) -> bool:
        if ranks.world_size_and_rank()[0] == 1:
            return False
        across = self._across_processes
        return across is None or across.gives(may_guess) is not Gives.A_SHARE

    def _indices(self) -> Iterable[int]:
        if self._across_processes and self.needs_sharing():
            return self._across_processes.draw(self.epoch)
        if self.given is not None:
            return self.given
        if self.shuffled:
            # Spread the seeds, or the epochs of neighbouring ones would overlap.
            seed = self._shared_seed() * 1_000_003 % 2**62 + self.epoch
            generator = torch.Generator().manual_seed(seed)
            return torch.randperm(self.image_count, generator=generator).tolist()
        return range(self.image_count)

    def __len__(self) -> int:
        return self.image_count if self.given is None else len(cast(Sized, self.given))

    def __iter__(self) -> Iterator[int]:
        indices, epoch, count = self._indices(), self.epoch, self.image_count
        may_overlap = indices is self.given and not isinstance(indices, DistributedSampler)
        rank = ranks.world_size_and_rank()[1] if may_overlap else 0
        times_drawn = [0] * count
        for value in indices:
            # A mask or a weight would otherwise be taken for the index 0 or 1.
            if np.asarray(value).dtype.kind not in "iu" or not 0 <= value < count:
                raise ValueError(f"sampler must give indices from 0 to {count - 1}, not {value!r}")
            index = int(value)
            draw = f"{epoch} {index}"
            if rank or times_drawn[index]:  # drawn again, here or elsewhere, it gets another crop
                draw += f" {rank} {times_drawn[index]}"
            times_drawn[index] += 1
            yield DrawnIndex(index, draw)


class UnsharedSampler(EpochSampler, DistributedSampler[int]):
    """An epoch that must not be shared out again. Lightning leaves a DistributedSampler alone."""

    def __init__(
        self, image_count: int, given: Iterable[int] | None, train: bool, seed: int
    ) -> None:
        super().__init__(image_count, given, train, seed)
        # What a trainer may ask of a DistributedSampler.
        self.dataset = getattr(given, "dataset", cast(Dataset, range(image_count)))
        self.num_replicas = getattr(given, "num_replicas", 1)
        self.rank = getattr(given, "rank", 0)
        self.num_samples = getattr(given, "num_samples", image_count)
        self.total_size = getattr(given, "total_size", image_count)
        self.shuffle = getattr(given, "shuffle", False)
        self.drop_last = getattr(given, "drop_last", False)
        self.seed = getattr(given, "seed", 0)

    def _prepare_to_share(self) -> None:
        return None

    def _shared_seed(self) -> int:
        return self.own_seed

    def needs_sharing(self, may_guess: bool = False) -> bool:
        return False
