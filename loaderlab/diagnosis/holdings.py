"""Everything that a loader holds, as far as it is the loader's own to change."""

import functools
import random
import sys
from collections import deque
from collections.abc import Iterator
from itertools import islice
from types import FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset, Sampler

from . import places

Generator = random.Random | np.random.RandomState | np.random.Generator | torch.Generator
Container = dict | list | tuple | set | deque
Plain = int | float | str | bytes | None
MOST_HOLDINGS = 20_000
MOST_ITEMS = 2000  # of one container


class Holding(NamedTuple):
    value: Any
    holder: Any = None  # the object or function that has it, or its container, under `name`
    name: str = ""
    via: Any = None  # the Holding of that holder

    def is_readers(self) -> bool:
        return isinstance(self.holder, FunctionType) or places.is_own_class(type(self.holder))

    def label(self) -> str:
        if isinstance(self.holder, FunctionType):
            return self.name
        return f"{type(self.holder).__name__}.{self.name}"

    def origin(self) -> str | None:
        """The reader's line that sets or uses it, or whatever holds it."""
        if self.holder is None:
            return None
        functions = [self.holder]
        if not isinstance(self.holder, FunctionType):
            functions = [f for kind in type(self.holder).__mro__ for f in vars(kind).values()]
        uses = ("LOAD_ATTR", "LOAD_GLOBAL", "LOAD_DEREF")
        lines = (places.first_line(functions, ops, self.name) for ops in (["STORE_ATTR"], uses))
        return next(filter(None, lines), None) or (self.via and self.via.origin())


def is_open_to_us(value: Any) -> bool:
    """Other objects, such as connections and open archives, must keep in step with the world."""
    if isinstance(value, type):
        return places.is_own_class(value)
    if isinstance(value, ModuleType | FunctionType | MethodType) or not hasattr(value, "__dict__"):
        return False
    parts = Dataset | DataLoader | Sampler | SimpleNamespace
    if isinstance(value, parts) or callable(value) or places.is_own_class(type(value)):
        return True
    wraps = any(isinstance(part, DataLoader | Sampler) for part in vars(value).values())
    return wraps and not isinstance(value, Iterator)


def global_names(function: FunctionType) -> list[str]:
    codes = [function.__code__]
    for code in codes:
        codes += [inner for inner in code.co_consts if isinstance(inner, type(code))]
    return [name for code in codes for name in code.co_names if name in function.__globals__]


def _inside(held: Holding) -> Iterator[Holding]:
    value = held.value
    if isinstance(value, Container):
        items = islice(value.values() if isinstance(value, dict) else value, MOST_ITEMS)
        yield from (held._replace(value=item) for item in items if not isinstance(item, Plain))
    elif isinstance(value, MethodType):
        yield from (held._replace(value=part) for part in (value.__self__, value.__func__))
    elif isinstance(value, functools.partial):
        yield held._replace(value=(value.func, value.args, value.keywords))
    elif isinstance(value, FunctionType):
        if places.is_own_code(value.__code__, value.__globals__):
            yield from (Holding(value.__globals__[n], value, n) for n in global_names(value))
            cells = zip(value.__code__.co_freevars, value.__closure__ or (), strict=True)
            yield from (Holding(cell, value, name) for name, cell in cells)
            yield held._replace(value=value.__defaults__)
    elif type(value).__name__ == "cell" and "empty" not in repr(value):
        yield held._replace(value=value.cell_contents)
    elif is_open_to_us(value):
        yield from (Holding(item, value, name, held) for name, item in list(vars(value).items()))
        if not isinstance(value, type):
            for kind in type(value).__mro__:
                own = places.is_own_class(kind)
                yield from [Holding(kind)] * own
                for name, item in list(vars(kind).items()):
                    if own or isinstance(item, Generator):
                        yield Holding(item, value, name, held)


def holdings(root: Any) -> list[Holding]:
    """Nearest first, and what is under a name before the items of a long container."""
    found, seen = list[Holding](), set[int]()
    soon, later = deque([Holding(root)]), deque[Holding]()
    while (soon or later) and len(found) < MOST_HOLDINGS:
        held = (soon or later).popleft()
        if id(held.value) not in seen and not isinstance(held.value, Plain):
            seen.add(id(held.value))
            found.append(held)
            long = isinstance(held.value, Container) and len(held.value) > 64
            (later if long else soon).extend(_inside(held))
    return found


def weight(value: Any, depth: int = 5) -> float:
    """Roughly, the bytes of the Python objects in a container."""
    if hasattr(type(value), "iloc"):  # pandas keeps objects in the columns of that type
        columns = [column for _, column in value.items()] if value.ndim == 2 else [value]
        return sum(weight(column.to_numpy()) for column in columns if column.dtype == object)
    if isinstance(value, np.ndarray):
        count, items = (value.size, value.flat) if value.dtype == object else (0, iter(()))
        own = 112
    elif isinstance(value, Container):
        count, items = len(value), iter(value.values() if isinstance(value, dict) else value)
        own = sys.getsizeof(value)
    else:
        attributes = getattr(value, "__dict__", None) if depth and not callable(value) else None
        own = min(sys.getsizeof(value), 4096)  # of a large object, only the first page is written
        return own + (weight(attributes, depth - 1) if isinstance(attributes, dict) else 0)
    chosen: list[Any] = list(islice(items, 8 if depth else 0))
    return own + sum(weight(item, depth - 1) for item in chosen) * count / max(len(chosen), 1)
