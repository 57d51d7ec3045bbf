"""Read results.json. results.schema.json describes it."""

import hashlib
import json
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

import jsonschema

from ..timing.statistics import Speedup, against_report, verdict
from .course import FINDINGS

FORMAT = 1
NAMES = {key: finding["name"] for key, finding in FINDINGS.items()}
LARGEST = 20_000_000  # bytes; a whole course takes under 200,000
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
    given_label: str
    machine: dict[str, Any]
    machine_id: str | None
    date: str  # in UTC, and sorts as text; empty if unknown
    data: str
    measurements: list[Measurement]
    lessons: list[str]
    failed: list[str]
    digest: str  # equal for two copies of one run, however they were saved
    file: str = ""

    @property
    def label(self) -> str:
        return self.given_label or str(self.machine.get("cpu") or "unnamed machine")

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
    if not isinstance(document, dict) or not document.keys() & {"format", "comparisons"}:
        raise ValueError("JSON, but not a results file")
    validator = jsonschema.Draft202012Validator(json.loads(SCHEMA.read_bytes()))
    if error := jsonschema.exceptions.best_match(validator.iter_errors(document)):
        where = error.json_path.removeprefix("$").lstrip(".") or "the file"
        shown = repr(error.instance)
        raise ValueError(f"{where}: {error.message.replace(shown, shown[:40])}")


def _data_id(data: dict[str, Any]) -> str:
    return data.get("id") or _digest(data)


def _date(stored: Any) -> str:
    try:
        moment = datetime.fromisoformat(stored)
        return f"{moment.astimezone(UTC) if moment.tzinfo else moment:%Y-%m-%d %H:%M:%S} UTC"
    except (TypeError, ValueError, OverflowError):  # the schema allows anything here
        return ""


def _measurement(record: dict[str, Any], data: dict[str, Any], quick: bool) -> Measurement:
    speedup = Speedup(*(record["speedup"][end] for end in Speedup._fields))
    reported = record.get("reported")
    # A schema cannot compare two fields, and lets NaN through.
    if not speedup.low <= speedup.mid <= speedup.high or reported != reported:
        raise ValueError(f"comparison {record['id']!r} must have numbers with low <= mid <= high")
    data_id, used = _data_id(data), record.get("data") or ""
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
    entries = [entry for entry in document.get("lessons") or () if "lesson" in entry]
    return Run(
        (document.get("label") or "").strip(),
        machine,
        document.get("machine_id"),
        _date(document.get("date")),
        _data_id(data),
        measurements,
        lessons=sorted({entry["lesson"] for entry in (*entries, *document["comparisons"])}),
        failed=[entry["lesson"] for entry in entries if entry.get("status") == "failed"],
        # Not of the label, so that a renamed copy is not counted as a second machine.
        digest=_digest({**document, "label": None}),
    )


def content(path: Path) -> bytes:
    """Raises a ValueError that gives the cause."""
    try:
        if path.is_dir():
            raise ValueError("a folder that is empty, locked or a link")
        if path.stat().st_size > LARGEST:
            raise ValueError(f"over {LARGEST // 10**6} MB, so not a results file")
        return path.read_bytes()
    except OSError as error:
        raise ValueError(error.strerror) from error


def load(path: Path) -> Run:
    """Raises a ValueError that gives the cause."""
    try:
        return parse(json.loads(content(path)))
    except UnicodeDecodeError as error:
        advice = "if it holds results, unzip it or save it as UTF-8"
        raise ValueError(f"not Unicode text; {advice}") from error
    except (json.JSONDecodeError, RecursionError, OverflowError) as error:
        raise ValueError(f"not valid JSON: {error}") from error
