"""One comparison across machines: where it held, and where it did not."""

import math
import statistics
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ..display import units
from ..timing.statistics import MARGIN
from .machines import Machine
from .results import NAMES, Conditions, Measurement

NOT_THE_SAME = "not the same"
HELD = ("reproduced", "holds, smaller", "holds, larger", "faster")
# What can happen instead, the worst first.
EXCEPTIONS = {
    NOT_THE_SAME: "answer not the same",
    "reversed": "flipped",
    "slower": "flipped",
    "not reproduced": "did not hold",
    "no difference": "did not hold",
    "inconclusive": "inconclusive",
}


class Entry(NamedTuple):
    machine: Machine
    measurement: Measurement

    @property
    def verdict(self) -> str:
        """A faster way to another answer has not held."""
        return NOT_THE_SAME if self.measurement.same == NOT_THE_SAME else self.measurement.verdict

    @property
    def own_data(self) -> bool:
        return self.measurement.conditions.data.startswith("own")


def lesson_title(lesson: str) -> str:
    return lesson.replace("_", " ")


def _spread(entries: Sequence[Entry]) -> str:
    if len(entries) == 1:
        return units.ratio_with_interval(entries[0].measurement.speedup)
    mids = [entry.measurement.speedup.mid for entry in entries]
    figures = map(units.ratio, (statistics.median(mids), min(mids), max(mids)))
    return "{} ({} to {})".format(*figures)


@dataclass
class Group:
    """Entries that did the same work, so that their figures can be pooled."""

    conditions: str
    entries: list[Entry]
    measured: str


class Pool:
    def __init__(self, entries: list[Entry]) -> None:
        self.entries, self.first = entries, entries[0].measurement
        first = self.first
        described = f"{lesson_title(first.lesson)}: {first.arm}, against {first.baseline}"
        self.title = f"{first.lesson[:2]} {first.finding}" if first.finding else described
        values = [end for entry in entries for end in entry.measurement.speedup]
        values += [first.reported] if isinstance(first.reported, int | float) else []
        self._low, self._high = math.log(min(*values, 1 / MARGIN)), math.log(max(*values, MARGIN))

    def place(self, value: float) -> float:
        """Along the shared logarithmic axis, in percent."""
        return round(4 + 92 * (math.log(value) - self._low) / (self._high - self._low), 2)

    def votes(self) -> list[Entry]:
        """One for each machine: its newest on the course's data, failing that on its own."""
        votes: dict[Machine, Entry] = {}
        for entry in sorted(self.entries, key=lambda entry: entry.own_data):
            votes.setdefault(entry.machine, entry)
        return list(votes.values())

    def held(self) -> int:
        return sum(entry.verdict in HELD for entry in self.votes())

    def exceptions(self) -> dict[str, list[Entry]]:
        found: dict[str, list[Entry]] = {kind: [] for kind in EXCEPTIONS.values()}
        for entry in self.votes():
            if entry.verdict not in HELD:
                found[EXCEPTIONS[entry.verdict]].append(entry)
        return {kind: entries for kind, entries in found.items() if entries}

    def groups(self) -> list[Group]:
        alike: dict[Conditions, dict[Machine, Entry]] = defaultdict(dict)
        for entry in self.entries:
            alike[entry.measurement.conditions].setdefault(entry.machine, entry)
        groups = []
        for conditions, by_machine in sorted(alike.items(), key=lambda item: -len(item[1])):
            entries = sorted(by_machine.values(), key=lambda e: -e.measurement.speedup.mid)
            groups.append(Group(_described(conditions, list(alike)), entries, _spread(entries)))
        return groups


def _described(conditions: Conditions, among: list[Conditions]) -> str:
    """Ids appear only where they are all that tells two groups apart."""
    own = conditions.data.startswith("own")
    words = ["quick run" if conditions.quick else "full run", "own data" if own else "sample data"]
    if any(c.data != conditions.data and c.data.startswith("own") == own for c in among):
        words[-1] += f" ({conditions.data})"
    if any(c.lesson_version != conditions.lesson_version for c in among):
        words.append(f"lesson version {conditions.lesson_version}")
    return ", ".join(words)


def pools(machines: Sequence[Machine]) -> list[Pool]:
    """In the order of the course."""
    entries: dict[tuple[str, ...], list[Entry]] = defaultdict(list)
    for machine in machines:
        for m in machine.measurements():
            entries[m.lesson, m.id, m.baseline, m.arm].append(Entry(machine, m))
    places: dict[str | None, int] = {name: place for place, name in enumerate(NAMES.values())}
    found = map(Pool, entries.values())
    return sorted(found, key=lambda pool: (pool.first.lesson, places.get(pool.first.finding, 0)))
