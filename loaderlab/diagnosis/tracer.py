"""Time each line of the user's code, and the library functions that it calls.

A sampling profiler would cost less, but Python lets it look only at calls and at the ends of loops,
so it charges a slow operator such as `name in big_list` to a later line. It cannot count calls.
"""

import functools
import re
import sys
from collections import Counter
from collections.abc import Sequence
from itertools import islice
from os.path import dirname
from time import perf_counter
from types import FrameType
from typing import Any, NamedTuple

from .attributes import Attribute
from .functions import compiled_objects, name_of
from .generators import Draws
from .lines import Line, is_own_file
from .samples import ARRAYS, contents, data_bytes, describe, variables_of

# Code that only passes a call on, and would tell the user nothing.
PLUMBING = re.compile(
    r"torch\.utils\.data\.(?!.*(Sampler|collate|TensorDataset))|torch\.(nn\.modules\.module|autograd)"
    r"|loaderlab\.diagnosis|multiprocessing\.synchronize|builtins:next"
)
RANDOM = "random:", "numpy.random"
COMPOSE = "Compose"
PACKAGE = dirname(__file__)


class Place(NamedTuple):
    """Where the program is."""

    line: Line | str = ""  # the user's line or, where there is none, the outermost function
    transform: str = ""  # the step of a Compose
    calls: tuple[str, ...] = ()  # the library functions under those, outermost first


NOWHERE = Place()


class Trace:
    """What the tracer saw. Every attribute has an `update` method, by which traces are added."""

    def __init__(self) -> None:
        self.seconds: Any = Counter()  # by Place
        self.events: Any = Counter()  # by Place: how often Python called the tracer
        self.runs: Any = Counter()  # by line
        self.counts: Any = Counter()  # "calls" of the dataset, "bytes read", and so on
        self.objects: set[tuple[Line, str]] = set()  # the compiled objects on each line
        self.inputs: dict[Any, str] = {}  # by line and transform
        self.names: set[str] = set()  # of the attributes that the code uses
        self.draws: set[tuple[Any, int, int]] = set()  # see Draws
        self.after_a_draw: set[Place] = set()


@functools.lru_cache(20_000)
def _enter(place: Place, name: str) -> Place:
    if PLUMBING.match(name) or name in place.calls:
        return place
    return Place(place.line or name, place.transform, (*place.calls, name))


def set_hooks(trace: Any = None, profile: Any = None) -> float:
    """Switch tracing on or off, and return the time just before the switch.

    From Python 3.12 a switch rewrites every running function, which can take milliseconds.
    """
    before = perf_counter()
    sys.settrace(trace)
    sys.setprofile(profile if callable(profile) else None)  # cProfile's cannot be put back
    return before


class Tracer:
    """The callbacks for sys.setprofile and sys.settrace. The clock stops while they run.

    It gives up once it has slowed the program by `allowance` seconds. The Timer that switches it
    on sets `since`, the time from which the current place is counted.
    """

    def __init__(self, allowance: float, generators: Sequence[Attribute]) -> None:
        self.allowance, self.trace = allowance, Trace()
        self.draws = Draws(generators, self.trace.draws)
        self.place = NOWHERE
        self.callers: dict[Any, Place] = {}
        self.overhead = 0.0
        self.start_sample()

    def on_new_frame(self, frame: FrameType, *_: Any) -> Any:
        return self.on_event if is_own_file(frame.f_code.co_filename) else None

    def on_event(self, frame: FrameType, event: str, argument: Any) -> None:
        if event != "call" and frame.f_code.co_filename.startswith(PACKAGE):
            return  # a Timer may be switching the hooks, and it keeps that time off the clock
        now, place = perf_counter(), self.place
        self.trace.seconds[place] += now - self.since
        self.trace.events[place] += 1
        self.unchecked.add(place)
        try:
            if event == "line":
                self.start_line(frame)
            elif event == "call":
                self.callers[id(frame)] = place
                self.start_function(frame)
            elif event == "return":
                self.place = self.callers.get(id(frame), NOWHERE)
                if place.line and not self.place.line:
                    self.end_sample(argument)
            elif event == "c_call":
                self.callers[id(frame), event] = place
                if place.line:
                    self.place = _enter(place, name_of(argument))
            elif event != "exception":
                self.place = self.callers.pop((id(frame), "c_call"), place)
        except Exception:
            pass  # an object that refuses to be inspected must not make the user's code fail
        # It is best to stop between two samples, so that no line is counted more than another.
        if self.overhead > self.allowance / (1 if self.place.line else 2):
            self.trace.counts["cut short"] = 1
            set_hooks()
        self.since: float = perf_counter()
        self.overhead += self.since - now

    def start_sample(self) -> None:
        self.visits: Counter[Line] = Counter()
        self.drawn, self.held = False, 0
        self.unchecked: set[Place] = set()  # since the last check that found no random draw

    def start_line(self, frame: FrameType) -> None:
        line = Line(frame.f_code.co_filename, frame.f_lineno)
        self.place = Place(line, self.place.transform)
        self.trace.runs[line] += 1
        self.visits[line] += 1
        if self.visits[line] < 3:  # not on every turn of a loop
            self.check_for_draw(frame.f_locals)
            for name in compiled_objects(frame):
                self.trace.objects.add((line, name))
                self.drawn |= name.startswith(RANDOM)  # a new generator has no state to watch

    def start_function(self, frame: FrameType) -> None:
        code, module = frame.f_code, frame.f_globals.get("__name__")
        line, transform, _ = self.place
        name = f"{module}:{code.co_qualname}"
        self.trace.names.update(code.co_names)
        self.drawn |= name.startswith(RANDOM)
        if code.co_name in ("__call__", "forward", "load") and "self" in frame.f_locals:
            variables = dict(frame.f_locals)
            owner = variables["self"]
            name = f"{name_of(type(owner))}.{code.co_name}"  # which tells a JPEG from a PNG
            if isinstance(owner, ARRAYS):
                self.trace.inputs.setdefault((line, transform), describe(owner))
            elif "transforms" in variables_of(owner):
                self.place = Place(line or name, COMPOSE)
            elif transform == COMPOSE:
                self.place = Place(line, type(owner).__name__)
                for array in _arrays(variables)[:1]:
                    text = f"{self.place.transform} on {describe(array)}"
                    self.trace.inputs.setdefault(self.place[:2], text)
            self.check_for_draw(variables)
        if is_own_file(code.co_filename):
            self.place = Place(Line(code.co_filename, frame.f_lineno), self.place.transform)
        else:
            self.place = _enter(self.place, name)
            if self.place.line and not line:
                self.trace.runs[self.place.line] += 1

    def check_for_draw(self, variables: dict[str, Any]) -> None:
        """If nothing random has happened yet, a cache could have saved the time up to here."""
        self.drawn = self.drawn or self.draws.happened()
        if not self.drawn:
            self.unchecked.clear()
            self.held = sum(map(data_bytes, _arrays(variables))) or self.held

    def end_sample(self, sample: Any) -> None:
        self.check_for_draw({"sample": sample})
        self.draws.happened()  # so that the next sample starts afresh
        self.trace.counts.update({"calls": 1, "bytes at a draw": self.held})
        self.trace.after_a_draw |= self.unchecked
        self.start_sample()


def _arrays(variables: dict[str, Any]) -> list[Any]:
    found = {
        id(value): value
        for name, variable in variables.items()
        if name != "self"
        for value in islice(contents(variable, 2), 50)
        if isinstance(value, ARRAYS)
    }
    return list(found.values())
