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
from typing import Any

from .attributes import Attribute
from .delays import delays
from .functions import compiled_objects, name_of, running_function
from .generators import Draws
from .lines import Line, is_own_file
from .samples import contents, data_bytes, describe, is_array, pixel_count, variables_of
from .traces import Place, Trace

# Code that only passes a call on, and would tell the user nothing.
PLUMBING = re.compile(
    r"torch\.utils\.data\.(?!.*(Sampler|collate|TensorDataset))|torch\.(nn\.modules\.module|autograd)"
    r"|loaderlab(\.diagnosis|_probe)|multiprocessing\.synchronize|builtins:next"
)
RANDOM = "random:", "numpy.random"
TABLE_IMAGE = "datasets.features.image:Image.decode_example"
COMPOSE = "Compose"
PACKAGE = dirname(__file__)
NOWHERE = Place()
SLICE = 0.02  # seconds of overhead. A few samples of many batches tell more than a few batches


@functools.lru_cache(20_000)
def _enter(place: Place, name: str) -> Place:
    if PLUMBING.match(name) or name in place.calls:
        return place
    return Place(place.line or name, place.transform, (*place.calls, name))


class Tracer:
    """The callbacks for sys.setprofile and sys.settrace. The clock stops while they run.

    It gives up after the sample in which it has slowed the program by SLICE, so that no line is
    counted more than another. At `allowance` seconds it gives up even within a sample.
    """

    def __init__(self, allowance: float, generators: Sequence[Attribute]) -> None:
        self.trace = Trace()
        self.overhead = 0.0
        self._allowance = allowance
        self._draws = Draws(generators, self.trace.draws)
        self._place = NOWHERE
        self._callers: dict[tuple[int, str], Place] = {}
        self._usual_hooks = sys.gettrace(), sys.getprofile()
        self._since = self._delayed = 0.0
        self._sample = _Sample()

    def resume(self) -> None:
        if not self.trace.counts["cut short"]:
            self._delayed = delays.until(perf_counter())
            sys.settrace(self._on_new_frame)
            sys.setprofile(self._on_event)
            self._since = perf_counter()

    def pause(self) -> None:
        sys.settrace(self._usual_hooks[0])
        sys.setprofile(self._usual_hooks[1])

    def _on_new_frame(self, frame: FrameType, *_: object) -> Any:
        return self._on_event if is_own_file(frame.f_code.co_filename) else None

    def _on_event(self, frame: FrameType, event: str, argument: object) -> None:
        if frame.f_code.co_filename.startswith(PACKAGE):
            return  # a Timer may be switching the hooks, and it keeps that time off the clock
        now, place = perf_counter(), self._place
        self.trace.seconds[place] += max(now - self._since - delays.until(now) + self._delayed, 0)
        self.trace.events[place] += 1
        self._sample.unchecked.add(place)
        try:  # noqa: SIM105, since `suppress` would double the cost of an event
            self._move(frame, event, argument)
        except Exception:
            pass  # an object that refuses to be inspected must not make the user's code fail
        between_samples = not self._place.line and self.trace.counts["calls"]
        if self.overhead > (SLICE if between_samples else self._allowance):
            self.trace.counts["cut short"] = 1
            self.pause()
        self._delayed = delays.until(perf_counter())
        self._since = perf_counter()
        self.overhead += self._since - now

    def _move(self, frame: FrameType, event: str, argument: object) -> None:
        place = self._place
        if event == "line":
            self._start_line(frame)
        elif event == "call":
            self._callers[id(frame), event] = place
            self._start_function(frame)
        elif event == "return":
            self._place = self._callers.get((id(frame), "call"), NOWHERE)
            if place.line and not self._place.line:
                self._end_sample(argument)
        elif event == "c_call":
            self._callers[id(frame), event] = place
            if place.line:
                self._place = _enter(place, name_of(argument))
        elif event != "exception":
            self._place = self._callers.pop((id(frame), "c_call"), place)

    def _start_line(self, frame: FrameType) -> None:
        line = Line(frame.f_code.co_filename, frame.f_lineno)
        self._place = Place(line, self._place.transform)
        self.trace.runs[line] += 1
        self._sample.visits[line] += 1
        if self._sample.visits[line] < 3:  # not on every turn of a loop
            self._sample.check_for_draw(self._draws, frame.f_locals)
            for name in compiled_objects(frame):
                self.trace.objects.add((line, name))
                self._sample.notice(name)

    def _start_function(self, frame: FrameType) -> None:
        code, name = frame.f_code, running_function(frame)
        line = self._place.line
        self.trace.names.update(code.co_names)
        self.trace.counts["images of a table"] += name == TABLE_IMAGE
        self._sample.notice(name)
        if code.co_name in ("__call__", "forward", "load") and "self" in frame.f_locals:
            variables = dict(frame.f_locals)
            name = f"{name_of(type(variables['self']))}.{code.co_name}"  # tells a JPEG from a PNG
            self._start_step(name, variables)
        if is_own_file(code.co_filename):
            self._place = Place(Line(code.co_filename, frame.f_lineno), self._place.transform)
        else:
            self._place = _enter(self._place, name)
            if self._place.line and not line:
                self.trace.runs[self._place.line] += 1

    def _start_step(self, name: str, variables: dict[str, Any]) -> None:
        """A method that may be a Compose, one of its transforms, or the decoding of an image."""
        owner, (line, transform, _) = variables["self"], self._place
        if is_array(owner):
            self.trace.inputs.setdefault((line, transform), (describe(owner), pixel_count(owner)))
        elif "transforms" in variables_of(owner):
            self._place = Place(line or name, COMPOSE)
        elif transform == COMPOSE:
            transform = type(owner).__name__
            self._place = Place(line, transform)
            for array in _arrays(variables)[:1]:
                words = f"{transform} on {describe(array)}"
                self.trace.inputs.setdefault((line, transform), (words, pixel_count(array)))
        self._sample.check_for_draw(self._draws, variables)

    def _end_sample(self, sample: object) -> None:
        self._sample.check_for_draw(self._draws, {"sample": sample})
        self._draws.happened()  # so that the next sample starts afresh
        self.trace.counts.update({"calls": 1, "bytes at a draw": self._sample.held})
        self.trace.after_a_draw |= self._sample.unchecked
        self._sample = _Sample()


class _Sample:
    """How far one sample got before anything random happened. A cache could save that much."""

    def __init__(self) -> None:
        self.visits: Counter[Line] = Counter()
        self.unchecked: set[Place] = set()  # since the last check that found no random draw
        self.held = 0  # bytes of arrays, at that check
        self._drawn = False

    def notice(self, function: str) -> None:
        """A new generator has no state to watch, but its name shows."""
        self._drawn = self._drawn or function.startswith(RANDOM)

    def check_for_draw(self, draws: Draws, variables: dict[str, Any]) -> None:
        self._drawn = self._drawn or draws.happened()
        if not self._drawn:
            self.unchecked.clear()
            self.held = sum(map(data_bytes, _arrays(variables))) or self.held


def _arrays(variables: dict[str, Any]) -> list[Any]:
    found = {
        id(value): value
        for name, variable in variables.items()
        if name != "self"
        for value in islice(contents(variable, 2), 50)
        if is_array(value)
    }
    return list(found.values())
