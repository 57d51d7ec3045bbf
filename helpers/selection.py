"""Choose the files for one experiment from a scanned folder, and say what was left out."""

import random
import warnings
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from PIL import Image

from loaderlab import read_rgb
from loaderlab.display.units import counted
from loaderlab.images.scan import HUGE_PIXELS, Facts, Scan

WEB_PIXELS = 250_000


@dataclass(frozen=True)
class Needs:
    """What an experiment asks of a file. With no `formats`, anything readable will do."""

    formats: tuple[str, ...]
    min_side: int
    upright: bool
    at_least: int

    def size_objection(self, facts: Facts) -> str | None:
        short, long = sorted((facts.width, facts.height))
        if short * long > HUGE_PIXELS:
            return f"over {HUGE_PIXELS // 10**6} megapixels"
        if short < self.min_side:
            return f"under {self.min_side} pixels on a side"
        return "over 20 times as long as wide" if long > 20 * short else None

    def objection(self, facts: Facts) -> str | None:
        if self.formats and facts.format not in self.formats:
            return f"not {' or '.join(self.formats)}"
        if self.formats and facts.mode not in ("RGB", "grey"):
            return "not plain 8-bit RGB or grey"
        if self.formats and facts.irregular:
            return "irregular, so some decoders refuse them"
        if self.upright and facts.rotated:
            return "stored turned or mirrored"
        return self.size_objection(facts)


def _pillow_reads(path: Path) -> bool:
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(path) as image:
            image.load()
    except Exception:
        return False
    return True


def select(
    scan: Scan, needs: Needs, count: int, pixel_budget: int, copies: Path
) -> tuple[list[Path], str]:
    """Up to `count` files and an account of the rest. Failing any, JPEG copies put in `copies`."""
    shuffled = random.Random(0).sample(scan.images, len(scan.images))
    objections = {path: needs.objection(scan.facts[path]) for path in shuffled}
    copying = all(objections.values())
    if copying:
        objections = {path: needs.size_objection(scan.facts[path]) for path in shuffled}
    chosen: list[Path] = []
    left_out: Counter[str] = Counter()
    for path, objection in objections.items():
        if objection:
            left_out[objection] += 1
        elif len(chosen) >= count or (len(chosen) >= needs.at_least and pixel_budget <= 0):
            left_out["not needed: a seeded sample is enough"] += 1
        elif needs.formats and not copying and not _pillow_reads(path):
            left_out["refused by Pillow"] += 1
        else:
            pixel_budget -= scan.facts[path].width * scan.facts[path].height
            if copying:
                original, path = path, copies / f"{len(chosen)}.jpg"
                Image.fromarray(read_rgb(original)).save(path, quality=92)
            chosen.append(path)
    lines = [f"Using {len(chosen):,} of your {counted(len(scan.images), 'readable image')}."]
    if copying and chosen:
        lines.append("  None suits this experiment as it is, so these are temporary JPEG copies.")
    lines += [f"  {number:,} left out: {why}" for why, number in left_out.most_common()]
    return chosen, "\n".join(lines)
