"""Notice that a value has been changed in place, and put it back."""

import array
import copy
import operator
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from types import ModuleType, SimpleNamespace
from typing import Any

import numpy as np
from PIL import Image

from .outputs import is_tensor

SCALARS = (int, float, complex, str, bytes, type(None))


def reachable(value: Any, seen: set[int], attributes: bool = True) -> Iterator[Any]:
    """The value, what is in its containers, and the public attributes of the first objects met."""
    if isinstance(value, SCALARS) or id(value) in seen:
        return
    seen.add(id(value))
    yield value
    if isinstance(value, dict | list | tuple | deque):
        for item in value.values() if isinstance(value, dict) else value:
            if not isinstance(item, SCALARS):
                yield from reachable(item, seen, attributes)
    elif attributes and not isinstance(value, ModuleType | type | Image.Image):
        for name, item in list(getattr(value, "__dict__", {}).items()):
            if not name.startswith("_"):
                yield from reachable(item, seen, attributes=False)


def memory_of(value: Any) -> np.ndarray | None:
    """A writable view of the numbers in an array, a buffer or a tensor in the host's memory."""
    if is_tensor(value):
        try:
            return value.detach().numpy()
        except (TypeError, RuntimeError):  # on a GPU, or of a type that NumPy lacks
            return None
    if isinstance(value, array.array | memoryview):
        value = np.asarray(value)
    if not isinstance(value, np.ndarray):
        return None
    if value.flags.writeable:
        return np.asarray(value)
    # torch writes into read-only arrays, so they too may need putting back.
    layout = {**value.__array_interface__, "data": (value.ctypes.data, False)}
    return np.asarray(SimpleNamespace(__array_interface__=layout, owner=value))


def same_bytes(one: np.ndarray, other: np.ndarray) -> bool:
    if one.dtype.names or one.dtype.kind == "T":  # padding and pointers are no part of the value
        return bool(np.array_equal(one, other)) or one.tobytes() == other.tobytes()
    return one.tobytes() == other.tobytes()


class Snapshot:
    """One value as it was. `intact` says whether it still is, and `restore` makes it so."""

    def __init__(self, intact: Callable[[], bool], restore: Callable[[], Any]) -> None:
        self.intact, self.restore = intact, restore


def _of_array(value: Any, memory: np.ndarray) -> Snapshot:
    before, shape = memory.copy("K"), getattr(value, "shape", None)
    strides = value.stride() if is_tensor(value) else None

    def restore() -> None:
        np.copyto(memory, before)
        if getattr(value, "shape", None) == shape:
            return
        if strides is None:
            value.shape = shape
        else:
            value.as_strided_(shape, strides)

    return Snapshot(
        lambda: getattr(value, "shape", None) == shape and same_bytes(memory, before), restore
    )


def _of_tensor(tensor: Any) -> Snapshot:
    before = tensor.detach().clone()
    return Snapshot(
        lambda: bool(((tensor == before) | ((tensor != tensor) & (before != before))).all()),
        lambda: tensor.detach().copy_(before),
    )


def _of_image(image: Image.Image) -> Snapshot:
    before = image.copy()

    def state(of: Image.Image) -> tuple[Any, ...]:
        return of.mode, of.size, of.getpalette(), of.tobytes()

    return Snapshot(lambda: state(image) == state(before), lambda: vars(image).update(vars(before)))


def _of_container(container: Any) -> Snapshot:
    before = copy.copy(container)

    def members(of: Any) -> Any:
        return [*of, *of.values()] if isinstance(of, Mapping) else of

    def intact() -> bool:
        if isinstance(container, set | bytearray):
            return container == before
        same = map(operator.is_, members(container), members(before))
        return len(container) == len(before) and all(same)

    def restore() -> None:
        container.clear()
        (container.update if isinstance(container, dict | set) else container.extend)(before)

    return Snapshot(intact, restore)


def snapshot(value: Any) -> Snapshot | None:
    """None for what cannot be changed in place, or cannot be looked into."""
    if isinstance(value, np.memmap) and value.mode == "r":
        return None
    if (memory := memory_of(value)) is not None:
        return _of_array(value, memory)
    if is_tensor(value) and str(value.layout) == "torch.strided" and not value.is_meta:
        return _of_tensor(value)
    if isinstance(value, Image.Image):
        return _of_image(value)
    if isinstance(value, dict | list | set | deque | bytearray):
        return _of_container(value)
    return None
