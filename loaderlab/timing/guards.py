"""Refuse arms that change what they read: every later call would be doing other work."""

import dis
import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from types import CodeType
from typing import Any

import numpy as np

from .outputs import digest, parts
from .snapshots import Snapshot, memory_of, reachable, same_bytes, snapshot

Arm = Callable[..., Any]
MOST_WATCHED = 2**30  # bytes: a snapshot is a copy
REMEDY = (
    "so later calls would be given other values. Make the arm work on a copy, such as "
    "`x = x.copy()`, and give every arm that same cost. Your data has been put back."
)


def _restore(snapshots: Sequence[Snapshot]) -> bool:
    """Returns whether there was anything to put back."""
    changed = [taken for taken in snapshots if not taken.intact()]
    for taken in changed:
        taken.restore()
    return bool(changed)


class Inputs:
    """Snapshots of the items of `over`. The arms get the originals, whose layout may matter."""

    def __init__(self, items: Sequence[Any]) -> None:
        taken: dict[int, Snapshot | None] = {}
        room = MOST_WATCHED
        self._snapshots: list[list[Snapshot]] = []
        for item in items:
            held = list(reachable(item, set()))
            for part in held:
                size = getattr(part, "nbytes", 0) if memory_of(part) is not None else 0
                if id(part) not in taken and size <= room:
                    taken[id(part)], room = snapshot(part), room - size
            self._snapshots.append([found for part in held if (found := taken.get(id(part)))])

    @contextmanager
    def watching(self, culprit: str, index: int | None = None) -> Iterator[None]:
        """Watch one item, or all. They are put back whatever happens."""
        watched = self._snapshots if index is None else self._snapshots[index : index + 1]
        try:
            yield
        finally:
            changed = _restore([taken for item in watched for taken in item])
        if changed:
            raise ValueError(f"{culprit} changes its input in place, {REMEDY}")


def _global_names(code: CodeType) -> Iterator[str]:
    yield from (step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL")
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _global_names(constant)


def captured_by(arm: Any, seen: set[int], home: str | None = None) -> Iterator[Any]:
    """What an arm can reach without being given it, through functions of its own module."""
    held: list[Any] = [arm]
    if isinstance(arm, partial):
        held = [arm.func, *arm.args, *arm.keywords.values()]
    elif inspect.isfunction(arm):
        if (home := home or arm.__module__) != arm.__module__:
            return
        held = [arm.__globals__.get(name) for name in _global_names(arm.__code__)]
        held += [*(arm.__defaults__ or ()), *(arm.__kwdefaults__ or {}).values()]
        for cell in arm.__closure__ or ():
            with suppress(ValueError):  # not yet assigned
                held.append(cell.cell_contents)
    elif hasattr(arm, "__self__"):
        held = [arm.__self__]
    for value in (found for item in held for found in reachable(item, seen)):
        yield value
        if isinstance(value, partial) or inspect.isroutine(value):
            yield from captured_by(value, seen, home)


def _is_numeric(memory: np.ndarray) -> bool:
    return memory.dtype.kind in "buifc" and memory.size > 1  # one number is a counter or a clock


def _scramble(memory: np.ndarray, where: Any = True) -> None:
    """Make every value another one. Zeros and ones are safe even as indices."""
    np.copyto(memory, memory == 0, where=where)


class Captured:
    """The arrays that arms reach by closure or by name. Some are inputs, and some are scratch.

    An arm may overwrite one, as `out=` does, if its answer does not depend on what was there.
    """

    def __init__(self, arms: Mapping[str, Arm]) -> None:
        seen: set[int] = set()
        self._arrays: list[tuple[np.ndarray, np.ndarray]] = []
        room = MOST_WATCHED
        for value in (found for arm in arms.values() for found in captured_by(arm, seen)):
            memory = None if isinstance(value, np.memmap) else memory_of(value)
            if memory is not None and _is_numeric(memory) and memory.nbytes <= room:
                self._arrays.append((memory, memory.copy("K")))
                room -= memory.nbytes

    def _changed(self) -> list[tuple[np.ndarray, np.ndarray]]:
        return [pair for pair in self._arrays if not same_bytes(*pair)]

    def restore(self) -> None:
        for memory, before in self._changed():
            np.copyto(memory, before)

    @contextmanager
    def watching(self, name: str, call: Callable[[], Any]) -> Iterator[None]:
        """Leave the arrays as they were found, so that no arm inherits another's answer."""
        try:
            yield
            written = [(memory, memory != before) for memory, before in self._changed()]
            if written and self._reads(call, written):
                raise ValueError(f"Arm {name!r} changes an array that it also reads, {REMEDY}")
        finally:
            self.restore()

    def _reads(self, call: Callable[[], Any], written: list[tuple[np.ndarray, Any]]) -> bool:
        def answer(scrambled: bool) -> bytes:
            self.restore()
            for memory, where in written if scrambled else ():
                _scramble(memory, where)
            return digest(call())

        usual = answer(False)
        if usual != answer(False):  # a random arm, whose answer says nothing either way
            return False
        try:
            with np.errstate(all="ignore"):
                return answer(True) != usual
        except Exception:  # the scrambled values upset it, so it read them
            return True


def buffers(output: Any) -> list[np.ndarray]:
    """The memory behind each array of a finished output, if an arm could have written to it."""
    arrays = (part for _, part in parts(output) if not isinstance(part, np.memmap))
    writable = (a for a in arrays if not isinstance(a, np.ndarray) or a.flags.writeable)
    return [m for m in map(memory_of, writable) if m is not None and _is_numeric(m)]


@contextmanager
def wiped(buffer: np.ndarray) -> Iterator[None]:
    before = buffer.copy("K")
    try:
        _scramble(buffer)
        yield
    finally:
        np.copyto(buffer, before)
