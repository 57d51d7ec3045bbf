"""Shards: the images in a folder of tar files, by index."""

import json
import os
import re
import tarfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

NAME = re.compile(r"shard-(\d+)-of-(\d+)\.tar")
LABELS = ("cls", "json")  # WebDataset's suffixes for a class number, and for anything else


def shard_name(number: int, count: int) -> str:
    return f"shard-{number:05}-of-{count:05}.tar"


def _find(folder: Path) -> list[Path]:
    if not folder.is_dir():
        raise ValueError(f"{folder}: no such folder")
    names = {path.name for path in folder.iterdir()}
    counts = {int(found[2]) for found in map(NAME.fullmatch, names) if found}
    if len(counts) != 1:
        raise ValueError(
            f"{folder}: it holds {'several sets of' if counts else 'no'} packed shards"
        )
    (count,) = counts
    for name in (shard_name(number, count) for number in range(count)):
        if name not in names:
            raise ValueError(f"{folder}: {name} is missing")
    return [folder / shard_name(number, count) for number in range(count)]


def _index(path: Path, first: int) -> tuple[list[tuple[int, int]], list[Any]]:
    """The offset and size of each image, and the labels."""
    places: list[tuple[int, int]] = []
    labels: list[Any] = []
    try:
        with open(path, "rb") as file, tarfile.open(fileobj=file, mode="r:") as tar:
            for member in tar:
                key, _, suffix = member.name.partition(".")
                number = first + len(places)
                if int(key) != (number - 1 if suffix in LABELS else number):
                    raise ValueError(f"{member.name} is out of place")
                if suffix in LABELS:
                    file.seek(member.offset_data)
                    labels.append(json.loads(file.read(member.size)))
                else:
                    places.append((member.offset_data, member.size))
            # tarfile takes a header that is damaged or missing for the end of the archive.
            file.seek(tar.offset)
            if not 1024 <= len(end := file.read(2**15)) < 2**15 or end.strip(b"\0"):
                raise ValueError(f"it breaks off after {len(places):,} images")
    except (tarfile.TarError, ValueError) as error:
        raise ValueError(f"{path}: truncated or damaged: {error}") from error
    return places, labels


class Shards(Sequence[bytes]):
    """The encoded images that `pack` wrote, as a sequence of bytes in their packed order.

    Args:
        folder: The folder that holds the shards.

    Attributes:
        labels: A list with one label for each image, or None if none were packed.

    Example:
        shards = Shards("packed")
        loader = image_loader(shards, shards.labels, train=True)
    """

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self._folder = Path(folder).expanduser().absolute()
        self._paths = _find(self._folder)
        tables: list[np.ndarray] = []
        labels: list[Any] = []
        for number, path in enumerate(self._paths):
            places, found = _index(path, sum(map(len, tables)))
            tables.append(np.array([(number, *place) for place in places], np.int64).reshape(-1, 3))
            labels += found
        self._places = np.concatenate(tables)
        if labels and len(labels) != len(self):
            raise ValueError(f"{folder}: it has {len(self):,} images but {len(labels):,} labels")
        self.labels = labels or None

    def __len__(self) -> int:
        return len(self._places)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self[number] for number in range(len(self))[index]]
        shard, offset, size = self._places[int(index)].tolist()
        with open(self._paths[shard], "rb", buffering=0) as file:  # so no worker shares a position
            file.seek(offset)
            data = file.read(size)
        if len(data) != size:
            raise ValueError(f"{self._paths[shard]}: it has been cut short since it was opened")
        return data

    def __repr__(self) -> str:
        return f"<{len(self):,} images in {len(self._paths):,} shards in {self._folder}>"
