"""A user's sampler in a distributed job: does it give each process a share, or everything?"""

import copy
import random
import zlib
from collections import Counter
from datetime import timedelta
from enum import Enum, auto
from typing import Any

import torch

from ..system.seeding import seeded_globals
from . import ranks

PATIENCE = timedelta(minutes=5)
_made = Counter[str]()  # processes make their loaders in the same order, so a count names one


class Gives(Enum):
    ONE_ORDER = auto()
    ONE_SET = auto()  # the same indices on every process, but each has a generator of its own
    A_SHARE = auto()


def names_its_rank(sampler: Any) -> bool:
    """True of DistributedSampler, and of the samplers of timm, MMEngine and their like."""
    return hasattr(sampler, "rank")


class GivenSampler:
    """The processes compare one draw each, since `range(rank, n, 2)` looks like any other list."""

    def __init__(self, sampler: Any, image_count: int, seed: int) -> None:
        kind = f"{type(sampler).__name__} {image_count}"
        _made[kind] += 1
        self._sampler, self._topic = sampler, f"{kind} {_made[kind]}"
        self._seed = seed  # until it is replaced by that of process 0
        self._offered = False
        self._gives: Gives | None = None
        if ranks.world_size_and_rank()[0] > 1:
            self._offer()

    def _offer(self) -> None:
        if not hasattr(self._sampler, "__len__"):
            raise ValueError("sampler has no length, so it cannot be shared out. Pass shard=False")
        with seeded_globals(0):
            indices = list(map(int, copy.copy(self._sampler)))  # a copy, as it may count its passes
        checksums = (zlib.crc32(repr(order).encode()) for order in (sorted(indices), indices))
        ranks.offer(self._topic, "{} {} {}".format(*checksums, self._seed))
        self._offered = True

    def gives(self, may_guess: bool = False) -> Gives:
        """With `may_guess`, it waits only briefly for processes that have not yet made theirs."""
        if self._gives is None:
            if not self._offered:
                self._offer()
            offers = ranks.offers(self._topic, ranks.BRIEFLY if may_guess else PATIENCE)
            if offers is None and may_guess:
                return Gives.ONE_ORDER
            if offers is None:
                raise RuntimeError(
                    "The other processes have made no loader with this sampler. "
                    "To use it in one process alone, pass shard=False"
                )
            sets, orders, seeds = zip(*map(str.split, offers), strict=True)
            self._seed = int(seeds[0])
            if len(set(sets)) > 1:
                self._gives = Gives.A_SHARE
            else:
                self._gives = Gives.ONE_ORDER if len(set(orders)) == 1 else Gives.ONE_SET
        return self._gives

    def draw(self, epoch: int) -> list[int]:
        """An epoch's indices, in the same order on every process."""
        gives, sampler = self.gives(), self._sampler
        if isinstance(getattr(sampler, "generator", None), torch.Generator):
            sampler = copy.copy(sampler)
            sampler.generator = None  # a peek would put this process's generator out of step
        with seeded_globals(zlib.crc32(f"{self._seed} {epoch}".encode())):
            indices = list(sampler)
            if gives is Gives.ONE_SET:
                indices.sort()
                random.shuffle(indices)
        return indices
