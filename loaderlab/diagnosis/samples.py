"""Look inside a sample or a batch: its arrays, its size and its fingerprint."""

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

import numpy as np
import torch
import xxhash
from PIL import Image

from ..display.units import three_figures

ARRAYS = np.ndarray, torch.Tensor, Image.Image
CONTAINERS = list, tuple, dict, set, deque
NUMBERS = int, float, np.number


def entries(container: Any) -> Iterable[Any]:
    return container.values() if isinstance(container, dict) else container


def variables_of(value: Any) -> dict[str, Any]:
    """An object's attributes, without running its __getattr__."""
    try:
        return object.__getattribute__(value, "__dict__")
    except AttributeError:
        return {}


def contents(value: Any, depth: int = 5) -> Iterator[Any]:
    """The value and everything nested in it. A list of numbers counts as one value."""
    yield value
    if depth and not isinstance(value, ARRAYS) and not _is_numbers(value):
        for entry in entries(value if isinstance(value, CONTAINERS) else variables_of(value)):
            yield from contents(entry, depth - 1)


def _is_numbers(value: Any) -> bool:
    return type(value) is list and bool(value) and isinstance(value[0], NUMBERS)


def data_bytes(value: Any) -> int:
    """The size of the data in one value, without what is nested in it."""
    if isinstance(value, Image.Image):
        return value.width * value.height * len(value.getbands())
    if isinstance(value, ARRAYS):
        return value.itemsize * (value.numel() if torch.is_tensor(value) else value.size)  # type: ignore
    if isinstance(value, str | bytes):
        return len(value)
    if _is_numbers(value):
        return 8 * len(value)
    return 8 if isinstance(value, NUMBERS) else 0


def memory_of(container: Any, most: float) -> float:
    """Estimate the bytes that a container's entries take, counting up to `most` for each value."""
    first = list(islice(entries(container), 16))
    total = sum(
        32 * len(value) if _is_numbers(value) else min(data_bytes(value) + 64, most)
        for entry in first
        for value in islice(contents(entry), 1000)
    )
    return total * len(container) / len(first)


def megabytes(count: float) -> str:
    return f"{three_figures(count / 1e6)} MB" if count >= 1e4 else f"{count:,.0f} bytes"


def describe(array: Any) -> str:
    """The size and type of an image or array, such as "3x224x224 float32"."""
    if isinstance(array, Image.Image):
        return f"{array.width}x{array.height} {array.mode} image"
    return "x".join(map(str, array.shape)) + " " + str(array.dtype).removeprefix("torch.")


def fingerprint(sample: Any) -> tuple[int, ...]:
    """One number for each value in a sample. A whole number stands for itself."""
    numbers = []
    for value in filter(data_bytes, islice(contents(sample), 50)):
        if torch.is_tensor(value):  # a spread of its values is enough, and much quicker
            value = (
                value.to_dense().flatten()[:: value.numel() // 999 + 1].double().numpy(force=True)
            )
        array = np.asarray(value)
        if array.size == 1 and array.dtype.kind in "iuf" and array.item() % 1 == 0:
            numbers.append(int(array.item()))
        else:
            numbers.append(xxhash.xxh3_64_intdigest(array.tobytes()))
    return tuple(numbers)
