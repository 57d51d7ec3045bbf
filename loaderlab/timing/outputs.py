"""Take an output apart: from nested containers to the arrays and other values in them."""

import dataclasses
import re
import sys
from collections import UserDict, deque
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
from PIL import Image

SCALARS = int, float, str  # tested first, because a list may hold a great many
NOT_IN_NUMPY = "bfloat|float8|qu?int"  # torch's dtypes that are compared as float32


def is_tensor(value: Any) -> bool:
    """Is it a torch tensor? There can be none unless the user has imported torch."""
    return isinstance(value, getattr(sys.modules.get("torch"), "Tensor", ()))


def is_loader(value: Any) -> bool:
    """Is it a DataLoader, or a wrapper of one?"""
    return hasattr(value, "batch_sampler")


def is_dataset(value: Any) -> bool:
    """Is it a torch Dataset? There can be none unless the user has imported torch."""
    return isinstance(value, getattr(sys.modules.get("torch.utils.data"), "Dataset", ()))


def is_pandas(value: Any) -> bool:
    """Is it a DataFrame or a Series? This tells without importing pandas."""
    return hasattr(type(value), "iloc")


def is_container(value: Any) -> bool:
    """Does it hold its members in memory, so that going through them changes nothing?"""
    kind = type(value)
    return issubclass(kind, (dict, UserDict, list, tuple, deque)) or dataclasses.is_dataclass(kind)


def has_members(value: Any) -> bool:
    """Is it a container, or something that makes its members on demand?"""
    return not isinstance(value, SCALARS) and (
        isinstance(value, (Mapping, Iterator)) or is_container(value) or is_loader(value)
    )


def members(value: Any) -> Iterable[tuple[Any, Any]]:
    """The keys and members of anything that `has_members`. An iterator is used up."""
    if isinstance(value, Mapping):
        return value.items()
    if dataclasses.is_dataclass(value):
        fields = dataclasses.fields(value)
        return [(field.name, getattr(value, field.name)) for field in fields if field.compare]
    return enumerate(value)


def parts(value: Any, where: str = "output") -> Iterator[tuple[str, Any]]:
    """Everything in a value that has no members, each with a place such as "output[1]['label']"."""
    if not has_members(value):
        yield where, value
        return
    found = list(members(value))
    if not found:  # an empty list of boxes is not the same as no list
        yield where, ()
    if isinstance(value, Mapping):  # the order of its keys is no part of an answer
        found.sort(key=lambda member: repr(member[0]))
    for key, member in found:
        yield from parts(member, f"{where}[{key!r}]")


def leaves(output: Any, where: str = "output") -> Iterator[tuple[str, Any]]:
    """Like `parts`, but tensors, images and columns of floats come as NumPy arrays."""
    for place, part in parts(output, where):
        if is_pandas(part):
            yield from _pandas_leaves(part, place)
        elif is_tensor(part):
            yield from _tensor_leaves(part, place)
        elif isinstance(part, Image.Image):
            yield place, np.asarray(part)
            if part.mode == "P":  # its values are indices, which a mask needs even if all are black
                yield f"{place}.palette", part.getpalette()
        elif not isinstance(part, (np.ndarray, np.generic)):
            yield place, part
        elif part.dtype.kind in "OV" or isinstance(part, str):  # objects, records or one string
            yield from leaves(part.tolist(), place)
        elif np.ma.is_masked(part):
            yield from leaves({"mask": np.ma.getmask(part), "data": np.ma.compressed(part)}, place)
        else:
            yield place, np.asarray(part)


def _tensor_leaves(tensor: Any, where: str) -> Iterator[tuple[str, Any]]:
    if tensor.is_nested:
        yield from leaves(tensor.unbind(), where)
        return
    dense = tensor.to_dense()
    if re.search(NOT_IN_NUMPY, str(dense.dtype)):
        dense = dense.dequantize()
    yield where, dense.numpy(force=True)


def _pandas_leaves(table: Any, where: str) -> Iterator[tuple[str, Any]]:
    """All but floats, which may have a tolerance, stay pandas objects for pandas to compare."""
    for name, axis in zip(("index", "columns"), table.axes, strict=False):
        yield f"{where}.{name}", axis
        yield f"{where}.{name}.names", axis.names
    for name, column in table.items() if table.ndim == 2 else [(table.name, table)]:
        yield f"{where}[{name!r}]", column.to_numpy() if column.dtype.kind == "f" else column
