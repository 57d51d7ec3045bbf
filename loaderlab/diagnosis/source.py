"""One view of whatever diagnose was given: as single samples, and as batches."""

import copy
import random
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import chain, islice
from typing import Any

from torch.utils.data import DataLoader, IterableDataset

from ..loader.batches import ImageLoader

MOST_SAMPLES = 32


class Source:
    def __init__(self, data: Any) -> None:
        self.loader = data.data_loader if isinstance(data, ImageLoader) else data
        self.bare = not isinstance(self.loader, DataLoader)
        if self.bare:
            indexed = hasattr(data, "__getitem__") and hasattr(data, "__len__")
            if isinstance(data, str | Mapping) or not (
                indexed or isinstance(data, IterableDataset)
            ):
                raise TypeError(
                    f"diagnose needs a Dataset or DataLoader, not {type(data).__name__}"
                )
            self.loader = DataLoader(data, batch_size=32)
        # Shallow copies, so that the caller's epoch count stays put, and a file that the dataset
        # opens on first use is not left open in it for workers to inherit.
        self.batches: Iterable[Any] = (
            copy.copy(data) if isinstance(data, ImageLoader) else self.loader
        )
        self.dataset = self.loader.dataset
        if not hasattr(self.dataset, "__del__"):  # or the copy would close what the two share
            with suppress(TypeError):
                self.dataset = copy.copy(self.dataset)
        self.keys: list[Any] | None = None
        if not isinstance(self.dataset, IterableDataset):
            batcher = self.loader.batch_sampler
            order = self.loader.sampler if batcher is None else chain.from_iterable(batcher)
            keys = list(islice(order, 4096))
            if isinstance(data, ImageLoader):
                keys = [(epoch, [index]) for epoch, indices in keys for index in indices]
            self.keys = random.Random(0).sample(keys, min(len(keys), MOST_SAMPLES))
        if next(self.samples(), self) is self:  # doubles as the warm-up
            raise ValueError("the dataset is empty, or gives no batch")

    def samples(self) -> Iterator[Any]:
        """Different samples, loaded in this process."""
        if self.keys is None:
            return islice(self.dataset, MOST_SAMPLES)
        return (self.dataset[key] for key in self.keys)
