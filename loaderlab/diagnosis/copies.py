"""Tell a needless copy from a conversion, or from a copy that protects something."""

import re
import tracemalloc
from typing import Any

import numpy as np

from . import values
from .spots import Spot

LARGE = 2**16  # bytes
MOST_SEEN = 16


def _owner(array: np.ndarray) -> np.ndarray:
    return array.base if isinstance(array.base, np.ndarray) else array


def _is_own_to_give(array: np.ndarray) -> bool:
    """Made for this item, and whole, so that a copy protects nobody and frees nothing."""
    owner = _owner(array)
    fresh = owner.base is None and tracemalloc.get_object_traceback(owner) is not None
    return fresh and owner.nbytes == array.nbytes


def _are_twins(one: np.ndarray, other: np.ndarray) -> bool:
    alike = (one.dtype, one.shape, one.strides) == (other.dtype, other.shape, other.strides)
    return alike and not np.may_share_memory(one, other) and one.tobytes() == other.tobytes()


class Copies:
    """Keeps the large arrays that the reader's code handles, to compare them afterwards."""

    def __init__(self) -> None:
        self._seen: dict[int, np.ndarray] = {}
        self._fresh: set[int] = set()
        self._calls: list[tuple[Spot, str, np.ndarray, int]] = []

    def see(self, value: Any) -> None:
        for part in value if type(value) is tuple and len(value) < 8 else [value]:
            if isinstance(part, values.Block) and len(self._seen) < MOST_SEEN:
                array = values.as_array(part)
                if type(array) is np.ndarray:
                    array = _owner(array) if _is_own_to_give(_owner(array)) else array
                    if array.nbytes >= LARGE and array.flags.c_contiguous:
                        self._seen.setdefault(array.ctypes.data, array)
                        self._fresh.update([id(array)] * _is_own_to_give(array))

    def called(self, spot: Spot, name: str, owner: Any) -> None:
        """The line has called this compiled function or method."""
        if name in ("array", "tensor"):
            originals = [array for array in self._seen.values() if id(array) in self._fresh][-2:]
        elif name in ("astype", "copy") and type(owner) is np.ndarray:
            usable = owner.flags.c_contiguous and owner.flags.writeable and owner.nbytes >= LARGE
            originals = [owner] * (usable and (name == "astype" or _is_own_to_give(owner)))
            self._fresh.update(id(array) for array in originals if _is_own_to_give(array))
        else:
            return
        if len(self._calls) < MOST_SEEN:
            self._calls += [(spot, name, array, len(self._seen)) for array in originals]

    def needless(self, item: Any) -> dict[Spot, int]:
        """The copies that nothing wrote to, with their bytes."""
        returned = [values.as_array(leaf) for leaf, _ in values.leaves(item)]
        found = {}
        for spot, name, original, earlier in self._calls:
            if any(out is not None and np.may_share_memory(out, original) for out in returned):
                continue
            later = list(self._seen.values())[earlier:]
            # A copy that is used up within its line is never seen, but the line may name its type.
            spelt = re.search(rf"astype\([\w.=\"']*\b{original.dtype.name}[\"']?\)", spot.text)
            plain = name == "astype" and spelt and spot.text.count("astype(") == 1
            if (plain and id(original) in self._fresh) or any(
                _are_twins(original, array) for array in later
            ):
                found[spot] = original.nbytes
        return found
