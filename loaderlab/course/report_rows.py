"""The rows of a report: one comparison on one kind of data, across machines."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from .catalogue import FINDINGS
from .machines import Machine
from .results import Conditions, Measurement

DIFFERENT, REVERSED, HELD = "answer not the same", "reversed", "held"
OWN_IMAGES = "own"
# The outcome for each verdict that is not "held". The worst come first.
OUTCOMES = {
    "not the same": DIFFERENT,
    "reversed": REVERSED,
    "slower": REVERSED,
    "not reproduced": "did not hold",
    "no difference": "did not hold",
    "inconclusive": "inconclusive",
    "faster": HELD,
}


def outcome(measurement: Measurement) -> str:
    """A faster way to a wrong answer has not held."""
    if measurement.same == "not the same":
        return DIFFERENT
    return OUTCOMES.get(measurement.verdict, HELD)


class Group(NamedTuple):
    """Machines that did the same work, so that their figures can be pooled.

    Attributes:
        results: Each machine with its measurement, the largest speed-up first.
    """

    conditions: Conditions
    results: list[tuple[Machine, Measurement]]

    def speedups(self) -> list[float]:
        """The speed-ups of those whose answer was right."""
        return [result.speedup.mid for _, result in self.results if outcome(result) != DIFFERENT]


def _groups(results: dict[Machine, Measurement]) -> list[Group]:
    alike = defaultdict(list)
    for machine, result in sorted(results.items(), key=lambda item: -item[1].speedup.mid):
        # No two learners have the same images, so their figures could otherwise never be pooled.
        data = OWN_IMAGES if result.own_images else result.conditions.data
        alike[result.conditions._replace(data=data)].append((machine, result))
    groups = [Group(conditions, those) for conditions, those in alike.items()]
    return sorted(groups, key=lambda group: -len(group.results))


def _outcomes(results: dict[Machine, Measurement]) -> dict[str, list[Machine]]:
    found: dict[str, list[Machine]] = {name: [] for name in OUTCOMES.values()}
    for machine, result in results.items():
        found[outcome(result)].append(machine)
    return {name: those for name, those in found.items() if those}


class Row:
    """One comparison, with one measurement from each machine that made it.

    Attributes:
        first: Any of the measurements, for the names that they share.
        finding: Its entry in course.toml, or None if it is not on the scoreboard.
        outcomes: The machines that had each outcome, the worst outcome first.
        worst: The first of those outcomes.
        failed: The machines on which the lesson failed before this comparison.
        failed_later: Those on which it failed afterwards, in the same run or in a newer one.
        groups: The measurements by their conditions, the largest group first.
    """

    def __init__(self, results: dict[Machine, Measurement], machines: Sequence[Machine]) -> None:
        self.results = results
        self.first = first = next(iter(results.values()))
        self.finding = FINDINGS.get(first.key)
        self.outcomes = _outcomes(results)
        self.worst = next(iter(self.outcomes))
        # A run on the reader's own images also makes comparisons on the sample.
        runs = {(first.lesson, first.own_images), (first.lesson, True)}
        self.failed = [m for m in machines if m not in results and runs.intersection(m.failed)]
        self.failed_later = [machine for machine in results if first.lesson in dict(machine.failed)]
        self.groups = _groups(results)


def rows(machines: Sequence[Machine]) -> list[Row]:
    """Every comparison, from each machine's newest runs. Own images get separate rows."""
    found: dict[tuple[object, ...], dict[Machine, Measurement]] = defaultdict(dict)
    for machine in machines:
        for run in machine.runs:
            lessons = machine.lessons_used(run)
            for result in run.measurements:
                if result.lesson in lessons:
                    key = result.key, result.baseline, result.own_images
                    found[key].setdefault(machine, result)
    return [Row(results, machines) for results in found.values()]
