"""Whose files a comparison was given, so that unlike data is never pooled or mislabelled."""

import hashlib
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from loaderlab.course.locations import PHOTOGRAPHS, SAMPLE_EDITION, cache_folder
from loaderlab.display.units import counted
from loaderlab.images.scan import Scan, printable
from loaderlab.timing.outputs import parts


class Origin(NamedTuple):
    id: str
    description: str | None
    audited: bool = False


# For the kernel's life: a list of files can outlive the Lesson that chose it.
_chosen: dict[Path, Origin] = {}


def remember(paths: Iterable[Path], scan: Scan, copied: bool) -> None:
    where = f"{'copied from' if copied else 'in'} {printable(scan.root.resolve().name)}"
    origin = Origin(scan.fingerprint() + ("-copies" if copied else ""), where, audited=True)
    _chosen.update({path.resolve(): origin for path in paths})


def of(inputs: Any, scratch: Path) -> Origin:
    """Judged by the files among the inputs, however they are spelled or nested."""
    names = (part for _, part in parts(inputs) if isinstance(part, str | bytes | os.PathLike))
    paths = (os.path.expanduser(os.fsdecode(name)) for name in names)
    files = {Path(path).resolve() for path in paths if os.path.isfile(path)}
    if known := sorted({_chosen[file] for file in files if file in _chosen}):
        return known[0]._replace(description=f"{len(files)} of your images {known[0].description}")
    ours = (cache_folder() / SAMPLE_EDITION, PHOTOGRAPHS, scratch.resolve())
    if own := [file for file in files if not any(map(file.is_relative_to, ours))]:
        sizes = hashlib.sha256(repr(sorted(file.stat().st_size for file in own)).encode())
        return Origin(f"own-{sizes.hexdigest()[:8]}", f"{counted(len(own), 'file')} of yours")
    return Origin(SAMPLE_EDITION, counted(len(files), "example file") if files else None)
