"""Write files without losing anyone's work."""

from itertools import count
from pathlib import Path

EXECUTED = "loaderlab_executed"  # in the metadata of a notebook that `run` wrote, and may replace
SIGNATURE = '<meta name="generator" content="loaderlab">'  # likewise, of a report


def replace(path: Path, content: str | bytes) -> None:
    """Readers see the old file or the new one, never half of either."""
    partial = path.with_name(f".{path.name}.partial")
    try:
        partial.write_bytes(
            content.encode(errors="replace") if isinstance(content, str) else content
        )
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def create(path: Path, content: str | bytes) -> bool:
    """Write a file unless it exists. Returns whether it was written."""
    if path.exists() or path.is_symlink():
        return False
    path.parent.mkdir(parents=True, exist_ok=True)
    replace(path, content)
    return True


def set_aside(path: Path) -> Path | None:
    """Rename NAME.EXT to the first free NAME-1.EXT, NAME-2.EXT and so on."""
    if not path.exists():
        return None
    names = (path.with_stem(f"{path.stem}-{number}") for number in count(1))
    return path.rename(next(name for name in names if not name.exists()))
