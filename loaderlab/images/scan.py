"""scan_images: which files in a folder are readable images, and what kinds they are."""

import hashlib
import heapq
import os
import re
import threading
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing, nullcontext
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from ..display.progress import with_progress
from ..display.units import counted
from ..system.threads import map_ahead
from .folders import walk
from .formats import HEAD, identify
from .reader import UnreadableImage, name_of, opened

IMAGE_SUFFIX = re.compile(
    r"(?i)\.(jpe?g|jpe|jfif|mpo|a?png|tiff?|webp|bmp|gif|hei[cf]|avif|p[pgbnf]m|jp[2fx]|j2k|jls|jxl"
    r"|tga|pcx|qoi|psd|sgi|ico|dib|x[bp]m|icns|dds|blp|dcx|jxr|pam|fits)\Z"
)
# These formats have so few fixed bytes that other binary files match them by chance.
WEAK_FORMATS = {"SGI", "PCX", "DIB", "ICO", "CUR", "TGA", "JPEG XL"}
QUIET_LIMIT = 1000  # a scan that opens no more files than this shows no progress bar
HUGE_PIXELS = 50_000_000
LOW_BITS = 14  # of 16, which is at most a quarter of white
_one_huge_at_a_time = threading.Lock()


class Facts(NamedTuple):
    """What a scan found out about one readable image."""

    format: str
    mode: str
    width: int
    height: int
    rotated: bool
    irregular: bool
    size: int  # in bytes
    bits_used: int = 0  # by the brightest sample, in a 16-bit file


class Scan:
    """The result of `scan_images`. Print it for an audit of the folder.

    Attributes:
        images: The sorted paths of the files that `read_rgb` can read.
        unreadable: The cause for each broken or unsupported image, and each locked folder.

    Example:
        for path, cause in scan_images("photos").unreadable.items():
            print(path, cause)
    """

    def __init__(self, root: Path) -> None:
        self.root = root
        self.total = 0  # files found
        self._unopened = 0
        self.images: list[Path] = []
        self.unreadable: dict[Path, str] = {}
        self.skipped = Counter[str]()
        self._found: list[tuple[Path, Facts]] = []  # the caller may shuffle `images`

    def find_files(self) -> Iterator[str]:
        """Count everything in the folder, and yield the files that could be images."""
        for path, problem in walk(self.root):
            self.total += 1
            if isinstance(problem, OSError):
                self._add(Path(path), problem.strerror)
            elif problem:
                self.skipped[problem] += 1
            else:
                self._unopened += 1
                yield path

    def read_files(self, names: list[str]) -> None:
        """Open these of the files that were found, and record what each one is."""
        self._unopened -= len(names)
        bar = with_progress(names, desc="Reading", disable=len(names) <= QUIET_LIMIT)
        with closing(map_ahead(_examine, names, min(os.cpu_count() or 1, 4))) as outcomes:
            for name, outcome in zip(bar, outcomes, strict=True):
                self._add(Path(name), outcome)
        self.unreadable = dict(sorted(self.unreadable.items()))

    def _add(self, path: Path, outcome: Facts | str | None) -> None:
        """Record what `_examine` said of a file."""
        if outcome is None:
            self.skipped["other files that are not images"] += 1
        elif isinstance(outcome, str):
            self.unreadable[path] = outcome
        else:
            self.images.append(path)
            self._found.append((path, outcome))

    @cached_property
    def facts(self) -> dict[Path, Facts]:
        """Made on demand, since hashing a Path can double its size."""
        return dict(self._found)

    def fingerprint(self) -> str:
        """Tells data sets apart without revealing a name."""
        facts = repr(sorted(fact[:7] for fact in self.facts.values()))
        return f"own-{hashlib.sha256(facts.encode()).hexdigest()[:8]}"

    def __repr__(self) -> str:
        return "\n".join(self._audit())

    def _audit(self) -> Iterator[str]:
        facts = [fact for _, fact in self._found]
        yield f"Found {counted(self.total, 'file')}."
        if self._unopened:
            yield f"  {self._unopened:,} not opened: the rest are a seeded sample"
        yield f"  {counted(len(self.images), 'readable image')}"
        if facts:
            yield f"    formats: {_tally(fact.format for fact in facts)}"
            yield f"    modes: {_tally(fact.mode for fact in facts)}"
            facts.sort(key=lambda fact: fact.width * fact.height)
            yield (
                "    sizes: smallest {0.width}x{0.height}, median {1.width}x{1.height}, "
                "largest {2.width}x{2.height}"
            ).format(facts[0], facts[len(facts) // 2], facts[-1])
            yield f"    to be turned or mirrored (EXIF): {sum(fact.rotated for fact in facts):,}"
        if dark := [fact.bits_used for fact in facts if 0 < fact.bits_used <= LOW_BITS]:
            yield (
                f"    16-bit, but using only the low {max(dark)} bits or fewer: {len(dark):,}. "
                f"They load dark, unless read_rgb is given bits={max(dark)}"
            )
        if self.unreadable:
            yield f"  {len(self.unreadable):,} unreadable"
            for path, cause in list(self.unreadable.items())[:10]:
                yield f"    {printable(path.relative_to(self.root))}: {cause}"
            if len(self.unreadable) > 10:
                yield "    ... scan_images(folder).unreadable has them all"
        for why, count in sorted(self.skipped.items()):
            yield f"  {count:,} skipped: {why}"


def printable(path: str | Path) -> str:
    """A name with its control characters and undecodable bytes spelled out."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in Path(path).as_posix())


def _tally(names: Iterable[str]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in Counter(names).most_common())


def _examine(path: str) -> Facts | str | None:
    """Facts, or the cause of failure, or None for a file that is not meant to be an image."""
    doubtful = False
    try:
        if not IMAGE_SUFFIX.search(path):
            with open(path, "rb") as file:
                head = file.read(HEAD)
                kind = identify(file)
                if kind is None:
                    return None
                if kind == "TGA":  # an array of small numbers can pass for one, and even decode
                    file.seek(-18, os.SEEK_END)
                    if not file.read().startswith(b"TRUEVISION"):
                        return None
            is_text = "".join(head.decode("latin-1").split()).isprintable()
            doubtful = is_text or kind in WEAK_FORMATS
        with (
            opened(path) as picture,
            _one_huge_at_a_time if picture.pixel_count > HUGE_PIXELS else nullcontext(),
        ):
            picture.decode(8)  # only decoding shows that a file is whole
        if doubtful and picture.irregular:  # text that starts like a tiny PGM, and then goes on
            return None
        return Facts(
            picture.format,
            picture.mode,
            picture.width,
            picture.height,
            picture.orientation != 1,
            picture.irregular,
            os.path.getsize(path),
            picture.bits_used,
        )
    except UnreadableImage as error:
        return None if doubtful else str(error).removeprefix(f"{name_of(path)}: ")
    except OSError as error:
        return error.strerror


def scan_images(folder: str | os.PathLike[str], *, limit: int | None = None, seed: int = 0) -> Scan:
    """Find the images in a folder and its sub-folders, and check that each can be read.

    Files are recognised by their content. Hidden and system files are skipped. A scan that opens
    over 1,000 files shows a progress bar.

    Args:
        folder: The folder to search. It is only read.
        limit: The most files to open. If there are more, it opens a random sample.
        seed: Chooses the sample.

    Returns:
        A `Scan`, with the readable paths in `.images` and the others' causes in `.unreadable`.

    Example:
        scan = scan_images("photos")
        print(scan)  # formats, sizes, and the files that cannot be read
        loader = image_loader(scan.images)
    """
    root = Path(folder).expanduser()
    if not root.is_dir():
        raise ValueError(f"{root}: {'not a folder' if root.exists() else 'no such folder'}")
    if limit is not None and limit < 1:
        raise ValueError(f"limit must be at least 1, or None, not {limit}")
    scan = Scan(root)
    prefix = os.path.join(root, "")

    def rank_in_sample(path: str) -> tuple[bool, bytes]:
        """Drawn from the name, so the sample is the same wherever the folder is moved."""
        name = os.fsencode(f"{seed} {path.removeprefix(prefix).replace(os.sep, '/')}")
        return not IMAGE_SUFFIX.search(path), hashlib.blake2b(name, digest_size=8).digest()

    files = scan.find_files()
    names = list(files) if limit is None else heapq.nsmallest(limit, files, key=rank_in_sample)
    names.sort(key=lambda name: os.path.normcase(name).replace(os.sep, "\0"))  # as Paths sort
    scan.read_files(names)
    return scan
