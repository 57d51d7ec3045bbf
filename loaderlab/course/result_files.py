"""Find the results among the files that a class hands in, whatever they are called."""

import glob
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import NamedTuple

from . import marks, results

NEVER_RESULTS = ("__MACOSX", "Thumbs.db", "desktop.ini", marks.COURSE_COPY)


class Found(NamedTuple):
    """What some files held.

    Attributes:
        runs: The results.
        left_out: The name of each unusable file, with the cause.
        ignored: The names of files that are normal beside results, such as executed notebooks.
    """

    runs: list[results.Run]
    left_out: list[str]
    ignored: list[str]


def _is_ignored_name(path: Path) -> bool:
    return path.name.startswith(".") or path.name in NEVER_RESULTS


def _is_ignored(path: Path) -> bool:
    with suppress(ValueError):
        content = results.content(path)
        if marks.EXECUTED.encode() in content or marks.SIGNATURE.encode() in content:
            return True
    return _is_ignored_name(path)


def _walk(path: Path) -> Iterator[Path]:
    """The files under a folder. A file, or a folder with nothing to list, stands for itself."""
    entries = []
    with suppress(OSError):
        entries = sorted(path.iterdir())
    if not entries:
        yield path
    for entry in entries:
        yield from [entry] if entry.is_symlink() or _is_ignored_name(entry) else _walk(entry)


def _named(arguments: Iterable[Path]) -> dict[Path, str]:
    """Name each file from its given folder down, so that a shared page shows no home folder."""
    folders = {}
    for argument in map(os.path.abspath, arguments):
        # Windows shells do not expand patterns.
        matches = [] if os.path.exists(argument) else sorted(glob.glob(argument, recursive=True))
        for path in map(Path, matches or [argument]):
            folders[path] = path.parts if path.is_dir() else path.parent.parts
    # Every learner's folder may be called loaderlab-results. Then the names start further up.
    distinct = set(folders.values())
    depth = next(n for n in count(1) if len({parts[-n:] for parts in distinct}) == len(distinct))
    return {
        file: "/".join(file.parts[len(folder[:-depth]) :])
        for path, folder in folders.items()
        for file in _walk(path)
    }


def read(arguments: Iterable[Path]) -> Found:
    """Read these files, folders and patterns. No unusable file stops the others."""
    runs: dict[str, results.Run] = {}
    left_out, ignored = [], []
    for path, name in _named(arguments).items():
        try:
            run = results.load(path)
            if run.digest in runs:
                raise ValueError(f"a duplicate of {runs[run.digest].file}")
            runs[run.digest] = replace(run, file=name)
        except ValueError as error:
            if _is_ignored(path):
                ignored.append(name)
            else:
                left_out.append(f"{name}: {error}")
    return Found(list(runs.values()), left_out, ignored)
