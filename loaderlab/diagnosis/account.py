"""Where all the time went, from the start of the command to the end of the watch."""

from collections import defaultdict
from typing import NamedTuple

from .job import Outcome
from .probe import events
from .probe.lines import Where
from .recording import Recording
from .timeline import Cycle, Timeline

BEFORE, STARTING = "before the first step", "starting and stopping workers"


class SlowLine(NamedTuple):
    line: Where
    seconds: float


def slowest_startup_line(recording: Recording, pid: int | None, until: float) -> SlowLine | None:
    """In this process or, before it began, in those that launched it. Without `pid`, in any."""
    own = recording.processes[pid].of(events.Process) if pid else []
    began = own[-1].began if own else until
    seconds = defaultdict[Where, float](float)
    for other, process in recording.processes.items():
        end = until if other == pid else min(began, until)
        for sample in process.of(events.Startup):
            seconds[sample.line] += max(min(sample.seconds, end - sample.began), 0)
    slowest = max(seconds.items(), key=lambda item: item[1], default=None)
    return SlowLine(*slowest) if slowest and slowest[1] else None


def loop_began(timeline: Timeline) -> float:
    return (timeline.loop or [timeline.last])[0].began


def _without_starts(cycles: list[Cycle]) -> float:
    return sum(cycle.waiting + cycle.step for cycle in cycles)


def account(outcome: Outcome, timeline: Timeline) -> dict[str, float]:
    """The seconds of each phase. They add up to the whole time."""
    seconds = {
        BEFORE: loop_began(timeline) - outcome.began,
        "batches with no step": _without_starts(timeline.skipped),
        "warm-up, or a single long pause": _without_starts(timeline.warm_up),
        STARTING: sum(cycle.starting for cycle in (*timeline.loop, timeline.last)),
        "waiting for data": sum(cycle.waiting for cycle in timeline.steady),
        "stepping": sum(cycle.step for cycle in timeline.steady),
    }
    rest = outcome.ended - outcome.began - sum(seconds.values())
    return seconds | {"the last step, what followed it, and our own measuring": max(rest, 0)}
