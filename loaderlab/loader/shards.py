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
        self._shards: list[tuple[Path, int, bytes]] = []  # with where its ending starts, and that
        self._positions: Any = []  # each image's shard, offset and size
        self.names: list[str] = []
        self.labels: Any = []
        ids = set()
        for path in _find_shards(folder):
            try:
                contents = self._read_index(path)
            except (tarfile.TarError, ValueError) as error:
                raise ValueError(f"{path}: truncated or damaged: {error}") from error
            ids.add(contents.get("id"))
            if len(ids) > 1:
                raise ValueError(f"{path}: it is from another pack than the shards before it")
        self._positions = np.array(self._positions)
        if dtype := contents.get("dtype"):
            self.labels = [np.array(label, dtype)[()] for label in self.labels]
        self.labels = self.labels or None
        if not contents:  # in release 0.2.0, only the command kept the names, in a file of its own
            with suppress(OSError, ValueError, LookupError, TypeError):
                listed = json.loads((folder / "contents.json").read_bytes())
                if len(listed["files"]) == len(self):
                    self.names, contents = listed["files"], listed
        self.classes: list[str] | None = contents.get("classes") or None

    def _read_index(self, path: Path) -> dict[str, Any]:
        """Add one shard's images, labels and names. Returns what it says of the whole pack."""
        contents, first = {}, len(self)
        with open(path, "rb") as file, tarfile.open(fileobj=file, mode="r:") as tar:
            for member in tar:
                key, _, suffix = member.name.partition(".")
                file.seek(member.offset_data)
                if key == CONTENTS:
                    contents = json.loads(file.read(member.size))
                    self.names[first:] = contents["names"]
                elif suffix in LABEL_SUFFIXES:
                    self.labels.append(json.loads(file.read(member.size)))
                elif int(key) == len(self):
                    self._positions.append((len(self._shards), member.offset_data, member.size))
                    self.names.append(member.name)
                else:
                    raise ValueError(f"{member.name} is out of place, or is from another pack")
            start = file.seek(max(tar.offset - ENDING, 0))
            self._shards.append((path, start, file.read(ENDING)))
            # tarfile takes a header that is damaged or missing for the end of the archive.
            file.seek(tar.offset)
            padding = file.read(2**15)
            if not 1024 <= len(padding) < 2**15 or any(padding):
                raise ValueError("it ends too soon, or has lost a header")
        return contents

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
