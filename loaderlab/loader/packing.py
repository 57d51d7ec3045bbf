"""pack: write images into plain tar shards, with restart markers in the JPEGs."""

import io
import json
import os
import shutil
import tarfile
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from itertools import chain
from pathlib import Path
from typing import Any

from ..display import units
from ..display.progress import with_progress
from ..images.formats import detect_format
from ..images.jpegtran import add_restart_markers
from ..system import machine
from ..system.threads import map_ahead
from .shards import shard_name
from .sources import check_paths

SHARD_SIZE = 500_000_000
SUFFIXES = {"JPEG": "jpg", "Netpbm": "ppm", "JPEG 2000": "jp2"}


def _summary(sources: list[str], shards: list[Path], unchanged: int, jpegtran: str | None) -> str:
    ratio = sum(map(os.path.getsize, shards)) / max(sum(map(os.path.getsize, sources)), 1)
    why = "" if jpegtran else ", since jpegtran (from libjpeg-turbo) is not on the PATH"
    images, files = units.counted(len(sources), "image"), units.counted(len(shards), "shard")
    marked = len(sources) - unchanged
    return (
        f"Packed {images} into {files}, at {ratio:.2f} times their size.\n"
        f"{marked:,} got restart markers, and {unchanged:,} went in unchanged{why}."
    )


def _label_files(labels: Any, count: int) -> list[dict[str, bytes]]:
    if labels is None:
        return [{}] * count
    if len(labels) != count:
        raise ValueError(f"there are {count} paths but {len(labels)} labels")
    files = []
    for number, label in enumerate(labels):
        label = label.tolist() if hasattr(label, "tolist") else label
        try:
            files.append({"cls" if type(label) is int else "json": json.dumps(label).encode()})
        except TypeError as error:
            raise TypeError(f"labels[{number}] cannot be stored: {error}") from error
    return files


def _write(path: Path, samples: Iterator[dict[str, bytes]]) -> None:
    """Until the shard is full."""
    with open(path, "wb") as file:
        with tarfile.open(fileobj=file, mode="w", format=tarfile.USTAR_FORMAT) as tar:
            for sample in samples:
                for name, data in sample.items():
                    member = tarfile.TarInfo(name)
                    member.size = len(data)
                    tar.addfile(member, io.BytesIO(data))
                if file.tell() >= SHARD_SIZE:
                    break
        file.flush()
        os.fsync(file.fileno())


def check_empty(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.glob("[!.]*"))):
        raise ValueError(f"{folder}: it is not an empty folder; choose another")


def pack(
    paths: Iterable[str | os.PathLike[str]],
    folder: str | os.PathLike[str],
    labels: Sequence[Any] | None = None,
) -> None:
    """Copy image files into a few large tar files ("shards"), which `Shards` reads.

    JPEGs get restart markers, with which `image_loader` decodes only its crop. No pixel changes.

    Args:
        paths: The image files. They are only read, and keep their order.
        folder: A new or empty folder for the shards.
        labels: One for each file, in the same order.

    Example:
        pack(paths, "packed", labels)
        shards = Shards("packed")
    """
    sources, folder = list(map(os.fsdecode, check_paths(paths))), Path(folder).expanduser()
    label_files = _label_files(labels, len(sources))
    check_empty(folder)
    for source in sources:
        if not os.path.isfile(source):
            raise ValueError(f"{source}: no such file")
    jpegtran, unchanged = shutil.which("jpegtran"), 0

    def read(source: str) -> tuple[bytes, bytes | None]:
        data = Path(source).read_bytes()
        return data, add_restart_markers(data, jpegtran) if jpegtran else None

    def samples(files: Iterable[tuple[bytes, bytes | None]]) -> Iterator[dict[str, bytes]]:
        nonlocal unchanged
        for number, (data, marked) in enumerate(files):
            if marked is None:
                unchanged += 1
            kind = detect_format(data) or "bin"
            parts = {
                SUFFIXES.get(kind, kind.split()[0].lower()): marked or data,
                **label_files[number],
            }
            yield {f"{number:09}.{suffix}": content for suffix, content in parts.items()}

    folder.mkdir(parents=True, exist_ok=True)
    written: list[Path] = []
    with (
        tempfile.TemporaryDirectory(prefix=".packing-", dir=folder) as partial,
        closing(map_ahead(read, sources, machine.cores())) as files,
    ):
        remaining = samples(with_progress(files, desc="Packing", total=len(sources), delay=2))
        for first in remaining:
            written.append(Path(partial, str(len(written))))
            _write(written[-1], chain([first], remaining))
        shards = [
            path.rename(folder / shard_name(int(path.name), len(written))) for path in written
        ]
    print(_summary(sources, shards, unchanged, jpegtran))
