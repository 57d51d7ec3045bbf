"""Copy an input, and see whether a function changed the copy. Nothing here writes to an input.

Only data is copied: arrays, tensors, images, tables, and the containers and objects that hold
them. Anything else, such as an open file or a model, is shared between an input and its copy.
"""

import array
import copy
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import islice
from typing import Any

import numpy as np
import xxhash
from PIL import Image

from .outputs import is_container, is_pandas, is_tensor, leaves, members


def _is_data(value: Any) -> bool:
    types = np.ndarray, Image.Image, array.array, bytearray, set
    return isinstance(value, types) or is_tensor(value) or is_pandas(value)


def _holds_data(value: Any) -> bool:
    """A container is judged by its first members, since a dataset may list a million paths."""
    if is_container(value):
        return any(_holds_data(member) for _, member in islice(members(value), 100))
    return _is_data(value)


def _copied_parts(value: Any) -> dict[Any, Any]:
    """An object's public attributes that hold data, and its members if it is a container."""
    return {
        name: part
        for name, part in getattr(value, "__dict__", {}).items()
        if not name.startswith("_") and _holds_data(part)
    } | dict(members(value) if is_container(value) else ())


def _contents(value: Any) -> Iterator[Any]:
    """Every key and every value in an input."""
    if not is_container(value):
        yield value
    if not _is_data(value):
        for key, part in _copied_parts(value).items():
            yield key
            yield from _contents(part)


def size_of(value: object) -> int:
    """Roughly how many bytes `copied` would copy."""
    total = 0
    for part in filter(_is_data, _contents(value)):
        count = part.numel() if is_tensor(part) else int(np.prod(getattr(part, "size", 0)))
        total += count * getattr(part, "itemsize", 8)
    return total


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
    parts = _copied_parts(value).values()
    if (parts or is_container(value)) and not hasattr(value, "__del__"):  # it may close a file
        # deepcopy can rebuild any class, and it takes what it finds in `ready` as it is.
        # A UserDict keeps its members in an attribute, which must not be shared.
        shared = {} if isinstance(value, Mapping) else getattr(value, "__dict__", {})
        ready = {id(attribute): attribute for attribute in shared.values()}
        with suppress(TypeError):  # the class refuses to be copied
            return copy.deepcopy(value, ready | {id(part): copied(part) for part in parts})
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
