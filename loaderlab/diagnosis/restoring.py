"""Put a loader back as it was found."""

import io
import pickle
import random
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from multiprocessing.sharedctypes import Synchronized
from types import CellType, FunctionType
from typing import Any

import numpy as np
import torch
from torch.utils.data import DataLoader, Sampler

from ..timing.snapshots import Snapshot, snapshot
from . import places
from .holdings import Generator, Holding, global_names, holdings, is_open_to_us
from .values import as_array

MOST_BYTES = 64 * 2**20  # of arrays to keep a copy of
ABSENT = object()


def _of_state(get: Callable[[], Any], put: Callable[[Any], Any]) -> Snapshot:
    def comparable(state: Any) -> Any:
        return state.tolist() if isinstance(state, torch.Tensor) else pickle.dumps(state)

    before = get()
    return Snapshot(lambda: comparable(get()) == comparable(before), lambda: put(before))


def _of_names(
    names: Callable[[], Iterable[str]], values: Any, put: Callable[..., Any], drop: Any
) -> Snapshot:
    before = {name: values[name] for name in names()}

    def changed() -> list[str]:
        every = {*before, *names()}
        return [n for n in every if values.get(n, ABSENT) is not before.get(n, ABSENT)]

    def restore() -> None:
        for name in changed():
            put(name, before[name]) if name in before else drop(name)

    return Snapshot(lambda: not changed(), restore)


def _snapshot(value: Any) -> Snapshot | None:
    if isinstance(value, np.random.Generator):
        bits = value.bit_generator
        return _of_state(lambda: bits.state, lambda state: setattr(bits, "state", state))
    if isinstance(value, np.random.RandomState | torch.Generator):
        return _of_state(value.get_state, value.set_state)
    if isinstance(value, random.Random) and not isinstance(value, random.SystemRandom):
        return _of_state(value.getstate, value.setstate)
    if isinstance(value, Synchronized):
        return _of_state(lambda: value.value, lambda state: setattr(value, "value", state))
    if isinstance(value, io.IOBase):
        if value.closed or value.writable() or not value.seekable():
            return None
        return _of_state(lambda: value.closed or value.tell(), value.seek)
    if hasattr(type(value), "cache_clear") and not value.cache_info().currsize:
        return Snapshot(lambda: not value.cache_info().currsize, value.cache_clear)
    if isinstance(value, CellType) and "empty" not in repr(value):
        kept = value.cell_contents
        return Snapshot(
            lambda: value.cell_contents is kept, lambda: setattr(value, "cell_contents", kept)
        )
    if isinstance(value, FunctionType) and places.is_own_code(value.__code__, value.__globals__):
        space = value.__globals__
        return _of_names(lambda: global_names(value), space, space.__setitem__, space.pop)
    if isinstance(value, type) and is_open_to_us(value):
        put, drop = (lambda *a: setattr(value, *a)), (lambda name: delattr(value, name))
        return _of_names(vars(value).keys, vars(value), put, drop)
    if isinstance(value, torch.Tensor):
        return snapshot(as_array(value))
    if isinstance(value, dict | list | set | deque | np.ndarray):
        return snapshot(value)
    if is_open_to_us(value):
        return snapshot(vars(value))
    return None


def _is_spent_by_use(held: Holding) -> bool:
    """A generator or the like. The reader's own iterator classes are put back like any object."""
    restorable = isinstance(held.value, io.IOBase) or is_open_to_us(held.value)
    return isinstance(held.value, Iterator) and not restorable and not _is_workers(held)


def _is_workers(held: Holding) -> bool:
    """A DataLoader has no public way to leave its persistent workers out of a pass."""
    return isinstance(held.holder, DataLoader) and held.name == "_iterator"


class Keeper:
    """Remembers what a loader holds. `reset` before each examination, and `restore` at the end."""

    def __init__(self, data: Any) -> None:
        self.holdings = holdings(data)
        self._snapshots: list[tuple[Holding, Snapshot]] = []
        room = MOST_BYTES
        for held in self.holdings:
            if isinstance(held.value, np.ndarray | torch.Tensor):
                dense = getattr(held.value, "layout", torch.strided) == torch.strided
                if not dense or isinstance(held.value, np.memmap) or held.value.nbytes > room / 2:
                    continue
                room -= held.value.nbytes
            try:
                if taken := _snapshot(held.value):
                    self._snapshots.append((held, taken))
            except OSError:  # a text file that is being iterated cannot tell its position
                continue
        self.holds_iterator = any(map(_is_spent_by_use, self.holdings))

    def changed(self) -> list[Holding]:
        return [held for held, taken in self._snapshots if not taken.intact()]

    def used_generators(self) -> list[Holding]:
        shared = np.random.get_state.__self__, torch.default_generator  # type: ignore[attr-defined]
        used = [held for held in self.changed() if isinstance(held.value, Generator)]
        used = [held for held in used if not isinstance(held.holder, DataLoader | Sampler)]
        return [held for held in used if held.value not in shared]

    def filled(self) -> list[Holding]:
        changed = [held for held in self.changed() if isinstance(held.value, dict | list)]
        return [held for held in changed if len(held.value) > 4 and held.is_readers()]

    def restore(self) -> None:
        for held, taken in self._snapshots:
            closed = isinstance(held.value, io.IOBase) and held.value.closed
            if not closed and not taken.intact():
                taken.restore()

    def reset(self) -> None:
        """As found, but with its persistent workers set aside, so that they are not disturbed."""
        self.restore()
        for held in filter(_is_workers, self.holdings):
            setattr(held.holder, held.name, None)
