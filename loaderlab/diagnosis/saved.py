"""The file that `--out` writes, and the comparison with one that `--against` makes."""

import json
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..display.units import ratio, three_figures
from ..system import files
from .findings import Finding

FORMAT = 1
KIND = "loaderlab diagnose"
NOISE = 1.1  # two runs of one job often differ by this much


@dataclass(frozen=True)
class Figures:
    """docs/diagnose.md describes these."""

    waiting: float | None = None
    steps: int = 0
    step_seconds: float | None = None
    samples_per_second: float | None = None
    slowest_rank: int | None = None
    interpreter: str | None = None
    device: str | None = None
    seconds: dict[str, float] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)


def write(path: Path, figures: Figures, text: str) -> None:
    findings = [finding._asdict() for finding in figures.findings]
    document = {"format": FORMAT, "kind": KIND, **vars(figures), "findings": findings, "text": text}
    files.replace(path, json.dumps(document, indent=1) + "\n")


def _number(document: dict[str, Any], name: str, most: float) -> float | None:
    value = document.get(name)
    if value is not None and not (type(value) in (int, float) and 0 <= value <= most):
        raise ValueError(f"`{name}` cannot be {value!r:.40}")
    return value


def read(path: Path) -> Figures:
    """What a comparison needs. Raises a ValueError that names the file and the cause."""
    try:
        document = json.loads(path.read_bytes())
        if not isinstance(document, dict) or not {"format", "waiting", "findings"} <= set(document):
            raise ValueError("it has no `format`, `waiting` and `findings`")
        if document["format"] != FORMAT:
            raise ValueError(f"it has format {document['format']!r:.20}; upgrade loaderlab")
        return Figures(
            waiting=_number(document, "waiting", 1),
            samples_per_second=_number(document, "samples_per_second", 1e30),
            interpreter=document.get("interpreter"),
            device=document.get("device"),
            findings=[
                Finding(*map(str, (f[n] for n in Finding._fields))) for f in document["findings"]
            ],
        )
    except (ValueError, TypeError, LookupError, RecursionError) as error:
        raise ValueError(f"{path}: not a report that diagnose can read: {error}") from error


def _speed(before: float, now: float) -> str:
    change = f"Samples a second went from {three_figures(before)} to {three_figures(now)}"
    if abs(math.log(now / before)) < math.log(NOISE):
        return f"{change}. Two runs of the same job can differ by that much."
    return f"{change}, so the job is {ratio(now / before)} as fast."


def changes(before: Figures, now: Figures) -> Iterator[str]:
    if before.waiting is None or now.waiting is None:
        which = "earlier" if before.waiting is None else "new"
        yield f"The {which} run has no verdict, so the two cannot be compared."
        return
    if before.samples_per_second and now.samples_per_second:
        yield _speed(before.samples_per_second, now.samples_per_second)
    yield f"Waiting went from {before.waiting:.0%} to {now.waiting:.0%} of the steady loop."
    faults = {finding.fault for finding in now.findings}
    if gone := [finding.fault for finding in before.findings if finding.fault not in faults]:
        yield f"Not found this time: {'; '.join(gone)}."
    if (before.interpreter, before.device) != (now.interpreter, now.device):
        yield f"The earlier run differs in its setting: {before.interpreter}, on {before.device}."
