"""Look into a sample: how large it is, and whether it has been seen before."""

import hashlib
import math
import os
from collections.abc import Hashable, Iterator, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import torch
from PIL import Image

from .places import is_own_class

Block = np.ndarray | torch.Tensor | Image.Image
Name = str | os.PathLike
Scalar = Name | bytes | int | float | np.generic | None
MOST_ITEMS = 64  # of one container; the others are taken to be like them
MOST_HASHED = 200_000


def leaves(value: Any, weight: float = 1, depth: int = 5) -> Iterator[tuple[Any, float]]:
    """What a nest of containers holds, each with the number of items that it stands for."""
    if isinstance(value, Mapping) and (isinstance(value, dict) or hasattr(value, "data")):
        value = list(value.values())  # other mappings, such as open files, load what is asked for
    elif hasattr(type(value), "iloc"):
        value = value.to_numpy()
    elif is_own_class(type(value)) and not callable(value) and not hasattr(value, "__len__"):
        value = list(getattr(value, "__dict__", {}).values()) or value
    if depth and isinstance(value, list | tuple):
        chosen = value[:: len(value) // MOST_ITEMS + 1]
        for item in chosen:
            yield from leaves(item, weight * len(value) / len(chosen), depth - 1)
    else:
        yield value, weight


def _count(leaf: Any) -> int:
    if isinstance(leaf, Image.Image):
        return leaf.width * leaf.height * len(leaf.getbands())
    if isinstance(leaf, np.ndarray | torch.Tensor):
        return leaf.size if isinstance(leaf, np.ndarray) else leaf.numel()
    return len(leaf) if isinstance(leaf, bytes | str) else 1


def count_values(value: Any) -> int:
    return round(sum(_count(leaf) * weight for leaf, weight in leaves(value)))


def count_bytes(value: Any) -> int:
    sizes = (_count(leaf) * getattr(leaf, "itemsize", 1) * n for leaf, n in leaves(value))
    return round(sum(sizes))


def is_plain(value: Any) -> bool:
    """Whether all of it can be looked into, so that its counts are true."""
    return all(isinstance(leaf, Block | Scalar) for leaf, _ in leaves(value))


def largest_block(value: Any) -> Any:
    blocks = (leaf for leaf, _ in leaves(value) if isinstance(leaf, Block))
    return max(blocks, key=_count, default=None)


def is_undecoded(value: Any) -> bool:
    """Pillow decodes on first use, so that an innocent step or line can seem to be slow."""
    return isinstance(value, Image.Image) and bool(getattr(value, "tile", None))


def describe(value: Any) -> str:
    block = largest_block(value)
    if block is None:
        return type(next(leaves(value), (value,))[0]).__name__
    if isinstance(block, Image.Image):
        dtype = {"F": "float32", "I": "int32", "I;16": "uint16"}.get(block.mode, "uint8")
        return f"{block.width}x{block.height} {block.mode} image, {dtype}"
    return f"{'x'.join(map(str, block.shape))} {str(block.dtype).removeprefix('torch.')}"


def as_array(value: Any) -> np.ndarray | None:
    """The same memory, as NumPy sees it. Tensor.numpy would leave the tensor unresizable."""
    if isinstance(value, torch.Tensor):
        with suppress(BufferError, RuntimeError, TypeError):  # sparse, or on a GPU
            plain = value.detach().as_subclass(torch.Tensor)
            return np.from_dlpack(
                plain.view(torch.int16) if plain.dtype == torch.bfloat16 else plain
            )
    return value if isinstance(value, np.ndarray) else None


def _print_of(leaf: Any) -> Hashable:
    if isinstance(leaf, torch.Tensor):
        array = as_array(leaf.cpu() if leaf.is_cuda else leaf)
        leaf = leaf if array is None else array
    if isinstance(leaf, Image.Image) and not is_undecoded(leaf):
        leaf = np.asarray(leaf)
    if isinstance(leaf, np.ndarray):
        pointers = leaf.dtype.hasobject
        stride = math.ceil(leaf.size / (MOST_ITEMS if pointers else MOST_HASHED)) | 1
        thinned = leaf.flat[::stride]
        leaf = repr(thinned.tolist()).encode() if pointers else thinned.tobytes()
    if isinstance(leaf, bytes):
        return hashlib.sha1(leaf, usedforsecurity=False).hexdigest()
    return repr(leaf) if isinstance(leaf, Scalar) else None


def fingerprint(value: Any) -> tuple[Hashable, ...]:
    """Equal for equal values, in any process. A part that cannot be looked into gives None."""
    return tuple(_print_of(leaf) for leaf, _ in leaves(value))
