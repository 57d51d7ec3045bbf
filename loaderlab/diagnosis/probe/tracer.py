"""Time each line of the user's code, and the library functions that it calls.

A sampling profiler would cost less, but Python lets it look only at calls and at the ends of loops,
so it charges a slow operator such as `name in big_list` to a later line. It cannot count calls.
"""

from __future__ import annotations

import functools
import re
import sys
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import islice
from os.path import dirname
from time import perf_counter
from types import FrameType
from typing import Any, NamedTuple

from .attributes import Attribute
from .delays import BRIEF, delays
from .functions import compiled_objects, name_of, running_function
from .generators import Draws
from .lines import Line, is_own_file
from .samples import contents, data_bytes, describe, is_array, pixel_count, variables_of
from .traces import Place, Trace

# Code that only passes a call on, and would tell the user nothing.
PLUMBING = re.compile(
    r"torch\.utils\.data\.(?!.*(Sampler|collate|TensorDataset))|torch\.(nn\.modules\.module|autograd)"
    r"|loaderlab\.diagnosis|multiprocessing\.synchronize|builtins:next"
)
RANDOM = "random:", "numpy.random"
TABLE_IMAGE = "datasets.features.image:Image.decode_example"
COMPOSE = "Compose"
PACKAGE = dirname(__file__)
SLICE = 0.02  # seconds of overhead. A few samples of many batches tell more than a few batches


# A sample makes about a thousand events, so all that can be worked out once is kept.


class _Node:
    """A Place that is quick to look up, and knows the places that it has led to."""

    def __init__(self, place: Place) -> None:
        self.place = place
        self.line = place.line
        self._children: dict[str, _Node] = {}

    def enter(self, function: str) -> _Node:
        if function not in self._children:
            line, transform, calls = self.place
            stays = PLUMBING.match(function) or function in calls
            inside = Place(line or function, transform, (*calls, function))
            self._children[function] = self if stays else _node(inside)
        return self._children[function]


_node = functools.lru_cache(20_000)(_Node)
NOWHERE = _node(Place())


class _Function(NamedTuple):
    name: str
    is_own: bool
    is_probe: bool
    may_be_a_step: bool
    uses: tuple[str, ...]  # the names in its code


_functions: dict[tuple[str, int, str], _Function] = {}
_objects_on: dict[Line, list[set[str]]] = {}  # as seen on the line's first few runs


def _function_of(frame: FrameType) -> _Function:
    code = frame.f_code
    key = code.co_filename, code.co_firstlineno, code.co_name
    if key not in _functions:
        _functions[key] = _Function(
            running_function(frame),
            is_own_file(code.co_filename),
            code.co_filename.startswith(PACKAGE),
            code.co_name in ("__call__", "forward", "load") and "self" in code.co_varnames,
            code.co_names,
        )
    return _functions[key]


def _ignore(*_: object) -> None:
    """For sys.settrace. A frame of the user's is given its own callback as it starts."""


class Tracer:
    """The callbacks for sys.setprofile and sys.settrace. The clock stops while they run.

    It gives up after the sample in which it has slowed the program by SLICE and by a tenth, so
    that no line is counted more than another. At `allowance` seconds it gives up even within one.
    """

    def __init__(self, allowance: float, generators: Sequence[Attribute]) -> None:
        self.trace = Trace()
        self.overhead = 0.0
        self._allowance = allowance
        self._draws = Draws(generators, self.trace.draws)
        self._node = NOWHERE
        self._seconds = defaultdict[_Node, float](float)
        self._events = Counter[_Node]()
        self._after_a_draw: set[_Node] = set()
        self._called: dict[str, _Function] = {}
        self._callers: dict[FrameType, _Node] = {}
        self._c_callers: dict[FrameType, _Node] = {}
        self._usual_hooks = sys.gettrace(), sys.getprofile()
        self._since = self._delayed = 0.0
        self._sample = _Sample()
        self._is_on = False
        self._began = perf_counter()

    def resume(self) -> None:
        if not self.trace.counts["cut short"]:
            self._delayed = delays.until(perf_counter())
            sys.settrace(_ignore)
            sys.setprofile(self._on_event)
            self._since = perf_counter()
            self._is_on = True

    def pause(self) -> None:
        self._is_on = False
        sys.setprofile(self._usual_hooks[1])
        sys.settrace(self._usual_hooks[0])

    def finish(self) -> None:
        """Complete `trace`, and let go of the frames."""
        for node, seconds in self._seconds.items():
            self.trace.seconds[node.place] += seconds
            self.trace.events[node.place] += self._events[node]
        self.trace.after_a_draw.update(node.place for node in self._after_a_draw)
        self.trace.names.update(name for each in self._called.values() for name in each.uses)
        self._callers.clear()
        self._c_callers.clear()

    def _on_line(self, frame: FrameType, event: str, argument: object) -> None:
        if event == "line":
            self._on_event(frame, event, argument)

    def _on_event(self, frame: FrameType, event: str, argument: object) -> None:
        if not self._is_on:
            return
        now, node = perf_counter(), self._node
        seconds = now - self._since
        if seconds > BRIEF:
            self._delayed, before = delays.until(now), self._delayed
            seconds = max(seconds - (self._delayed - before), 0)
        self._seconds[node] += seconds
        self._events[node] += 1
        self._sample.unchecked.add(node)
        try:  # noqa: SIM105, since `suppress` would double the cost of an event
            self._move(frame, event, argument)
        except Exception:
            pass  # an object that refuses to be inspected must not make the user's code fail
        if self.overhead > SLICE:
            between_samples = not self._node.line and self.trace.counts["calls"]
            is_costly = self.overhead > (now - self._began) / 10
            if (between_samples and is_costly) or self.overhead > self._allowance:
                self.trace.counts["cut short"] = 1
                self.pause()
        if perf_counter() - now > BRIEF:
            self._delayed = delays.until(perf_counter())
        self._since = perf_counter()
        self.overhead += self._since - now

    def _move(self, frame: FrameType, event: str, argument: object) -> None:
        node = self._node
        if event == "c_call":
            if node.line and frame in self._callers:
                self._c_callers[frame] = node
                self._node = node.enter(name_of(argument))
        elif event == "call":
            self._start_function(frame, _function_of(frame))
        elif event == "return":
            self._node = self._callers.pop(frame, node)
            if node.line and not self._node.line:
                self._end_sample(argument)
        elif event == "line":
            self._start_line(frame)
        else:
            self._node = self._c_callers.pop(frame, node)

    def _start_line(self, frame: FrameType) -> None:
        line = Line(frame.f_code.co_filename, frame.f_lineno)
        self._node = _node(Place(line, self._node.place.transform))
        self.trace.runs[line] += 1
        self._sample.visits[line] += 1
        if self._sample.visits[line] < 3:  # not on every turn of a loop
            self._sample.check_for_draw(self._draws, frame.f_locals)
            seen = _objects_on.setdefault(line, [])
            if len(seen) < 3 or not self.trace.counts["calls"]:
                seen[2:] = [set(compiled_objects(frame))]
            for name in set[str]().union(*seen):
                self.trace.objects.add((line, name))
                self._sample.notice(name)

    def _start_function(self, frame: FrameType, function: _Function) -> None:
        if function.is_probe:
            return
        name, line = function.name, self._node.line
        self._callers[frame] = self._node
        self._called[name] = function
        self._sample.notice(name)
        if name == TABLE_IMAGE:
            self.trace.counts["images of a table"] += 1
        if function.may_be_a_step:
            variables = dict(frame.f_locals)
            # By the object's class, which tells a JPEG from a PNG.
            name = f"{name_of(type(variables['self']))}.{frame.f_code.co_name}"
            self._start_step(name, variables)
        if function.is_own:
            frame.f_trace = self._on_line
            here = Line(frame.f_code.co_filename, frame.f_lineno)
            self._node = _node(Place(here, self._node.place.transform))
        else:
            self._node = self._node.enter(name)
            if self._node.line and not line:
                self.trace.runs[self._node.line] += 1

    def _start_step(self, name: str, variables: dict[str, Any]) -> None:
        """A method that may be a Compose, one of its transforms, or the decoding of an image."""
        owner, (line, transform, _) = variables["self"], self._node.place
        inputs = self.trace.inputs
        if is_array(owner):
            inputs.setdefault((line, transform), (describe(owner), pixel_count(owner)))
            return
        if "transforms" in variables_of(owner):
            self._node = _node(Place(line or name, COMPOSE))
        elif transform == COMPOSE:
            transform = type(owner).__name__
            self._node = _node(Place(line, transform))
            if (line, transform) not in inputs and (arrays := _arrays(variables)):
                array = max(arrays, key=data_bytes)
                inputs[line, transform] = f"{transform} on {describe(array)}", pixel_count(array)
        self._sample.check_for_draw(self._draws, variables)

    def _end_sample(self, sample: object) -> None:
        self._sample.check_for_draw(self._draws, {"sample": sample})
        self._draws.happened()  # so that the next sample starts afresh
        self.trace.counts.update({"calls": 1, "bytes at a draw": self._sample.held})
        self._after_a_draw |= self._sample.unchecked
        self._sample = _Sample()


class _Sample:
    """How far one sample got before anything random happened. A cache could save that much."""

    def __init__(self) -> None:
        self.visits: Counter[Line] = Counter()
        self.unchecked: set[_Node] = set()  # since the last check that found no random draw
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
