"""What `loaderlab run` and a lesson's kernel tell each other, through a temporary folder."""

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
    return [json.loads(line) for line in (folder / RECORDS_FILE).read_bytes().splitlines()]


def folder() -> str | None:
    """For the lesson: a folder that the command removes, even if the kernel is killed."""
    return os.environ.get(FOLDER)


def is_quick() -> bool:
    return os.environ.get(QUICK, "0") not in ("", "0")


def given_scan() -> Scan | None:
    """For the lesson: the scan of `--images`, if there is one."""
    if FOLDER not in os.environ:
        return None
    return pickle.loads(Path(os.environ[FOLDER], SCAN_FILE).read_bytes())


def record(result: Comparison, **context: Any) -> None:
    """For the lesson: hand back one entry of results.json for each rival."""
    if FOLDER not in os.environ:
        return
    with open(Path(os.environ[FOLDER], RECORDS_FILE), "a", encoding="utf-8") as file:
        for arm in result.rivals:
            entry = {
                "baseline": result.baseline,
                "arm": arm,
                "speedup": result.speedup(arm)._asdict(),
                "verdict": result.verdict(arm),
                "reported": result.remarks.reported.get(arm),
                "same": result.answer(arm).kind,
                "answer": result.answer(arm).text,
                "seconds": {
                    "baseline": result.seconds(result.baseline),
                    "arm": result.seconds(arm),
                },
                "rounds": len(result.ratios(arm)),
            }
            print(json.dumps({**context, **entry}), file=file)
