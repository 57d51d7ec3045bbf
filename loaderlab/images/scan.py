"""scan_images: what is really in a folder."""

import hashlib
import heapq
import os
import threading
import warnings
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from pathlib import Path

from ..display.progress import with_progress
from .audit import Facts, Scan, printable
from .formats import HEAD, WEAK, sniff
from .reader import UnreadableImage, name_of, opened
from .walk import walk

__all__ = ["HUGE_PIXELS", "Facts", "Scan", "printable", "scan_images"]
SUFFIXES = (
    ".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".apng", ".tif", ".tiff", ".webp", ".bmp",
    ".gif", ".heic", ".heif", ".avif", ".ppm", ".pgm", ".pbm", ".pnm", ".pfm", ".jp2", ".j2k",
    ".jpf", ".jpx", ".jls", ".jxl", ".tga", ".pcx", ".qoi", ".psd", ".sgi", ".ico", ".dib", ".xbm",
    ".xpm",
)  # fmt: skip
DEFAULT_LIMIT = 10_000
QUIET_LIMIT = 1000  # a scan that opens no more shows no progress
CHUNK = 512  # files handed to the threads at a time: a waiting task takes 2 kB
HUGE_PIXELS = 50_000_000
NOT_IMAGES = "other files that are not images"
_one_huge_at_a_time = threading.Lock()


def _examine(path: str) -> Facts | str | None:
    """Facts, or the cause of failure, or None for something that never claimed to be an image."""
    doubtful = False
    try:
        if not path.lower().endswith(SUFFIXES):
            with open(path, "rb") as file:
                kind = sniff(head := file.read(HEAD))
                if kind == "TGA":  # an array of small numbers can pass for one, and even decode
                    file.seek(-18, 2)
                    kind = kind if file.read().startswith(b"TRUEVISION") else None
            if kind is None:
                return None
            doubtful = kind in WEAK or "".join(head.decode("latin-1").split()).isprintable()
        with opened(path) as picture:
            # Only decoding shows that a file is whole. For JPEG, the smallest scale will do.
            huge = picture.width * picture.height > HUGE_PIXELS
            with _one_huge_at_a_time if huge else nullcontext():
                picture.decode_part(8 if picture.scalable else 1)
        if doubtful and picture.irregular:  # text that starts like a tiny PGM, and then goes on
            return None
        shape = picture.format, picture.mode, picture.width, picture.height
        quirks = picture.orientation != 1, picture.irregular
        return Facts(*shape, *quirks, os.stat(path).st_size, picture.bits_used)
    except UnreadableImage as error:
        return None if doubtful else str(error).removeprefix(f"{name_of(path)}: ")
    except OSError as error:
        return error.strerror or str(error)


def _examined(names: list[str]) -> Iterator[tuple[str, Facts | str | None]]:
    """In the order of sorted Paths. Empties the list as it goes, to make room for the results."""
    names.sort(key=lambda name: os.path.normcase(name).replace(os.sep, "\0"), reverse=True)
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 4)) as pool:
        while names:
            chunk = [names.pop() for _ in range(min(CHUNK, len(names)))]
            yield from zip(chunk, pool.map(_examine, chunk), strict=True)


def scan_images(
    folder: str | os.PathLike[str], *, limit: int | None = DEFAULT_LIMIT, seed: int = 0
) -> Scan:
    """Find the images under a folder, by content. Printing the result gives an audit.

    At most `limit` files are opened, sampled with `seed`; `limit=None` opens them all.
    Opening over 1,000 shows a progress bar.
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

    listed: Iterable[str] = candidates()
    if limit is None or limit > QUIET_LIMIT:
        listed = with_progress(listed, desc="Listing", delay=5, leave=False)
    names = list(listed) if limit is None else heapq.nsmallest(limit, listed, key=lot)
    scan.unopened -= len(names)
    results: Iterable[tuple[str, Facts | str | None]] = _examined(names)
    if len(names) > QUIET_LIMIT:
        results = with_progress(results, desc="Reading", total=len(names))
    for name, found in results:
        if isinstance(found, Facts):
            scan.add(Path(name), found)
        elif found is None:
            scan.skipped[NOT_IMAGES] += 1
        else:
            scan.unreadable[Path(name)] = found
    scan.unreadable = dict(sorted(scan.unreadable.items()))
    if scan.unopened and limit == DEFAULT_LIMIT:
        message = f"{root}: sampled {limit:,} of {scan.total:,} files; limit=None takes them all"
        warnings.warn(message, stacklevel=2)
    return scan
