"""What a scan found, and the audit that printing it gives."""

import hashlib
from array import array
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from ..display.units import counted

LOW_BITS = 14  # of 16: at most a quarter of white


class Facts(NamedTuple):
    format: str
    mode: str
    width: int
    height: int
    rotated: bool
    irregular: bool
    size: int
    bits_used: int = 0  # by the brightest sample, in a 16-bit file


@dataclass(repr=False)
class Scan:
    """`images` can all be read by read_rgb. `unreadable` gives each other image's cause."""

    images: list[Path] = field(default_factory=list)
    unreadable: dict[Path, str] = field(default_factory=dict)
    root: Path = Path()
    _paths: list[Path] = field(default_factory=list)  # the caller may shuffle `images`
    # Apart from its size in bytes, a file's facts are those of many others, so they are shared.
    _records: list[Facts] = field(default_factory=list)
    _shared: dict[Facts, Facts] = field(default_factory=dict)
    _sizes: "array[int]" = field(default_factory=lambda: array("q"))
    skipped: Counter[str] = field(default_factory=Counter)
    total: int = 0
    unopened: int = 0

    def add(self, path: Path, facts: Facts) -> None:
        self.images.append(path)
        self._paths.append(path)
        self._sizes.append(facts.size)
        facts = facts._replace(size=0)
        self._records.append(self._shared.setdefault(facts, facts))

    @cached_property
    def facts(self) -> dict[Path, Facts]:
        """Made on demand, since hashing a Path can double its size."""
        rows = zip(self._paths, self._records, self._sizes, strict=True)
        return {path: facts._replace(size=size) for path, facts, size in rows}

    def fingerprint(self) -> str:
        """Tells data sets apart without revealing a name."""
        facts = repr(sorted(fact[:7] for fact in self.facts.values()))
        return f"own-{hashlib.sha256(facts.encode()).hexdigest()[:8]}"

    def __repr__(self) -> str:
        facts = self._records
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
        if dim := [fact.bits_used for fact in facts if 0 < fact.bits_used <= LOW_BITS]:
            lines.append(
                f"    16-bit, but using only the low {max(dim)} bits or fewer: {len(dim):,}. "
                f"These load dark or nearly black, at most {(2 ** max(dim) + 127) // 257} of 255"
            )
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
