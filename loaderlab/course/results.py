"""Read results.json. results.schema.json describes it."""

import hashlib
import json
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

import jsonschema

from ..timing.statistics import Speedup, against_report, verdict
from .catalogue import FINDINGS

FORMAT = 1
LARGEST = 20_000_000  # bytes; a whole course takes under 200,000
SCHEMA = Path(__file__).with_name("results.schema.json")


class Conditions(NamedTuple):
    """Measurements may be pooled only where these agree."""

    data: str
    lesson_version: str
    quick: bool


@dataclass(frozen=True)
class Measurement:
    """One version against its baseline, in one run. `arm` is the file's word for the version."""

    lesson: str
    id: str
    baseline: str
    arm: str
    speedup: Speedup
    reported: float | str | None
    same: str
    conditions: Conditions

    @property
    def key(self) -> tuple[str, str, str]:
        """Its key in `catalogue.FINDINGS`, if it is a finding."""
        return self.lesson[:2], self.id, self.arm

    @property
    def finding(self) -> str | None:
        """The finding's name, or None for any other comparison."""
        return FINDINGS.get(self.key, {}).get("name")

    @property
    def own_images(self) -> bool:
        return self.conditions.data.startswith("own")

    @property
    def verdict(self) -> str:
        if self.reported is None:
            return verdict(self.speedup)
        return against_report(self.speedup, self.reported)


@dataclass(frozen=True)
class Run:
    """The contents of one results file."""

    given_label: str
    machine: dict[str, Any]
    machine_id: str | None
    date: str  # in UTC, and sorts as text; empty if unknown
    own_images: bool  # even then, some comparisons use the sample
    measurements: list[Measurement]
    lessons: list[str]
    failed: list[str]
    digest: str  # equal for two copies of one run, however they were saved
    file: str = ""

    @property
    def label(self) -> str:
        return self.given_label or str(self.machine.get("cpu") or "unnamed machine")

    def findings(self) -> list[Measurement]:
        """The measurements that are on the scoreboard, in the order of the course."""
        return [found for key in FINDINGS for found in self.measurements if found.key == key]


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]


def _number(text: str) -> float:
    """JSON has one kind of number, and some editors save 2 as 2.0."""
    number = float(text)
    return int(number) if number.is_integer() else number


def _validate(document: Any) -> None:
    if not isinstance(document, dict) or not document.keys() & {"format", "comparisons"}:
        raise ValueError("JSON, but not a results file")
    number = document.get("format")
    if isinstance(number, int) and number > FORMAT:
        raise ValueError(f"format {number} is newer than format {FORMAT}; upgrade loaderlab")
    validator = jsonschema.Draft202012Validator(json.loads(SCHEMA.read_bytes()))
    if error := jsonschema.exceptions.best_match(validator.iter_errors(document)):
        where = error.json_path.lstrip("$.") or "the file"
        shown = repr(error.instance)
        raise ValueError(f"{where}: {error.message.replace(shown, shown[:40])}")


def _date(stored: Any) -> str:
    try:
        moment = datetime.fromisoformat(stored)
        return f"{moment.astimezone(UTC) if moment.tzinfo else moment:%Y-%m-%d %H:%M:%S} UTC"
    except (TypeError, ValueError, OverflowError):  # the schema allows anything here
        return ""


def _measurement(record: dict[str, Any], data: str, quick: bool) -> Measurement:
    speedup = Speedup(*map(record["speedup"].get, Speedup._fields))
    reported = record.get("reported")
    # A schema cannot compare two fields, and lets NaN through.
    if not speedup.low <= speedup.mid <= speedup.high or reported != reported:
        raise ValueError(f"comparison {record['id']!r} must have numbers with low <= mid <= high")
    return Measurement(
        record["lesson"],
        record["id"],
        record["baseline"],
        record["arm"],
        speedup,
        reported,
        record.get("same") or "not recorded",
        Conditions(record.get("data") or data, record.get("lesson_version") or "unknown", quick),
    )


def parse(document: Any) -> Run:
    """Read a results file's decoded JSON. Raises a ValueError that names the bad field."""
    document = json.loads(json.dumps(document), parse_float=_number)
    _validate(document)
    data, records = document["data"], document["comparisons"]
    data_id = data.get("id") or f"{data.get('images')}-{_digest(data)}"
    entries = [entry for entry in document.get("lessons") or () if "lesson" in entry]
    failed = [entry["lesson"] for entry in entries if entry.get("status") == "failed"]
    return Run(
        given_label=(document.get("label") or "").strip(),
        machine=document["machine"],
        machine_id=document.get("machine_id"),
        date=_date(document.get("date")),
        own_images=data.get("images") == "own",
        measurements=[_measurement(each, data_id, bool(document.get("quick"))) for each in records],
        lessons=sorted({entry["lesson"] for entry in entries + records}),
        failed=failed,
        # Not of the label, so that a renamed copy is not counted as a second machine.
        digest=_digest({**document, "label": None}),
    )


def content(path: Path) -> bytes:
    """The bytes of a file that could hold results. Raises a ValueError that gives the cause."""
    try:
        if path.is_dir():
            raise ValueError("a folder that is empty, locked or a link")
        if path.stat().st_size > LARGEST:
            raise ValueError(f"over {LARGEST // 10**6} MB, so not a results file")
        return path.read_bytes()
    except OSError as error:
        raise ValueError(error.strerror) from error


def load(path: Path) -> Run:
    """Read a results file. Raises a ValueError that gives the cause."""
    try:
        return parse(json.loads(content(path)))
    except UnicodeDecodeError as error:
        advice = "if it holds results, unzip it or save it as UTF-8"
        raise ValueError(f"not Unicode text; {advice}") from error
    except (json.JSONDecodeError, RecursionError) as error:
        raise ValueError(f"not valid JSON: {error}") from error
