"""pack: write images into plain tar files, with restart markers in the JPEGs."""

import io
import json
import os
import secrets
import shutil
import sys
import tarfile
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from itertools import chain
from numbers import Integral
from pathlib import Path
from typing import Any

from ..display.progress import with_progress
from ..display.units import counted
from ..images.formats import detect_format
from ..images.jpegtran import JpegtranFailed, add_restart_markers
from ..images.reader import UnreadableImage, opened
from ..images.scan import printable
from ..system.threads import cores, map_ahead
from .labels import check_labels, labels_as_json
from .shards import CONTENTS, shard_name
from .shrinking import psnr_after_shrinking, shrink
from .sources import check_paths

SHARD_SIZE = 500_000_000
SUFFIXES = {"JPEG": "jpg", "JPEG 2000": "jp2"}
Sample = tuple[str, dict[str, bytes]]  # a file's name, and its members of the tar file


def pack(
    paths: Iterable[str | os.PathLike[str]],
    folder: str | os.PathLike[str],
    labels: Any = None,
    *,
    short_side: int | None = None,
) -> None:
    """Copy image files into a few large tar files ("shards"), which `Shards` reads.

    JPEGs get restart markers, with which `image_loader` decodes only its crop. Without
    `short_side`, no pixel changes. It prints a summary, and names each file that is not a
    readable image. Such a file is packed all the same, so that every image keeps its index.

    Args:
        paths: The image files. They are only read, and keep their order.
        folder: A new or empty folder for the shards.
        labels: One for each file, in the same order, in any form that `image_loader` takes.
        short_side: If given, each image whose shorter side is longer than this is shrunk to it,
            and stored as a JPEG. That changes its pixels, and makes it much faster to load.

    Example:
        pack(paths, "packed", labels, short_side=512)
        shards = Shards("packed")
        loader = image_loader(shards, shards.labels, train=True)
    """
    files = list(map(os.fsdecode, check_paths(paths)))
    write_pack(files, Path(folder).expanduser(), labels, short_side, names=files)


def check_settings(folder: Path, short_side: int | None) -> None:
    if short_side is not None and not (isinstance(short_side, Integral) and short_side > 0):
        raise ValueError(f"short_side must be a positive whole number, not {short_side!r}")
    if folder.is_file() or any(folder.glob("[!.]*")):
        raise ValueError(f"{folder}: it is not an empty folder; choose another")


def write_pack(
    paths: list[Any],
    folder: Path,
    labels: Any,
    short_side: int | None,
    names: list[str],
    classes: list[str] | None = None,
) -> None:
    """`pack`, given the names of the files and classes to record."""
    check_settings(folder, short_side)
    count = len(paths)
    texts, dtype = ([], None) if labels is None else labels_as_json(check_labels(labels, count))
    for path in paths:
        if not os.path.isfile(path):
            raise ValueError(f"{printable(path):.400}: no such file, and pack takes only paths")
    preparer = _Preparer(paths, names, short_side)

    def make_sample(number: int) -> Sample:
        data = preparer.prepare(number)
        kind = detect_format(data) or "bin"
        key = f"{number:09}."
        members = {key + SUFFIXES.get(kind, kind.split()[0].lower()): data}
        if texts:
            label = texts[number]
            members[key + ("cls" if label.lstrip("-").isdigit() else "json")] = label.encode()
        return names[number], members

    contents = {"classes": classes, "dtype": dtype, "id": secrets.token_hex()}  # the id comes last
    with (
        _claimed(folder) as partial,
        closing(map_ahead(make_sample, range(count), cores())) as made,
    ):
        check_settings(folder, short_side)  # again, since another pack may have just finished
        samples = iter(with_progress(made, desc="Packing", total=count, delay=2))
        shards = 0
        for first in samples:
            _write_shard(partial / str(shards), chain([first], samples), contents)
            shards += 1
        for number in range(shards):
            (partial / str(number)).rename(folder / shard_name(number, shards))
    print(f"Packed {counted(count, 'image')} into {counted(shards, 'shard')}.")
    print(*preparer.summary(), sep="\n")


class _Preparer:
    """Shrinks each file and gives it restart markers, and remembers what it did, by number."""

    def __init__(self, paths: list[Any], names: list[str], short_side: int | None) -> None:
        self._paths = paths
        self._names = names
        self._short_side = short_side
        self._jpegtran = shutil.which("jpegtran")
        self._marked: set[int] = set()
        self._shrunk: set[int] = set()
        self._failures: dict[int, str] = {}  # of jpegtran

    def prepare(self, number: int) -> bytes:
        path = self._paths[number]
        data = Path(path).read_bytes()
        try:
            with opened(data, printable(path)) as picture:
                picture.decode(8)  # only decoding shows that a file is whole
        except UnreadableImage as error:
            sys.stdout.write(f"Packed, but unreadable: {error}\n")  # one write: threads share it
            return data
        if self._short_side and min(picture.height, picture.width) > self._short_side:
            data = shrink(data, self._short_side)
            self._shrunk.add(number)
        try:
            if self._jpegtran and (with_markers := add_restart_markers(data, self._jpegtran)):
                self._marked.add(number)
                return with_markers
        except JpegtranFailed as error:
            self._failures[number] = str(error)
        return data

    def summary(self) -> Iterator[str]:
        unchanged = len(self._paths) - len(self._marked | self._shrunk)
        why = "" if self._jpegtran else ", since jpegtran (from libjpeg-turbo) is not on the PATH"
        marked = len(self._marked)
        yield f"{marked:,} got restart markers, and {unchanged:,} went in unchanged{why}."
        for cause, times in Counter(self._failures.values()).most_common(5):
            first = min(number for number, found in self._failures.items() if found == cause)
            name = printable(self._names[first])
            yield f"jpegtran failed on {counted(times, 'file')}, such as {name}: {cause}"
        if short_side := self._short_side:
            yield f"Shrank {counted(len(self._shrunk), 'image')} to a short side of {short_side}."
            for number in sorted(self._shrunk)[:5]:
                name = printable(self._names[number])
                psnr = psnr_after_shrinking(self._paths[number], short_side)
                yield f"  {name}: PSNR {psnr:.0f} dB against the original, at 256 x 256"


@contextmanager
def _claimed(folder: Path) -> Iterator[Path]:
    """A hidden sub-folder for unfinished shards. Only one pack at a time can make it."""
    partial = folder / ".packing-shards"
    try:
        partial.mkdir(parents=True)
    except FileExistsError as error:
        raise ValueError(
            f"{partial}: another pack is writing here. If that one was killed, delete this folder"
        ) from error
    try:
        yield partial
    finally:
        shutil.rmtree(partial)


def _write_shard(path: Path, samples: Iterator[Sample], contents: dict[str, Any]) -> None:
    """Take samples until the shard is full."""

    def add(name: str, data: bytes) -> None:
        member = tarfile.TarInfo(name)
        member.size = len(data)
        tar.addfile(member, io.BytesIO(data))

    names = []
    with open(path, "wb") as file:
        with tarfile.open(fileobj=file, mode="w") as tar:
            for name, members in samples:
                names.append(name)
                for member in members.items():
                    add(*member)
                if file.tell() >= SHARD_SIZE:
                    break
            add(CONTENTS, json.dumps({"names": names} | contents).encode())
        file.flush()
        os.fsync(file.fileno())
