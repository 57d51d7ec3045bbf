"""Write files without losing anyone's work."""

import os
from collections.abc import Mapping
from itertools import count
from pathlib import Path

from .errors import UsageError


def refuse_inside(out: Path, folder: Path | None, what: str) -> None:
    """Refuse to write into a folder that holds `what`, such as "your images"."""
    if folder and out.resolve().is_relative_to(folder.resolve()):
        raise UsageError(f"{out} is inside the folder of {what}; choose another folder")


def replace(path: Path, content: str | bytes) -> None:
    """Write a file. Readers see the old file or the new one, never half of either."""
    if isinstance(content, str):
        content = content.encode(errors="replace")
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.partial")
    try:
        partial.write_bytes(content)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def create(folder: Path, contents: Mapping[str, str | bytes]) -> list[str]:
    """Write those of these files that are missing. Returns the names of the others."""
    kept = []
    for name, content in contents.items():
        if os.path.lexists(folder / name):
            kept.append(name)
        else:
            replace(folder / name, content)
    return kept


def set_aside(path: Path) -> Path | None:
    """Rename NAME.EXT to the first free NAME-1.EXT, NAME-2.EXT and so on."""
    if not path.exists():
        return None
    names = (path.with_stem(f"{path.stem}-{number}") for number in count(1))
    return path.rename(next(name for name in names if not name.exists()))
