"""Time each line of the reader's code, with the libraries that it calls."""

import sys
from collections.abc import Callable
from time import perf_counter
from types import CodeType, FrameType
from typing import Any

from torch.utils.data import Dataset

from . import places, steps, values
from .spots import Kind, Spot

FETCHES = ("__getitem__", "__getitems__", "__iter__")
NOTABLE = frozenset([*FETCHES, *steps.CALLS, "load"])


class Tracer:
    """Its clock stands still while it works. Subclasses note more than time."""

    follows_calls = False  # whether to hear of each library function that a line calls

    def __init__(self, root: Spot, most_events: int) -> None:
        self.root = self.spot = root
        self.clock, self.cut_short = 0.0, False
        self.names: set[str] = set()  # that the traced code uses
        self._most_events, self._events = most_events, 0
        self._own: dict[int, tuple[bool, CodeType]] = {}  # holds the code, so that its id lasts
        self._steps = steps.Steps()
        self._frame: FrameType | None = None
        self._resumed, self._nowhere = 0.0, Spot("library")

    def run(self, stage: tuple[str, str], function: Callable[..., Any], *arguments: Any) -> Any:
        """Trace a call. `stage` names the time that belongs to no line."""
        self.spot, self._frame, self._events = self.root.child("library", *stage), None, 0
        self.spot.hits += not self.follows_calls
        previous = sys.gettrace()
        sys.settrace(self._call)
        try:
            self._resumed = perf_counter()
            return function(*arguments)
        finally:
            ended = perf_counter()
            sys.settrace(previous)
            self.clock += ended - self._resumed
            self.spend(ended - self._resumed)

    def pause(self) -> float:
        seconds = perf_counter() - self._resumed
        self.clock += seconds
        return seconds

    def resume(self) -> None:
        self._resumed = perf_counter()

    def spend(self, seconds: float) -> None:
        self.spot.seconds += seconds

    def leaving(self, frame: FrameType, returned: Any) -> None:
        """The current line is over."""

    def arrived(self) -> None:
        self.spot.hits += 1

    def returned(self, spot: Spot, frame: FrameType, given: Any, result: Any, since: float) -> None:
        """A function that `spot` called is over."""

    def give_up(self) -> None:
        """Tracing a huge loop to its end would take too long. The rest stays with this line."""
        sys.settrace(None)
        self.cut_short = True

    def _call(self, frame: FrameType, event: str, _: Any) -> Any:
        self._events += 1
        if self._events > self._most_events:
            return self.give_up()
        code = frame.f_code
        known = self._own.get(id(code))
        direct = self.follows_calls and frame.f_back is self._frame
        dull = known and not known[0] and code.co_name not in NOTABLE
        if dull and not direct and id(code) not in self._steps:
            return None
        self.spend(self.pause())
        if not known:
            known = self._own[id(code)] = places.is_own_code(code, frame.f_globals), code
            self.names.update(code.co_names if known[0] else [code.co_name])
        follow = self._enter(frame, known[0], direct)
        self.resume()
        return follow

    def _enter(self, frame: FrameType, own: bool, direct: bool) -> Any:
        outer = base = self.spot
        kind: Kind | None = "own" if own else None
        if not own and frame.f_code.co_name in FETCHES and not outer.is_readers():
            # With none of the reader's code about, a library dataset's lines are the best guide.
            kind = "library" if isinstance(frame.f_locals.get("self"), Dataset) else None
        step = self._steps.find(frame)
        if step and step != (outer.where, outer.text):
            base = outer.child("step", *step)
            base.given = base.given or values.describe(self._given(frame))
        elif outer.kind != "decode" and steps.is_decoding(frame):
            base = outer.child("decode", "decoding")
        elif not kind and not direct:
            return None
        given = steps.arguments(frame) if self.follows_calls else None
        outer_frame, since = self._frame, self.clock
        if base is not outer:
            self.leaving(frame, None)
        self.spot, self._frame = (base.line(frame, kind), frame) if kind else (base, None)
        if kind and self.spot.text.startswith(("def ", "@")):
            self.spot = self._nowhere  # until its first line, only the tracer is at work
        frame.f_trace_lines = bool(kind)

        def follow(frame: FrameType, event: str, result: Any) -> Any:
            self.spend(self.pause())
            self._events += 1
            if event == "line" and kind:
                self.leaving(frame, None)
                self.spot = base.line(frame, kind)
                self.arrived()
                if self._events > self._most_events:
                    self.give_up()
            elif event == "return":
                self.leaving(frame, result)
                self.returned(base, frame, given, result, since)
                self.spot, self._frame = outer, outer_frame
                frame.f_trace, frame.f_trace_lines = None, True  # a generator's frame lives on
            self.resume()
            return frame.f_trace

        return follow

    @staticmethod
    def _given(frame: FrameType) -> list[Any]:
        return steps.arguments(frame)[frame.f_code.co_name in steps.CALLS :]
