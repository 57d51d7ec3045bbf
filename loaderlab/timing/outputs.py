"""Whatever an arm returns: flattened, finished, or kept safe from the next call."""

import copy
import dataclasses
import hashlib
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from PIL import Image

PIECE = 2**18  # values; large arrays are worked through this many at a time
Leaf = tuple[str, Any]


def is_tensor(value: Any) -> bool:
    return hasattr(value, "detach") and hasattr(value, "dtype")


def _is_record(value: Any) -> bool:
    return dataclasses.is_dataclass(value) and not isinstance(value, type)


def parts(output: Any, where: str = "output") -> Iterator[Leaf]:
    """Whatever is not a container, with its place. Iterators are used up as this is."""
    if isinstance(output, Mapping):
        for key in sorted(output, key=repr):
            yield from parts(output[key], f"{where}[{key!r}]")
    elif isinstance(output, list | tuple | Iterator):
        for number, item in enumerate(output):
            yield from parts(item, f"{where}[{number}]")
    elif _is_record(output):
        for field in dataclasses.fields(output):
            if field.compare:
                yield from parts(getattr(output, field.name), f"{where}.{field.name}")
    else:
        yield where, output


def leaves(output: Any) -> Iterator[Leaf]:
    """`parts`, with all that holds numbers as a NumPy array. They are not copied."""
    for where, part in parts(output):
        if is_tensor(part):
            part = part.detach().cpu().resolve_conj()
            part = (part.float() if "bfloat" in str(part.dtype) else part).numpy()
        elif isinstance(part, Image.Image) and part.mode == "P":
            part = part.convert("RGBA")
        elif isinstance(part, np.ma.MaskedArray) and np.ma.is_masked(part):
            yield f"{where}.mask", np.ma.getmaskarray(part)
            part = part.compressed()
        numbers = isinstance(part, Image.Image | float) or hasattr(part, "__array__")
        yield where, np.asarray(part) if numbers else part


def pieces(*arrays: np.ndarray) -> Iterator[Any]:
    """Matching flat runs of arrays of one shape, whatever their layouts."""
    flags: Any = ["external_loop", "buffered", "refs_ok", "zerosize_ok"]
    return iter(np.nditer(arrays, flags, buffersize=PIECE, order="C"))


def kept(output: Any) -> Any:
    """A finished copy, which no later call can rewrite. Iterators become lists."""
    if isinstance(output, np.ndarray):
        return output.copy("K")
    if is_tensor(output):
        return output.detach().clone()
    if isinstance(output, dict):
        mapping = copy.copy(output)
        mapping.update((key, kept(value)) for key, value in output.items())
        return mapping
    if isinstance(output, Iterator) or type(output) is list:
        return [kept(item) for item in output]
    if isinstance(output, tuple):
        return getattr(type(output), "_make", tuple)(map(kept, output))
    if isinstance(output, memoryview):
        return np.array(output).data
    if _is_record(output):
        record = copy.copy(output)
        for field in dataclasses.fields(output):
            object.__setattr__(record, field.name, kept(getattr(output, field.name)))
        return record
    holds_values = isinstance(output, Image.Image | bytearray | set | list | Mapping)
    if holds_values or hasattr(output, "__array__") or hasattr(output, "buffer_info"):
        return output.copy() if hasattr(output, "copy") else copy.copy(output)
    return output


def is_unfinished(output: Any) -> bool:
    """Does it hold an iterator, or an image that has been opened and not yet decoded?"""
    if isinstance(output, Mapping):
        return any(map(is_unfinished, output.values()))
    if isinstance(output, list | tuple):
        return any(map(is_unfinished, output))
    if isinstance(output, Image.Image):
        return bool(getattr(output, "tile", None))
    return isinstance(output, Iterator)


def finish(output: Any) -> None:
    """Do the work that an output has put off, or its arm would win by doing none."""
    if isinstance(output, Mapping | list | tuple | Iterator):
        for item in output.values() if isinstance(output, Mapping) else output:
            if is_unfinished(item):
                finish(item)
    elif isinstance(output, Image.Image):
        output.load()


def digest(output: Any) -> bytes:
    total = hashlib.sha256()
    for _, leaf in leaves(output):
        if isinstance(leaf, np.ndarray):
            for piece in pieces(leaf):
                total.update(piece.tobytes())
        else:
            total.update(repr(leaf).encode())
    return total.digest()
