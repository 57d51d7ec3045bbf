"""Read results.json. results.schema.json describes it."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import jsonschema

from ..timing.statistics import Speedup, against_report, verdict
from .course import FINDINGS, RETIRED

FORMAT = 1
NAMES = FINDINGS | RETIRED
SCHEMA = Path(__file__).with_name("results.schema.json")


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
        return NAMES.get((self.lesson[:2], self.id, self.arm))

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
        places = list(NAMES.values())
        found = [m for m in self.measurements if m.finding]
        return sorted(found, key=lambda m: (m.lesson, places.index(str(m.finding))))


def _digest(value: Any) -> str:
    # Through floats, because some editors rewrite 2.0 as 2.
    canonical = json.loads(json.dumps(value), parse_int=float)
    return hashlib.sha256(json.dumps(canonical, sort_keys=True).encode()).hexdigest()[:12]


def _validate(document: Any) -> None:
    number = document.get("format") if isinstance(document, dict) else None
    if isinstance(number, int | float) and number > FORMAT:
        raise ValueError(f"format {number} is newer than format {FORMAT}; upgrade loaderlab")
    validator = jsonschema.Draft202012Validator(json.loads(SCHEMA.read_bytes()))
    if error := jsonschema.exceptions.best_match(validator.iter_errors(document)):
        where = error.json_path.removeprefix("$").lstrip(".") or "the file"
        shown = repr(error.instance)
        raise ValueError(f"{where}: {error.message.replace(shown, shown[:40])}")


def _measurement(record: dict[str, Any], data: dict[str, Any], quick: bool) -> Measurement:
    speedup = Speedup(*(record["speedup"][end] for end in Speedup._fields))
    reported = record.get("reported")
    # A schema cannot compare two fields, and lets NaN through.
    if not speedup.low <= speedup.mid <= speedup.high or reported != reported:
        raise ValueError(f"comparison {record['id']!r} must have numbers with low <= mid <= high")
    data_id, used = data.get("id") or _digest(data), record.get("data") or ""
    if used and (data.get("images") == "own" or used.startswith("own")):
        data_id = used  # some experiments use the sample even so, and a notebook can set IMAGES
    conditions = Conditions(data_id, record.get("lesson_version") or "unknown", quick)
    lesson, id, baseline, arm = (record[name] for name in ("lesson", "id", "baseline", "arm"))
    same = record.get("same") or "not recorded"
    return Measurement(lesson, id, baseline, arm, speedup, reported, same, conditions)


def parse(document: Any) -> Run:
    _validate(document)
    data, quick, machine = document["data"], bool(document.get("quick")), document["machine"]
    measurements = [_measurement(record, data, quick) for record in document["comparisons"]]
    failed = [e["lesson"] for e in document.get("lessons") or () if e.get("status") == "failed"]
    label = document.get("label") or str(machine.get("cpu") or "unnamed machine")
    # Not of the label, so that a renamed copy is not counted as a second machine.
    return Run(label, machine, measurements, failed, _digest({**document, "label": None}))


def load(path: Path) -> Run:
    """Raises a ValueError that gives the cause."""
    try:
        return parse(json.loads(path.read_bytes()))
    except OSError as error:
        raise ValueError(error.strerror) from error
    except UnicodeDecodeError as error:
        raise ValueError(f"not Unicode text; save it as UTF-8 ({error})") from error
    except (json.JSONDecodeError, RecursionError, OverflowError) as error:
        raise ValueError(f"not valid JSON: {error}") from error
