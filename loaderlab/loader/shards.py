"""Shards: read the images in a folder of tar files, by index."""

import json
import os
import re
import tarfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

SHARD_NAME = re.compile(r"shard-\d+-of-(\d+)\.tar")
LABEL_SUFFIXES = ("cls", "json")  # WebDataset's, for a class number and for anything else
# The last member of a shard, which WebDataset skips. Shards from release 0.2.0 have none.
CONTENTS = "__contents__"
ENDING = 2048  # a shard is recognised by its members' last bytes, which hold the pack's id


def shard_name(number: int, count: int) -> str:
    return f"shard-{number:05}-of-{count:05}.tar"


def _find_shards(folder: Path) -> list[Path]:
    if not folder.is_dir():
        raise ValueError(f"{folder}: no such folder")
    counts = {int(found[1]) for found in map(SHARD_NAME.fullmatch, os.listdir(folder)) if found}
    if len(counts) != 1:
        raise ValueError(
            f"{folder}: it holds {'several sets of' if counts else 'no'} packed shards"
        )
    count = counts.pop()
    paths = [folder / shard_name(number, count) for number in range(count)]
    for path in paths:
        if not path.exists():
            raise ValueError(f"{path} is missing")
    return paths


class _Index:
    """What one shard holds. `first_key` is the number that its first image must have."""

    def __init__(self, path: Path, first_key: int) -> None:
        self.path = path
        self.places: list[tuple[int, int]] = []  # each image's offset and size
        self.names: list[str] = []
        self.labels: list[Any] = []
        self.contents: dict[str, Any] = {}  # what it says of the whole pack
        with open(path, "rb") as file, tarfile.open(fileobj=file, mode="r:") as tar:
            for member in tar:
                key, _, suffix = member.name.partition(".")
                file.seek(member.offset_data)
                if key == CONTENTS:
                    self.contents = json.loads(file.read(member.size))
                    self.names = self.contents["names"]
                elif suffix in LABEL_SUFFIXES:
                    self.labels.append(json.loads(file.read(member.size)))
                elif int(key) == first_key + len(self.places):
                    self.places.append((member.offset_data, member.size))
                    self.names.append(member.name)
                else:
                    raise ValueError(f"{member.name} is out of place, or is from another pack")
            self.ending_start = file.seek(max(tar.offset - ENDING, 0))
            self.ending = file.read(ENDING)
            # tarfile takes a header that is damaged or missing for the end of the archive.
            file.seek(tar.offset)
            padding = file.read(2**15)
            if not 1024 <= len(padding) < 2**15 or any(padding):
                raise ValueError("it ends too soon, or has lost a header")


def _listed_beside(folder: Path, count: int) -> dict[str, Any]:
    """In release 0.2.0, only the command kept names and classes, in a file of its own."""
    with suppress(OSError, ValueError, LookupError, TypeError):
        listed = json.loads((folder / "contents.json").read_bytes())
        if len(listed["files"]) == count:
            return listed
    return {}


class Shards(Sequence[bytes]):
    """The encoded images that `pack` wrote, as a sequence of bytes in their packed order.

    Args:
        folder: The folder that holds the shards.

    Attributes:
        labels: A list with one label for each image, or None if none were packed.
        names: A list with the name of the file that each image came from.
        classes: The sub-folders' names, if the command `loaderlab pack` took the labels from
            them, so that `classes[label]` is a label's name. Otherwise None.

    Raises:
        ValueError: A shard is missing, is damaged, or belongs to another pack. Reading an image
            also raises it, if its shard has been replaced since this object was made.

    Example:
        shards = Shards("packed")
        loader = image_loader(shards, shards.labels, train=True)
        pixels = read_rgb(shards[0])
    """

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        folder = Path(folder).expanduser().absolute()
        indexes: list[_Index] = []
        for path in _find_shards(folder):
            try:
                indexes.append(_Index(path, first_key=sum(len(index.places) for index in indexes)))
            except (tarfile.TarError, ValueError) as error:
                raise ValueError(f"{path}: truncated or damaged: {error}") from error
            if indexes[-1].contents.get("id") != indexes[0].contents.get("id"):
                raise ValueError(f"{path}: it is from another pack than the shards before it")
        self._shards = [(index.path, index.ending_start, index.ending) for index in indexes]
        self._positions = np.array(
            [(shard, *place) for shard, index in enumerate(indexes) for place in index.places]
        )
        contents = indexes[-1].contents or _listed_beside(folder, len(self))
        labels = [label for index in indexes for label in index.labels]
        if dtype := contents.get("dtype"):
            labels = [np.array(label, dtype)[()] for label in labels]
        self.labels = labels or None
        self.names: list[str] = contents.get("files") or [
            name for index in indexes for name in index.names
        ]
        self.classes: list[str] | None = contents.get("classes") or None

    def __len__(self) -> int:
        return len(self._positions)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self[number] for number in range(len(self))[index]]
        shard, offset, size = self._positions[int(index)].tolist()
        path, start, ending = self._shards[shard]
        with open(path, "rb", buffering=0) as file:  # each time, so no workers share a position
            file.seek(offset)
            data = file.read(size)
            file.seek(start)
            if file.read(ENDING) != ending:
                raise ValueError(f"{path}: it has changed since it was opened; make a new Shards")
        return data
