"""Read results.json. docs/results-format.md describes it."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from .._statistics import Speedup, against_report, verdict
from .course import FINDINGS

FORMAT = 1


class Conditions(NamedTuple):
    """Measurements may be pooled only where these agree."""

    data: str
    lesson_version: str
    quick: bool


@dataclass(frozen=True)
class Measurement:
    lesson: str
    id: str
    baseline: str
    arm: str
    speedup: Speedup
    reported: float | str | None
    same: str
    conditions: Conditions

    @property
    def finding(self) -> str | None:
        return FINDINGS.get((self.lesson[:2], self.id, self.arm))

    @property
    def verdict(self) -> str:
        if self.reported is None:
            return verdict(self.speedup)
        return against_report(self.speedup, self.reported)


@dataclass(frozen=True)
class Run:
    label: str
    machine: dict[str, Any]
    measurements: list[Measurement]
    failed: list[str]
    digest: str  # equal for two copies of one run, however they were saved

    def findings(self) -> list[Measurement]:
        places = list(FINDINGS.values())
        found = [m for m in self.measurements if m.finding]
        return sorted(found, key=lambda m: places.index(str(m.finding)))


def _digest(value: Any) -> str:
    # Through floats, because some editors rewrite 2.0 as 2.
    canonical = json.loads(json.dumps(value), parse_int=float)
    return hashlib.sha256(json.dumps(canonical, sort_keys=True).encode()).hexdigest()[:12]


def _field(holder: Any, name: str, kind: Any, where: str, default: Any = ...) -> Any:
    if not isinstance(holder, dict):
        raise ValueError(f"{where} is not a JSON object")
    value = holder.get(name)
    if value is None:
        if default is ...:
            raise ValueError(f'{where} has no "{name}"')
        return default
    if not isinstance(value, kind) or (isinstance(value, bool) and kind is not bool):
        raise ValueError(f'"{name}" in {where} cannot be {json.dumps(value)[:40]}')
    return value


def _measurement(record: Any, where: str, data: dict[str, Any], quick: bool) -> Measurement:
    names = [_field(record, name, str, where) for name in ("lesson", "id", "baseline", "arm")]
    figures = _field(record, "speedup", dict, where)
    speedup = Speedup(*(_field(figures, end, int | float, where) for end in Speedup._fields))
    if not 1e-30 < speedup.low <= speedup.mid <= speedup.high < 1e30:
        raise ValueError(f'"speedup" in {where} must have 0 < low <= mid <= high')
    reported = _field(record, "reported", int | float | str, where, None)
    if reported not in (None, "faster") and (isinstance(reported, str) or not 0 < reported < 1e30):
        raise ValueError(f'"reported" in {where} must be a ratio, "faster" or null')
    data_id = _field(data, "id", str, '"data"', _digest(data))
    if data.get("images") == "own":  # some experiments use the sample even so
        data_id = _field(record, "data", str, where, data_id)
    version = _field(record, "lesson_version", str, where, "unknown")
    same = _field(record, "same", str, where, "not recorded")
    lesson, id, baseline, arm = names
    conditions = Conditions(data_id, version, quick)
    return Measurement(lesson, id, baseline, arm, speedup, reported, same, conditions)


def parse(document: Any) -> Run:
    top = "the file"
    number = _field(document, "format", int | float, top)
    if number != FORMAT:
        newer = "; upgrade loaderlab" if number > FORMAT else ""
        raise ValueError(f"format {number} is not the format {FORMAT} that this reads{newer}")
    data, quick = _field(document, "data", dict, top), _field(document, "quick", bool, top, False)
    measurements = [
        _measurement(record, f"comparison {place}", data, quick)
        for place, record in enumerate(_field(document, "comparisons", list, top), 1)
    ]
    failed = [
        _field(entry, "lesson", str, '"lessons"')
        for entry in _field(document, "lessons", list, top, [])
        if _field(entry, "status", str, '"lessons"', "") == "failed"
    ]
    machine = _field(document, "machine", dict, top)
    label = _field(document, "label", str, top, "") or str(machine.get("cpu") or "unnamed machine")
    # Not of the label, so that a renamed copy is not counted as a second machine.
    return Run(label, machine, measurements, failed, _digest({**document, "label": None}))


def load(path: Path) -> Run:
    """Raises a ValueError that gives the cause."""
    try:
        raw = path.read_bytes()
        try:
            text = raw.decode(json.detect_encoding(raw))
        except UnicodeDecodeError:
            text = raw.decode("cp1252", errors="replace")  # what Notepad calls ANSI
        return parse(json.loads(text.strip("\ufeff\x1a \t\r\n")))
    except OSError as error:
        raise ValueError(error.strerror) from error
    except (json.JSONDecodeError, RecursionError, OverflowError) as error:
        raise ValueError(f"not valid JSON: {error}") from error
