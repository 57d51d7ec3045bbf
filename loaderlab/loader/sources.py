"""Where image_loader's images come from: paths, or a sequence of encoded images."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from ..images.reader import BytesLike, PathLike, is_path
from .shards import Shards


def check_paths(paths: Any) -> Any:
    """The `paths` argument of `image_loader` or `pack`, as something to index by position."""
    indexed = hasattr(paths, "__getitem__") and hasattr(paths, "__len__")
    if isinstance(paths, PathLike | bytes) or not (indexed or isinstance(paths, Iterable)):
        raise TypeError(f"paths must be a list of image files, not {paths!r:.200}")
    # A dictionary looks items up by key, and a pandas Series by its own index.
    if not indexed or isinstance(paths, Mapping) or hasattr(paths, "iloc"):
        paths = list(paths)
    if not len(paths):
        raise ValueError("paths is empty")
    return paths


class Sources:
    """Each image's absolute path or encoded bytes, with the name that an error gives it."""

    def __init__(self, paths: Iterable[Any]) -> None:
        self._items = check_paths(paths)
        names = paths.names if isinstance(paths, Shards) else []
        # What is in a shard is never a path, even if a failed download makes it look like one.
        if not names and all(map(is_path, self._items)):
            names, self._items = list(map(os.path.abspath, self._items)), None
        # As one array, since forked workers would slowly copy a list.
        self._names = np.array(list(map(os.fsencode, names)))
        self[0]  # so that the wrong kind of item is refused now

    def __len__(self) -> int:
        return len(self._names) or len(self._items)

    def __getitem__(self, index: int) -> tuple[str | bytes, str]:
        if self._names.size:
            name = os.fsdecode(self._names[index])
            return name if self._items is None else self._items[index], name
        item, name = self._items[index], f"paths[{index}]"
        if isinstance(item, Mapping) and {"bytes", "path"} & item.keys():  # from Hugging Face
            item = item.get("bytes") or item.get("path") or b""
        if is_path(item):
            path = os.path.abspath(os.fsdecode(item))
            return path, path
        if isinstance(item, BytesLike):
            return bytes(item), name
        array = np.asarray(item)
        if array.dtype != np.uint8 or array.ndim != 1:
            raise TypeError(f"{name} is a {type(item).__name__}, not a path or an encoded image")
        return array.tobytes(), name
