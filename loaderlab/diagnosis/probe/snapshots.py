"""Note what a dataset holds, to see later whether it has changed. No user code is run for this."""

from collections.abc import Hashable, Iterator, Sequence
from itertools import islice
from types import FunctionType, ModuleType
from typing import Any

import numpy as np
import torch
from torch.utils.data import Subset

from .attributes import Attribute, attributes
from .generators import GENERATORS
from .lines import assignments
from .samples import NUMBERS, checksum, is_array, is_undecoded, spread, variables_of

MOST_VALUES = 500
MOST_ROWS = 4
BLANK = "blank"  # None, text or an array of one value: what a cache holds before it is filled
Path = tuple[Any, ...]
Snapshot = dict[Path, object]


def _is_shared(value: object) -> bool:
    """Whether a change to it would reach other processes."""
    from_multiprocessing = type(value).__module__.startswith("multiprocessing")
    in_file = isinstance(value, np.ndarray) and not _owns_memory(value)
    return (
        from_multiprocessing or in_file or (isinstance(value, torch.Tensor) and value.is_shared())
    )


def _owns_memory(array: np.ndarray) -> bool:
    return array.base is None or (isinstance(array.base, np.ndarray) and _owns_memory(array.base))


def _members(value: Any) -> list[tuple[Any, Any]]:
    if isinstance(value, dict):
        return [("length", dict.__len__(value)), *islice(dict.items(value), 16)]
    if type(value) in (list, tuple):
        # By index. Going through the list would make a forked worker copy all of it.
        places = range(0, len(value), len(value) // 16 + 1)
        return [("length", len(value)), *((place, value[place]) for place in places)]
    return list(variables_of(value).items())


def _values(value: object, path: Path, depth: int) -> Iterator[tuple[Path, object]]:
    """What is in a value, each with the names and keys that lead to it."""
    yield path, value
    if depth and not (is_array(value) or isinstance(value, (type, ModuleType, *GENERATORS))):
        for key, member in [] if _is_shared(value) else _members(value):
            yield from _values(member, (*path, key), depth - 1)


def _token(value: object) -> object:
    if is_array(value):
        return checksum(spread(value))
    if isinstance(value, (*NUMBERS, str, FunctionType)):
        return repr(value)
    return len(value) if type(value) is set else type(value)


def settings(dataset: object) -> Snapshot:
    """The dataset's attributes, apart from those that workers share with the main process."""
    found: Snapshot = {}
    defaults = {
        name: value
        for cls in reversed(type(dataset).__mro__)
        for name, value in vars(cls).items()
        if isinstance(value, (*NUMBERS, str)) and not name.startswith("__")
    }
    for name, attribute in (defaults | variables_of(dataset)).items():
        values = islice(_values(attribute, (name,), depth=5), MOST_VALUES)
        found |= {path: _token(value) for path, value in values if not _is_shared(value)}
    return found


def changed_settings(dataset: object, before: Snapshot) -> Iterator[Attribute]:
    """The attributes that differ from those of an earlier call of `settings`."""
    now = settings(dataset)
    names = {
        next(key for key in reversed(path) if key == path[0] or _is_attribute(key))
        for path in before.keys() & now.keys()
        if before[path] != now[path]
    }
    for name in sorted(names):
        classes: list[Hashable] = [type(found.value) for found in attributes(dataset)]
        lines = (assignments(cls).get(name) for cls in classes)
        yield Attribute(None, name, next(filter(None, lines), f"{type(dataset).__name__}.{name}"))


def _is_attribute(key: object) -> bool:
    return isinstance(key, str) and key != "length"


class Rows:
    """The stored entries for a few indices, before they are loaded."""

    def __init__(self, dataset: Any, indices: Sequence[int], only_shared: bool) -> None:
        self._indices = [int(index) for index in indices[:MOST_ROWS]]
        while type(dataset) is Subset:
            self._indices = [int(dataset.indices[index]) for index in self._indices]
            dataset = dataset.dataset
        length = len(dataset)
        self._stores = [
            found
            for found in attributes(dataset)
            if _has_an_entry_for_each(found.value, length)
            and (not only_shared or _is_shared(found.value))
        ]
        self._before = [self._entries(store.value) for store in self._stores]

    def _entries(self, store: Any) -> Snapshot:
        found: Snapshot = {}
        for index in self._indices:
            row = dict.get(store, index) if isinstance(store, dict) else store[index % len(store)]
            depth = 0 if callable(row) else 3  # a transform may keep state
            for path, value in islice(_values(row, (index,), depth), MOST_VALUES):
                found[path] = BLANK if _is_blank(value, path) else _token(value)
        return found

    def changed(self) -> list[Attribute]:
        """The stores in which an entry has changed. Filling or emptying a cache does not count."""
        changed = []
        for store, before in zip(self._stores, self._before, strict=True):
            now = self._entries(store.value)
            pairs = [
                (before[path], now.get(path, BLANK)) for path in before if path[-1] != "length"
            ]
            if any(old != new and BLANK not in (old, new) for old, new in pairs):
                changed.append(store)
        return changed


def _has_an_entry_for_each(store: Any, length: int) -> bool:
    if isinstance(store, dict):
        return True
    indexed = type(store) is list or (isinstance(store, np.ndarray | torch.Tensor) and store.ndim)
    return bool(indexed) and len(store) > 1 and length % len(store) == 0


def _is_blank(value: object, path: Path) -> bool:
    if is_array(value):
        values = spread(value)
        return is_undecoded(value) or values.size < 2 or bool((values == values.flat[0]).all())
    is_a_count = len(path) == 1 and isinstance(value, (*NUMBERS, np.bool_))  # or a flag
    return value is None or isinstance(value, str | bool) or is_a_count
