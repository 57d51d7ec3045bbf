"""One process's share of an epoch, in batches."""

import math
from dataclasses import dataclass
from itertools import cycle, islice


@dataclass(frozen=True)
class Share:
    """In training, a few images are repeated to make the shares equal. In evaluation, none is."""

    total: int
    processes: int
    rank: int
    train: bool
    batch_size: int
    drop_last: bool

    @property
    def _largest(self) -> int:
        return math.ceil(self.total / self.processes)

    def of(self, epoch: list[int]) -> list[int]:
        """As DistributedSampler takes it: any repeated index comes last."""
        return list(islice(cycle(epoch), self.rank, self._largest * self.processes, self.processes))

    def batch_sizes(self) -> list[int]:
        """As many as every other process has, unless that would take an empty batch."""
        if self.drop_last:
            smallest = self._largest if self.train else self.total // self.processes
            return [self.batch_size] * (smallest // self.batch_size)
        size = self._largest if self.train else len(range(self.rank, self.total, self.processes))
        sizes = [min(self.batch_size, size - start) for start in range(0, size, self.batch_size)]
        if len(sizes) < math.ceil(self._largest / self.batch_size) <= size:
            sizes[-1:] = sizes[-1] - 1, 1
        return sizes

    def batches(self, share: list[int]) -> list[list[int]]:
        indices = iter(share)
        return [list(islice(indices, size)) for size in self.batch_sizes()]
