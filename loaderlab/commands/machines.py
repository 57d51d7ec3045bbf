"""Count each machine once, however many runs it handed in."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from .results import Measurement, Run

SET_ASIDE = re.compile(r"results-(\d+)\.json")  # what `run` renames an earlier file to


@dataclass(eq=False)
class Machine:
    name: str
    runs: list[Run]  # the newest first

    def current(self, run: Run) -> list[str]:
        """The lessons of this run that no newer one has repeated on the same data."""
        newer = [other for other in self.runs[: self.runs.index(run)] if other.data == run.data]
        return [name for name in run.lessons if all(name not in other.lessons for other in newer)]

    def measurements(self) -> list[Measurement]:
        current = [(run, self.current(run)) for run in self.runs]
        return [m for run, lessons in current for m in run.measurements if m.lesson in lessons]

    def failed(self) -> list[str]:
        return sorted({name for run in self.runs for name in {*run.failed} & {*self.current(run)}})


def _newness(run: Run) -> tuple[str, float]:
    number = SET_ASIDE.fullmatch(PurePosixPath(run.file).name)
    return run.date, float(number[1] if number else "inf")


def _continues(machine: Sequence[Run], older: Run) -> bool:
    newest = machine[0]
    labels = {run.given_label.casefold() for run in (*machine, older)} - {""}
    if len(labels) > 1 or any(
        newest.machine.get(k) != older.machine.get(k) for k in ("cpu", "system")
    ):
        return False
    if newest.machine_id and older.machine_id:
        return newest.machine_id == older.machine_id
    # Files from release 0.1 have no id, and a classroom may be full of identical computers.
    path = PurePosixPath(older.file)
    beside = any(PurePosixPath(run.file).parent == path.parent for run in machine)
    if older.given_label and any(run.given_label for run in machine):
        return True
    return beside and SET_ASIDE.fullmatch(path.name) is not None


def _table_2_before_table_10(machine: Machine) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(9), machine.name.casefold())


def group(runs: Sequence[Run]) -> list[Machine]:
    groups: list[list[Run]] = []
    for run in sorted(runs, key=_newness, reverse=True):
        home = next((runs for runs in groups if _continues(runs, run)), None)
        if home is None:
            groups.append([run])
        else:
            home.append(run)
    labels = [next((r.label for r in runs if r.given_label), runs[0].label) for runs in groups]
    shared = {label for label, count in Counter(labels).items() if count > 1}
    machines = [
        Machine(f"{label} ({runs[0].file})" if label in shared and runs[0].file else label, runs)
        for label, runs in zip(labels, groups, strict=True)
    ]
    return sorted(machines, key=_table_2_before_table_10)
