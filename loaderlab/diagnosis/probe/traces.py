"""What the tracer saw, in a form that can be written down, read back and added up."""

from collections import Counter, defaultdict
from typing import Any, NamedTuple

from .lines import Line, Where


class Place(NamedTuple):
    """Where the program is."""

    line: Where = ""  # the user's line or, where there is none, the outermost function
    transform: str = ""  # the step of a Compose
    calls: tuple[str, ...] = ()  # the library functions under those, outermost first


def where(stored: Any) -> Where:
    """JSON turns a Line into a list."""
    return stored if isinstance(stored, str) else Line(*stored)


class Trace:
    def __init__(self) -> None:
        self.seconds: dict[Place, float] = defaultdict(float)
        self.events: Counter[Place] = Counter()  # how often Python called the tracer
        self.after_a_draw: set[Place] = set()
        self.runs: Counter[Where] = Counter()
        self.counts: Counter[str] = Counter()  # "calls" of the dataset, "bytes read", and so on
        self.objects: set[tuple[Where, str]] = set()  # the compiled objects on each line
        self.inputs: dict[tuple[Where, str], tuple[str, int]] = {}  # in words, and in pixels
        self.names: set[str] = set()  # of the attributes that the code uses
        self.draws: set[tuple[Where, int, int]] = set()  # see Draws

    def stored(self) -> dict[str, Any]:
        return {
            "places": [
                (place, seconds, self.events[place], place in self.after_a_draw)
                for place, seconds in self.seconds.items()
            ],
            "runs": list(self.runs.items()),
            "counts": self.counts,
            "objects": list(self.objects),
            "inputs": list(self.inputs.items()),
            "names": list(self.names),
            "draws": list(self.draws),
        }

    def add(self, stored: dict[str, Any]) -> None:
        """Add another trace, as `stored` gave it."""
        for (line, transform, calls), seconds, events, after_a_draw in stored["places"]:
            place = Place(where(line), transform, tuple(calls))
            self.seconds[place] += seconds
            self.events[place] += events
            if after_a_draw:
                self.after_a_draw.add(place)
        self.runs.update({where(line): count for line, count in stored["runs"]})
        self.counts.update(stored["counts"])
        self.objects.update((where(line), name) for line, name in stored["objects"])
        for (line, transform), (words, pixels) in stored["inputs"]:
            self.inputs[where(line), transform] = words, pixels
        self.names.update(stored["names"])
        self.draws.update((where(place), first, later) for place, first, later in stored["draws"])
