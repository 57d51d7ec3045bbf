"""Lesson: a notebook's link to quick mode, the reader's images and the results file."""

import json
import os
import pickle
import tempfile
import warnings
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, TypeVar

from . import _machine, sample
from ._compare import Arms, Comparison, Reported, Same, race
from ._sameness import exact
from ._scan import Scan, scan_images
from ._selection import WEB_PIXELS, Needs, fingerprint, select

T = TypeVar("T")
# `loaderlab run` leaves its scan in this folder, and collects the records from it.
HANDOVER, SCAN_FILE, RECORDS_FILE = "LOADERLAB_HANDOVER", "scan.pickle", "records.jsonl"
QUICK = "LOADERLAB_QUICK"


def scan_for_lessons(folder: str | os.PathLike[str], quick: bool) -> Scan:
    scan = scan_images(folder, limit=250 if quick else 1000)
    if not scan.images:
        causes = "".join(f" ({p.name}: {cause})" for p, cause in list(scan.unreadable.items())[:1])
        raise ValueError(f"{folder}: no readable images{causes}")
    return scan


class Lesson:
    """Sets torch and OpenCV to one thread, styles the charts, and records every comparison.

    `quick` says whether to cut rounds and sweeps, `cores` how many this process may use, and
    `scratch` is a folder that is deleted when the kernel stops.
    """

    def __init__(self, name: str, *, images: str | os.PathLike[str] | None = None) -> None:
        from . import _charts

        self._name = name
        self.quick = os.environ.get(QUICK, "0") not in ("", "0")
        self.cores = _machine.cores()
        self._temporary = tempfile.TemporaryDirectory(
            prefix="loaderlab-", ignore_cleanup_errors=True
        )
        self.scratch = Path(self._temporary.name)
        self._handover = Path(os.environ[HANDOVER]) if HANDOVER in os.environ else None
        self._scan = None if images is None else scan_for_lessons(images, self.quick)
        if self._scan is None and self._handover and (self._handover / SCAN_FILE).exists():
            self._scan = pickle.loads((self._handover / SCAN_FILE).read_bytes())
        self._origins: dict[Path, str] = {}
        os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"  # or importing it goes to the network
        warnings.filterwarnings("ignore", "IProgress not found")  # no lesson shows a progress bar
        _machine.use_one_thread()
        _charts.apply_style()

    def pick(self, full: T, quick: T) -> T:
        return quick if self.quick else full

    def photos(
        self,
        count: int,
        *,
        formats: Sequence[str] = ("JPEG", "PNG"),
        min_side: int = 1,
        upright: bool = False,
        at_least: int = 2,
    ) -> list[Path]:
        """Up to `count` files, the reader's if there are any. Prints what was left out, and why.

        Large files use up a budget of pixels sooner, but `at_least` are taken if there are so many.
        """
        if self._scan is not None:
            if not self._origins:
                print(self._scan)
            needs = Needs(tuple(formats), min_side, upright, at_least)
            copies = Path(tempfile.mkdtemp(dir=self.scratch))
            budget = int(count * WEB_PIXELS * self.pick(3.0, 0.5))
            chosen, account = select(self._scan, needs, count, budget, copies)
            print(account)
            if chosen:
                suffix = "-copies" if chosen[0].parent == copies else ""
                self._origins.update(dict.fromkeys(chosen, fingerprint(self._scan) + suffix))
                return chosen
            print("None of them suits this experiment.")
        chosen = sample._web_at_least(min_side, count)
        print(f"Using {len(chosen):,} JPEGs of the sample.")
        return chosen

    def compare(
        self,
        id: str,
        arms: Arms,
        *,
        over: Sequence[Any] | None = None,
        per: Sequence[Any] | None = None,
        same: Same = exact,
        reported: Reported | None = None,
        budget: float = 4.0,
    ) -> Comparison:
        """helpers.compare, recorded under `id`, with any `reported` speed-ups set beside it.

        `per` lists the files that each arm goes through by itself, so that times are for one file.
        On the reader's own files, a broken `same` is a result and is shown, not raised.
        """
        threads = _machine.use_one_thread()
        first = next(iter(over or per or [None]))
        data = self._origins.get(first) if isinstance(first, Path) else None
        seconds = budget / self.pick(1, 8)
        result = race(arms, same, seconds, over, per=len(per or [None]), strict=data is None)
        result._reported = reported or {}
        _machine.use_one_thread()
        if self._handover is not None:
            with open(self._handover / RECORDS_FILE, "a", encoding="utf-8") as file:
                for record in _records(result):
                    context = {"lesson": self._name, "id": id, "data": data or sample._EDITION}
                    print(json.dumps({**context, **record, "threads": threads}), file=file)
        return result

    def sweep(
        self,
        id: str,
        arms_for: Callable[[Any], Arms],
        values: Iterable[Any],
        label: str,
        *,
        per: Sequence[Any] | None = None,
        same: Same = exact,
        reported: float | None = None,
        cost_per: str | None = None,
        budget: float = 1.5,
    ) -> dict[Any, Comparison]:
        """Compare `arms_for(value)` at each value, and chart times and speed-ups against `label`.

        With `cost_per`, such as "MB", times are divided by the value.
        """
        from . import _charts

        results = {
            value: self.compare(f"{id}/{value}", arms_for(value), per=per, same=same, budget=budget)
            for value in values
        }
        _charts.publish(_charts.sweep(results, label, reported, cost_per))
        return results


def _records(result: Comparison) -> Iterable[dict[str, Any]]:
    for arm in result._rivals:
        yield {
            "baseline": result._baseline,
            "arm": arm,
            "speedup": result.speedup(arm)._asdict(),
            "verdict": result.verdict(arm),
            "reported": result._reported.get(arm),
            "same": result._tallies[arm].kind,
            "answer": str(result._tallies[arm]),
            "seconds": {"baseline": result.seconds(result._baseline), "arm": result.seconds(arm)},
            "rounds": len(result._rounds(arm)),
        }
