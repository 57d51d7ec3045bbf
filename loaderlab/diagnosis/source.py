"""One view of whatever diagnose was given: items that can be loaded singly, in this process."""

import copy
import inspect
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sized
from itertools import chain, cycle, islice
from types import SimpleNamespace
from typing import Any

from torch.utils.data import DataLoader, IterableDataset, Subset

from ..loader.passes import ImageLoader
from ..system.pickling import by_value
from . import places

MOST_KEYS = 50_000
NEIGHBOURS = 4


class Passes:
    """A generator function, as something that can be iterated again and again."""

    def __init__(self, function: Callable[[], Iterator[Any]]) -> None:
        self.function = function

    def __iter__(self) -> Iterator[Any]:
        return self.function()


class Ready:
    """Stands in for a wrapper's DataLoader, with one batch that is already loaded."""

    def __init__(self, loader: DataLoader, batch: Any) -> None:
        self._loader, self._batches = loader, [batch]

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def __len__(self) -> int:
        return len(self._loader)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._batches)


def _loaders_in(wrapper: Any, depth: int = 3) -> Iterator[tuple[Any, str]]:
    for name, value in getattr(wrapper, "__dict__", {}).items():
        if isinstance(value, DataLoader):
            yield wrapper, name
        elif depth and isinstance(value, Iterable):
            yield from _loaders_in(value, depth - 1)


def _fetches_batches(dataset: Any) -> bool:
    if isinstance(dataset, Subset) and type(dataset).__getitems__ is Subset.__getitems__:
        return _fetches_batches(dataset.dataset)
    return callable(getattr(dataset, "__getitems__", None))


class Source:
    """An item is a sample or, where the dataset gives nothing smaller, a batch."""

    def __init__(self, data: Any) -> None:
        data = Passes(data) if inspect.isgeneratorfunction(data) else data
        indexed = hasattr(data, "__getitem__") and hasattr(data, "__len__")
        if isinstance(data, str | bytes | os.PathLike | Mapping) or not (
            indexed or isinstance(data, Iterable)
        ):
            raise TypeError(
                "diagnose needs a Dataset or DataLoader, or an iterable of batches, "
                f"not {type(data).__name__}"
            )
        inner = [] if isinstance(data, DataLoader | IterableDataset) else list(_loaders_in(data))
        self._slot = inner[0] if len(inner) == 1 and isinstance(data, Iterable) else None
        self.bare = not self._slot and (indexed or isinstance(data, IterableDataset))
        self.batches: Any = DataLoader(data, batch_size=32) if self.bare else data
        loader = getattr(*self._slot) if self._slot else self.batches
        self.loader: Any = loader if isinstance(loader, DataLoader) else None
        self.dataset: Any = data if self.loader is None else loader.dataset
        self.is_image_loader = isinstance(data, ImageLoader)
        self.is_stream = self.loader is None or isinstance(self.dataset, IterableDataset)
        self.workers: int = getattr(self.loader, "num_workers", 0)
        batched = self.loader is not None and loader.batch_sampler is not None
        self._at_once = batched and not self.is_stream and _fetches_batches(self.dataset)
        self.by_sample = (batched and not self._at_once) or self.is_image_loader
        self.unit = "sample" if self.by_sample else "batch"
        self.batch_size = 1  # in items
        self.samples_per_item = 1.0
        self.keys: list[Any] = []

    def prepare(self, holds_iterator: bool) -> None:
        """Take the start of an epoch from the sampler."""
        if holds_iterator:  # running such a wrapper would use up its batches
            self._slot = None
        loader = self.loader
        if self.is_stream:
            self.batch_size = (loader.batch_size or 1) if self.by_sample else 1
            return
        order = loader.sampler if loader.batch_sampler is None else loader.batch_sampler
        groups, count = [], 0
        for key in order:
            groups.append(key)
            count += len(key) if isinstance(key, list) else 1
            if count >= MOST_KEYS:
                break
        if not self.by_sample:
            self.keys = groups
            self.samples_per_item = count / len(groups) if groups else 1
            return
        self.batch_size = len(groups[0]) if groups and not self.is_image_loader else 1
        keys = list(chain.from_iterable(groups))
        # Neighbours share files and work, which a shuffled order would hide.
        first = [key for key in keys[:NEIGHBOURS] if type(key) is int]
        if isinstance(self.dataset, Sized):
            first = [k for key in first for k in (key, key ^ 1) if k < len(self.dataset)]
        first = list(dict.fromkeys(first))
        self.keys = first + [key for key in keys if type(key) is not int or key not in first]

    def items(self, first: int | None = None) -> Iterator[Any]:
        """Items, epoch after epoch: the first few, if that is given and the dataset has keys."""
        if self.is_image_loader:  # in batches of one, since a whole batch could take seconds
            return (self.dataset.__getitems__([key]) for key in cycle(self.keys[:first]))
        if not self.is_stream:
            fetch = self.dataset.__getitems__ if self._at_once else self.dataset.__getitem__
            return map(fetch, cycle(self.keys[:first]))
        return endless(self.dataset)

    def rounds(self, size: float) -> list[Any]:
        """The keys as the loader's sampler would give them, in groups of about this size."""
        if not self.by_sample:
            return self.keys
        size = max(1, min(int(size), len(self.keys) // (8 * max(self.workers, 1))))
        return [self.keys[start : start + size] for start in range(0, len(self.keys), size)]

    def detached(self) -> "Source":
        """A copy to send to a worker, which has the dataset already."""
        twin = copy.copy(self)
        collate = SimpleNamespace(collate_fn=by_value(self.loader.collate_fn))
        vars(twin).update(batches=None, dataset=None, loader=collate, _slot=None)
        return twin

    def collate(self, items: list[Any]) -> Any:
        if self.loader is None or (self.is_image_loader and items[0].skipped):
            return items[0]
        whole = self.is_image_loader or not self.by_sample
        batch = self.loader.collate_fn(items[0] if whole else items)
        if not self._slot or not places.is_own_class(type(self.batches)):
            return batch
        setattr(*self._slot, Ready(self.loader, batch))
        try:
            return list(islice(self.batches, 1))
        finally:
            setattr(*self._slot, self.loader)


def endless(items: Iterable[Any]) -> Iterator[Any]:
    """Pass after pass, until one gives nothing."""
    empty = False
    while not empty:
        empty = True
        for item in items:
            empty = False
            yield item
