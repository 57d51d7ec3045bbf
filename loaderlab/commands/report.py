"""`loaderlab report`: one self-contained page from the results of many machines."""

import math
import statistics
import sys
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2

from .. import units
from ..timing.statistics import MARGIN
from . import UsageError, files, results
from .results import Conditions, Measurement, Run

SIGNATURE = '<meta name="generator" content="loaderlab">'
Entry = tuple[str, Measurement]


def _describe(conditions: Conditions) -> str:
    mode = "quick" if conditions.quick else "full"
    return f"data {conditions.data}, lesson version {conditions.lesson_version}, {mode} run"


def _group(conditions: Conditions, entries: list[Entry]) -> dict[str, Any]:
    mids = [m.speedup.mid for _, m in entries]

    def tally(words: list[str]) -> str:
        counts = Counter(words).most_common()
        return words[0] if len(counts) == 1 else "; ".join(f"{word} ({n})" for word, n in counts)

    spread = "{} ({} to {})".format(
        *map(units.ratio, (statistics.median(mids), min(mids), max(mids)))
    )
    return {
        "conditions": _describe(conditions),
        "entries": sorted(entries, key=lambda entry: -entry[1].speedup.mid),
        "measured": spread if len(mids) > 1 else units.ratio_with_interval(entries[0][1].speedup),
        "verdict": tally([m.verdict for _, m in entries]),
        "same": tally([m.same for _, m in entries]),
    }


def _section(entries: list[Entry]) -> dict[str, Any]:
    """One comparison across machines: a shared logarithmic axis, and a group for each condition."""
    first = entries[0][1]
    values = [end for _, m in entries for end in m.speedup] + [1 / MARGIN, MARGIN]
    values += [m.reported for _, m in entries if isinstance(m.reported, int | float)]
    low, high = math.log(min(values)), math.log(max(values))
    groups: dict[Conditions, list[Entry]] = defaultdict(list)
    for entry in entries:
        groups[entry[1].conditions].append(entry)
    return {
        "first": first,
        "place": lambda value: round(4 + 92 * (math.log(value) - low) / (high - low), 2),
        "groups": [_group(*item) for item in sorted(groups.items(), key=lambda g: -len(g[1]))],
    }


def page(runs: Sequence[Run], left_out: Sequence[str] = ()) -> str:
    names = [f"{n}. {run.label}" if len(runs) > 1 else run.label for n, run in enumerate(runs, 1)]
    pooled: dict[tuple[str, ...], list[Entry]] = defaultdict(list)
    for name, run in zip(names, runs, strict=True):
        for m in run.findings() + [m for m in run.measurements if not m.finding]:
            pooled[m.lesson, m.id, m.baseline, m.arm].append((name, m))
    sections = sorted(map(_section, pooled.values()), key=lambda s: s["first"].lesson)
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    template = Path(__file__).with_name("report.html").read_text(encoding="utf-8")
    return environment.from_string(template).render(
        machines=list(zip(names, runs, strict=True)),
        findings=[section for section in sections if section["first"].finding],
        others=[section for section in sections if not section["first"].finding],
        left_out=left_out,
        units=units,
        margin=MARGIN,
    )


def check_replaceable(out: Path) -> None:
    if out.exists() and SIGNATURE.encode() not in out.read_bytes()[:500]:
        raise UsageError(f"{out} exists and is not a loaderlab report; choose another --out")


def _expanded(path: Path) -> list[Path]:
    """A folder or a pattern stands for its files, since Windows shells do not expand patterns."""
    if path.is_dir():
        return sorted(path.rglob("*.json")) or [path]
    return [path] if path.exists() else sorted(path.parent.glob(path.name)) or [path]


def report(paths: Sequence[Path], out: Path) -> int:
    check_replaceable(out)
    runs: dict[str, Run] = {}
    left_out = []
    for path in (file for given in paths for file in _expanded(given)):
        try:
            run = results.load(path)
            if runs.setdefault(run.digest, run) is not run:
                raise ValueError("a duplicate of an earlier file")
        except ValueError as error:
            print(f"Left out {path}: {error}", file=sys.stderr)
            left_out.append(f"{path.name}: {error}")
    if not runs:
        raise UsageError("no usable results file, so no page was written")
    out.parent.mkdir(parents=True, exist_ok=True)
    files.replace(out, page(list(runs.values()), left_out))
    print(f"Wrote {out} from {units.counted(len(runs), 'run')}.")
    return 0
