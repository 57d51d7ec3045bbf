"""Look inside a sample or a batch: its arrays, its size and its fingerprint."""

import math
import sys
import zlib
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

import numpy as np
import torch

CONTAINERS = list, tuple, dict, set, deque
NUMBERS = int, float, np.number
SMALLEST_PICTURE = 8  # pixels on a side


def is_image(value: object) -> bool:
    """There can be no Pillow image unless the job has imported Pillow."""
    return isinstance(value, getattr(sys.modules.get("PIL.Image"), "Image", ()))


def is_undecoded(value: object) -> bool:
    """To look at such an image's pixels would decode it, and so change the job."""
    return is_image(value) and bool(variables_of(value).get("fp"))


def is_array(value: object) -> bool:
    return isinstance(value, np.ndarray | torch.Tensor) or is_image(value)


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
    if depth and not is_array(value) and not _is_numbers(value):
        for entry in entries(value if isinstance(value, CONTAINERS) else variables_of(value)):
            yield from contents(entry, depth - 1)


def _is_numbers(value: Any) -> bool:
    """A long list is judged by its ends."""
    if type(value) is not list or not value:
        return False
    return all(isinstance(entry, NUMBERS) for entry in (*value[:8], value[-1]))


def data_bytes(value: Any) -> int:
    """The size of the data in one value, without what is nested in it."""
    if is_image(value):
        return value.width * value.height * len(value.getbands())
    if isinstance(value, torch.Tensor):
        return value.element_size() * value.numel()
    if isinstance(value, np.ndarray):
        return value.nbytes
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


def pixel_count(value: Any) -> int:
    """Of an image, or of an array that could be one. Otherwise 0."""
    if not is_array(value) or getattr(value, "is_nested", False):
        return 0
    sides = sorted(value.size if is_image(value) else value.shape)[-2:]
    return math.prod(sides) if len(sides) == 2 and sides[0] >= SMALLEST_PICTURE else 0


def describe(array: Any) -> str:
    """The size and type of an image or array, such as "3x224x224 float32"."""
    if is_image(array):
        return f"{array.width}x{array.height} {array.mode} image"
    return "x".join(map(str, array.shape)) + " " + str(array.dtype).removeprefix("torch.")


def spread(array: Any) -> np.ndarray:
    """About a thousand of an array's values, which is enough to recognise it, and much quicker."""
    if is_image(array):
        array = np.asarray(array.size if is_undecoded(array) else array)
    step = math.prod(array.shape) // 1000 | 1  # odd, so that it does not keep to one column
    if isinstance(array, torch.Tensor):
        return array.detach().to_dense().flatten()[::step].double().numpy(force=True)
    return array.flat[::step]


def checksum(array: np.ndarray) -> int:
    return zlib.crc32(array.tobytes())


def fingerprint(sample: Any) -> tuple[int, ...]:
    """One number for each value in a sample. A whole number stands for itself."""
    numbers = []
    for value in filter(data_bytes, islice(contents(sample), 50)):
        array = spread(value) if is_array(value) else np.asarray(value)
        if array.size == 1 and array.dtype.kind in "iuf" and array.item() % 1 == 0:
            numbers.append(int(array.item()))
        else:
            numbers.append(checksum(array))
    return tuple(numbers)
