"""Count each machine once, however many runs it handed in."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import PurePosixPath

from .results import Run

SET_ASIDE = re.compile(r"/results-(\d+)\.json$")  # what `run` renames an earlier file to


def _label(runs: list[Run]) -> str:
    return next((run.given_label for run in runs if run.given_label), "")


def _plain_name(runs: list[Run]) -> str:
    return _label(runs) or runs[0].label


class Machine:
    """One computer, from its runs with the newest first.

    Attributes:
        label: Its newest label, if it has any.
        id: What tells it from another machine with the same label or processor.
        name: The label, or else its processor. All but a unique label are followed by the id.
        newest: The run that counts, by lesson and by whether it was on the reader's own images.
        failed: The keys of `newest` whose lesson failed, and has not been run since on any data.
    """

    def __init__(self, runs: list[Run], name_is_shared: bool) -> None:
        self.runs = runs
        self.label = _label(runs)
        self.id = f"id {runs[0].machine_id:.6}" if runs[0].machine_id else runs[0].file
        needs_id = name_is_shared or not self.label
        self.name = f"{_plain_name(runs)} ({self.id})" if needs_id else self.label
        self.newest = {
            (lesson, run.own_images): run for run in reversed(runs) for lesson in run.lessons
        }
        last_runs = {lesson: run for run in reversed(runs) for lesson in run.lessons}
        self.failed = [
            (lesson, run.own_images) for lesson, run in last_runs.items() if lesson in run.failed
        ]

    def lessons_used(self, run: Run) -> list[str]:
        """The lessons of this run that no newer run has repeated."""
        return [lesson for lesson in run.lessons if self.newest[lesson, run.own_images] is run]


def _age(run: Run) -> tuple[str, float]:
    number = SET_ASIDE.search(run.file)
    return run.date, float(number[1] if number else "inf")


def _was_set_aside_by(newer: Run, older: Run) -> bool:
    together = PurePosixPath(newer.file).parent == PurePosixPath(older.file).parent
    return together and bool(SET_ASIDE.search(older.file))


def _labels_differ(newer: Run, older: Run) -> bool:
    labels = {newer.given_label.casefold(), older.given_label.casefold()}
    return len(labels - {""}) == 2


def _same_machine(newer: Run, older: Run) -> bool:
    if any(newer.machine.get(fact) != older.machine.get(fact) for fact in ("cpu", "system")):
        return False
    if newer.machine_id and older.machine_id:
        return newer.machine_id == older.machine_id
    # Files from release 0.1 have no id, and a classroom may be full of identical computers.
    if newer.given_label and older.given_label:
        return not _labels_differ(newer, older)
    return _was_set_aside_by(newer, older)


def _belongs(older: Run, newer_runs: list[Run]) -> bool:
    """Cloned computers share an id, so two labels mean two machines unless `run` kept both."""
    others = [newer for newer in newer_runs if _labels_differ(newer, older)]
    relabelled = any(_was_set_aside_by(newer, older) for newer in newer_runs)
    return any(_same_machine(newer, older) for newer in newer_runs) and (relabelled or not others)


def failures(machines: Sequence[Machine]) -> dict[tuple[str, bool], list[Machine]]:
    """The machines that failed, by lesson and by whether it was on the reader's own images."""
    keys = sorted({key for machine in machines for key in machine.failed})
    return {key: [machine for machine in machines if key in machine.failed] for key in keys}


def _natural_order(machine: Machine) -> str:
    """Puts "table 2" before "table 10"."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(9), machine.name.casefold())


def group(runs: Sequence[Run]) -> list[Machine]:
    """The machines that made these runs, each with a name of its own."""
    groups: list[list[Run]] = []
    for run in sorted(runs, key=_age, reverse=True):
        for newer_runs in groups:
            if _belongs(run, newer_runs):
                newer_runs.append(run)
                break
        else:
            groups.append([run])
    uses = Counter(_plain_name(each).casefold() for each in groups)
    machines = [
        Machine(each, name_is_shared=uses[_plain_name(each).casefold()] > 1) for each in groups
    ]
    return sorted(machines, key=_natural_order)
