"""Where image_loader's images come from: paths, or a sequence of encoded images."""

import os
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

import numpy as np

from ..images.picture import Picture
from ..images.reader import UnreadableImage, names_a_file, opened
from .cache import content_stamp, stamp


def _is_path(item: Any) -> bool:
    return isinstance(item, str | os.PathLike) or (isinstance(item, bytes) and names_a_file(item))


def _encoded(item: Any, index: int) -> Any:
    if isinstance(item, Mapping) and {"bytes", "path"} & item.keys():  # Hugging Face's undecoded
        return item.get("bytes") or item.get("path") or b""
    if isinstance(item, bytes | bytearray | memoryview) or _is_path(item):
        return item
    if (
        hasattr(item, "__array__")
        and (array := np.asarray(item)).dtype == np.uint8
        and array.ndim == 1
    ):
        return array.tobytes()
    raise TypeError(f"paths[{index}] is a {type(item).__name__}, not a path or an encoded image")


class Item(NamedTuple):
    position: int
    source: str | bytes  # a path, or the file's content

    def cached_as(self) -> tuple[str, bytes]:
        """Its name in a cache, and its version."""
        if not isinstance(self.source, str):
            version = content_stamp(self.source)
            return version.hex(), version
        try:
            return self.source, stamp(self.source)
        except OSError as error:
            raise UnreadableImage(f"{self.source}: {error.strerror}") from error

    def opened(self) -> AbstractContextManager[Picture]:
        return opened(
            self.source, None if isinstance(self.source, str) else f"paths[{self.position}]"
        )


class Images:
    def __init__(self, paths: Iterable[Any]) -> None:
        if isinstance(paths, str | bytes | os.PathLike):
            shown = "one bytes object" if isinstance(paths, bytes) else f"the single path {paths}"
            raise TypeError(f"paths must be a list of image files, not {shown}")
        if not isinstance(paths, Iterable) and not hasattr(paths, "__getitem__"):
            raise TypeError(f"paths must be a list of image files, not {type(paths).__name__}")
        indexed = hasattr(paths, "__getitem__") and hasattr(paths, "__len__")
        # A pandas Series looks items up by its own index, and a dictionary by key.
        by_position = indexed and not isinstance(paths, Mapping) and not hasattr(paths, "iloc")
        items: Any = paths if by_position else list(paths)
        if not len(items):
            raise ValueError("paths is empty")
        if _is_path(items[0]) and all(map(_is_path, items)):
            # As an array, since forked workers would slowly copy a list of strings.
            items = np.array([os.fsencode(os.path.abspath(path)) for path in items])
            self._all_paths = True
        else:
            _encoded(items[0], 0)
            self._all_paths = False
        self._items = items

    def __len__(self) -> int:
        return len(self._items)

    def __getitem__(self, index: int) -> Item:
        if self._all_paths:
            return Item(index, os.fsdecode(self._items[index]))
        item = _encoded(self._items[index], index)
        return Item(index, os.path.abspath(os.fsdecode(item)) if _is_path(item) else bytes(item))
