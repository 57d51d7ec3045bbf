"""Find the results among the files that a class hands in, whatever they have been named."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from . import files, results


@dataclass
class HandedIn:
    """Files are named from their folder down, so that a shared page shows no home folder."""

    runs: list[results.Run] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)  # each with its cause
    by_products: list[str] = field(default_factory=list)  # expected beside results, and not results


def _within(folder: Path) -> Iterator[Path]:
    """A folder that is empty, locked or a link stands for itself, and so gets named."""
    try:
        entries = sorted(folder.iterdir())
    except OSError:
        entries = []
    if not entries:
        yield folder
    for entry in entries:
        if entry.is_dir() and not entry.is_symlink() and not _is_hidden(entry):
            yield from _within(entry)
        else:
            yield entry


def _expanded(given: Path) -> Iterator[tuple[Path, str]]:
    """Patterns too, since Windows shells do not expand them."""
    matches = (
        [] if given.exists() else Path(given.anchor).glob(str(given.relative_to(given.anchor)))
    )
    for match in sorted(matches) or [given]:
        top = Path(os.path.abspath(match))
        above = top.parent if top.is_dir() else top.parent.parent
        for path in _within(top) if top.is_dir() else [top]:
            yield path, path.relative_to(above).as_posix()


def _is_hidden(path: Path) -> bool:
    return path.name.startswith(".") or path.name in ("__MACOSX", "Thumbs.db", "desktop.ini")


def _is_by_product(path: Path) -> bool:
    if _is_hidden(path):
        return True
    try:
        content = results.content(path)
    except ValueError:
        return False
    return files.EXECUTED.encode() in content or files.SIGNATURE.encode() in content


def gather(paths: Sequence[Path]) -> HandedIn:
    found = HandedIn()
    first_copies: dict[str, str] = {}
    for path, name in dict(pair for given in paths for pair in _expanded(given)).items():
        try:
            run = results.load(path)
        except ValueError as error:
            if _is_by_product(path):
                found.by_products.append(name)
            else:
                found.left_out.append(f"{name}: {error}")
            continue
        if run.digest in first_copies:
            found.left_out.append(f"{name}: a duplicate of {first_copies[run.digest]}")
        else:
            first_copies[run.digest] = name
            found.runs.append(replace(run, file=name))
    return found
