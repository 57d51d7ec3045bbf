"""scan_images: what is really in a folder."""

import hashlib
import heapq
import os
import threading
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from ..units import counted
from .reader import UnreadableImage, opened, sniff
from .walk import walk

SUFFIXES = (
    ".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".apng", ".tif", ".tiff", ".webp", ".bmp",
    ".gif", ".heic", ".heif", ".avif",
)  # fmt: skip
DEFAULT_LIMIT = 10_000
HUGE_PIXELS = 50_000_000
NOT_IMAGES = "other files that are not images"
_one_huge_at_a_time = threading.Lock()


class Facts(NamedTuple):
    format: str
    mode: str
    width: int
    height: int
    rotated: bool
    irregular: bool
    size: int


@dataclass(repr=False)
class Scan:
    """`images` can all be read by read_rgb. `unreadable` gives each other image's cause."""

    images: list[Path] = field(default_factory=list)
    unreadable: dict[Path, str] = field(default_factory=dict)
    root: Path = Path()
    facts: dict[Path, Facts] = field(default_factory=dict)
    skipped: Counter[str] = field(default_factory=Counter)
    total: int = 0
    unopened: int = 0

    def fingerprint(self) -> str:
        """Tells data sets apart without revealing a name."""
        facts = repr(sorted(map(tuple, self.facts.values())))
        return f"own-{hashlib.sha256(facts.encode()).hexdigest()[:8]}"

    def __repr__(self) -> str:
        facts = self.facts.values()
        lines = [f"Found {counted(self.total, 'file')}."]
        if self.unopened:
            lines.append(f"  {self.unopened:,} not opened: the rest are a seeded sample")
        lines.append(f"  {counted(len(self.images), 'readable image')}")
        if facts:
            pixels = sorted(facts, key=lambda fact: fact.width * fact.height)
            sizes = [
                f"{f.width}x{f.height}" for f in (pixels[0], pixels[len(pixels) // 2], pixels[-1])
            ]
            lines += [
                f"    formats: {_tallied(fact.format for fact in facts)}",
                f"    modes: {_tallied(fact.mode for fact in facts)}",
                "    sizes: smallest {}, median {}, largest {}".format(*sizes),
                f"    to be turned or mirrored (EXIF): {sum(fact.rotated for fact in facts):,}",
            ]
        if self.unreadable:
            lines.append(f"  {len(self.unreadable):,} unreadable")
            for path, cause in list(self.unreadable.items())[:10]:
                lines.append(f"    {printable(path.relative_to(self.root))}: {cause}")
            if len(self.unreadable) > 10:
                lines.append("    ... scan_images(folder).unreadable has them all")
        lines += [f"  {count:,} skipped: {why}" for why, count in sorted(self.skipped.items())]
        return "\n".join(lines)


def printable(path: Path) -> str:
    """A name with its control characters and undecodable bytes spelled out."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in path.as_posix())


def _tallied(names: Iterable[str]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in Counter(names).most_common())


def _examine(path: Path) -> Facts | str | None:
    """Facts, or the cause of failure, or None for something that never claimed to be an image."""
    try:
        if not path.name.lower().endswith(SUFFIXES):
            with open(path, "rb") as file:
                if sniff(file.read(32)) is None:
                    return None
        with opened(path) as picture:
            # Only decoding shows that a file is whole. For JPEG, the smallest scale will do.
            huge = picture.width * picture.height > HUGE_PIXELS
            with _one_huge_at_a_time if huge else nullcontext():
                picture.decode_part(8 if picture.scalable else 1)
        shape = picture.width, picture.height
        quirks = picture.orientation != 1, picture.irregular
        return Facts(picture.format, picture.mode, *shape, *quirks, path.stat().st_size)
    except UnreadableImage as error:
        return str(error).removeprefix(f"{path}: ")
    except OSError as error:
        return error.strerror or str(error)


def scan_images(
    folder: str | os.PathLike[str], *, limit: int | None = DEFAULT_LIMIT, seed: int = 0
) -> Scan:
    """Find the images under a folder, by content. Printing the result gives an audit.

    At most `limit` files are opened, sampled with `seed`; `limit=None` opens them all.
    """
    root = Path(folder).expanduser()
    if not root.is_dir():
        raise ValueError(f"{root}: {'not a folder' if root.exists() else 'no such folder'}")
    if limit is not None and limit < 1:
        raise ValueError(f"limit must be at least 1, or None, not {limit}")
    scan = Scan(root=root)
    prefix = len(os.path.join(root, ""))

    def candidates() -> Iterator[str]:
        for path, problem in walk(root):
            scan.total += 1
            if isinstance(problem, OSError):
                scan.unreadable[Path(path)] = problem.strerror or str(problem)
            elif problem:
                scan.skipped[problem] += 1
            else:
                scan.unopened += 1
                yield path

    def lot(path: str) -> tuple[bool, bytes]:
        """Drawn from the name, so the sample is the same wherever the folder is moved."""
        name = os.fsencode(f"{seed} {path[prefix:].replace(os.sep, '/')}")
        return not path.lower().endswith(SUFFIXES), hashlib.blake2b(name, digest_size=8).digest()

    chosen = candidates() if limit is None else heapq.nsmallest(limit, candidates(), key=lot)
    paths = sorted(map(Path, chosen))
    scan.unopened -= len(paths)
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 4)) as pool:
        for path, found in zip(paths, pool.map(_examine, paths), strict=True):
            if isinstance(found, Facts):
                scan.facts[path] = found
            elif found is None:
                scan.skipped[NOT_IMAGES] += 1
            else:
                scan.unreadable[path] = found
    scan.images = list(scan.facts)
    scan.unreadable = dict(sorted(scan.unreadable.items()))
    if scan.unopened and limit == DEFAULT_LIMIT:
        message = f"{root}: sampled {limit:,} of {scan.total:,} files; limit=None takes them all"
        warnings.warn(message, stacklevel=2)
    return scan
