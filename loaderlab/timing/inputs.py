"""Copy an input, and see whether a function changed the copy. Nothing here writes to an input.

Only data is copied: arrays, tensors, images, tables, and the containers and objects that hold
them. Anything else, such as an open file or a model, is shared between an input and its copy.
"""

import array
import copy
import math
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import xxhash
from PIL import Image

from .outputs import is_container, is_pandas, is_tensor, leaves, members


def _is_data(value: Any) -> bool:
    types = np.ndarray, Image.Image, array.array, bytearray, set
    return isinstance(value, types) or is_tensor(value) or is_pandas(value)


def _data_attributes(value: Any) -> list[Any]:
    """The data that an object of some other class holds directly, under public names."""
    return [
        part
        for name, part in getattr(value, "__dict__", {}).items()
        if not name.startswith("_") and _is_data(part)
    ]


def _contents(value: Any) -> Iterator[Any]:
    """Every key and every value in an input."""
    if is_container(value):
        for key, member in members(value):
            yield key
            yield from _contents(member)
    else:
        yield value
        yield from _data_attributes(value)


def size_of(value: Any) -> int:
    """Roughly how many bytes of arrays `copied` would copy."""
    return sum(
        math.prod(getattr(part, "shape", ())) * getattr(part, "itemsize", 8)
        for part in filter(_is_data, _contents(value))
    )


def copied(value: Any) -> Any:
    """A deep copy of the data in a value.

    Example:
        >>> mine = copied(batch)
        >>> before = fingerprint(mine)
        >>> function(mine)
        >>> changed = fingerprint(mine) != before
    """
    if is_tensor(value):  # deepcopy would copy all of the storage behind a slice
        return value.detach().clone().requires_grad_(value.requires_grad)
    if _is_data(value):
        return copy.deepcopy(value)
    # deepcopy can rebuild any class, and it takes the members that it finds in `ready` as they are.
    if is_container(value):
        ready = {id(member): copied(member) for _, member in members(value)}
    elif _data_attributes(value) and not hasattr(value, "__del__"):  # that may close a shared file
        ready = {id(one): copied(one) if _is_data(one) else one for one in vars(value).values()}
    else:
        return value
    with suppress(TypeError):  # the class refuses to be copied
        return copy.deepcopy(value, ready)
    return value


def _digest(data: Any) -> Iterator[Any]:
    for where, leaf in leaves(data):
        if isinstance(leaf, np.ndarray):
            yield where, leaf.shape, leaf.dtype, xxhash.xxh3_64_digest(leaf.tobytes())
        else:
            yield where, hash(repr(leaf.tolist() if hasattr(leaf, "tolist") else leaf))


def fingerprint(value: Any) -> list[Any]:
    """A summary of a value, which stays equal until its data changes. See `copied`."""
    return [list(_digest(part)) if _is_data(part) else part for part in _contents(value)]
