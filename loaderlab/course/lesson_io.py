"""A lesson's inputs and results under `loaderlab run`, which pass through a temporary folder."""

import json
import os
import pickle
from pathlib import Path
from typing import Any

from ..images.scan import Scan, scan_images
from ..timing.comparison import Comparison

FOLDER, QUICK = "LOADERLAB_RUN_FOLDER", "LOADERLAB_QUICK"
SCAN_FILE, RECORDS_FILE = "scan.pickle", "records.jsonl"


def scan_for_lessons(folder: str | os.PathLike[str], quick: bool) -> Scan:
    """Scan the reader's images. Raises a ValueError if none can be read."""
    scan = scan_images(folder, limit=250 if quick else 1000)
    if not scan.images:
        causes = "".join(f" ({p.name}: {cause})" for p, cause in list(scan.unreadable.items())[:1])
        raise ValueError(f"{folder}: no readable images{causes}")
    return scan


def give(folder: Path, scan: Scan | None, quick: bool) -> dict[str, str]:
    """For the command. Returns the environment variables that the kernel needs."""
    (folder / SCAN_FILE).write_bytes(pickle.dumps(scan))
    (folder / RECORDS_FILE).touch()
    return {FOLDER: str(folder), QUICK: str(int(quick))}


def collect(folder: Path) -> list[dict[str, Any]]:
    """For the command: the records that the lesson has written."""
    return [json.loads(line) for line in (folder / RECORDS_FILE).read_bytes().splitlines()]


def folder() -> str | None:
    """For the lesson: a folder that the command removes, even if the kernel is killed."""
    return os.environ.get(FOLDER)


def is_quick() -> bool:
    """For the lesson: whether to cut rounds and sweeps."""
    return os.environ.get(QUICK, "0") not in ("", "0")


def given_scan() -> Scan | None:
    """For the lesson: the scan of `--images`, if there is one."""
    if FOLDER not in os.environ:
        return None
    return pickle.loads(Path(os.environ[FOLDER], SCAN_FILE).read_bytes())


def record(result: Comparison, **context: Any) -> None:
    """For the lesson: write one entry of results.json for each version after the baseline."""
    if FOLDER not in os.environ:
        return
    with open(Path(os.environ[FOLDER], RECORDS_FILE), "a", encoding="utf-8") as file:
        for version in result.rivals:
            entry = {
                "baseline": result.baseline,
                "arm": version,
                "speedup": result.speedup(version)._asdict(),
                "verdict": result.verdict(version),
                "reported": result.remarks.reported.get(version),
                "same": result.answer(version).kind,
                "answer": result.answer(version).text,
                "seconds": {
                    "baseline": result.seconds(result.baseline),
                    "arm": result.seconds(version),
                },
                "rounds": len(result.ratios(version)),
            }
            print(json.dumps(context | entry), file=file)
