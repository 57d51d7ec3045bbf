"""Watch a few items closely, and note what each line reads, allocates and makes."""

import inspect
import io
import os
import re
import sys
import tracemalloc
import weakref
from collections import defaultdict
from collections.abc import Callable
from types import FrameType
from typing import Any

from PIL import Image

from . import values
from .copies import Copies
from .marks import Gauge, Marks, Trace, named, takes_lists
from .spots import Spot
from .tracing import Tracer

COSTLY = 1e-4  # seconds; nothing quicker is looked into
FIRST_VISITS = 8  # a line's first visits are always measured: even a quick one can read a megabyte
BUILDERS = ("array", "asarray", "tensor", "as_tensor", "tolist")
ASSIGNMENT = re.compile(r"([\w, ]+?)(?:: [^=]+)? ?= ?(?!=)")


class Watcher(Tracer):
    follows_calls = True

    def __init__(self, root: Spot, most_events: int) -> None:
        super().__init__(root, most_events)
        self._files: weakref.WeakSet[Any] = weakref.WeakSet()

    def watch(self, stage: tuple[str, str], function: Callable[..., Any], *given: Any) -> Any:
        """Returns the function's result, and a Trace."""
        self._marks: dict[Spot, Marks] = defaultdict(Marks)
        self._copies, self._building = Copies(), list[tuple[float, bool]]()
        self._opened_now: set[str] = set()
        self._measured = self._line_began = self.clock
        self._ours, previous = not tracemalloc.is_tracing(), sys.getprofile()
        if self._ours:
            tracemalloc.start()
        self._gauge = Gauge()
        sys.setprofile(self._builtin)
        try:
            result = self.run(stage, function, *given)
        finally:
            sys.setprofile(None)
            self._gauge.read_into(self._marks[self.spot])
            sys.setprofile(previous if callable(previous) else None)
            getattr(previous, "enable", int)()  # cProfile is no function, and puts itself back
            if self._ours:
                tracemalloc.stop()
        return result, Trace.of(result, dict(self._marks), self._copies.needless(result))

    def spend(self, seconds: float) -> None:
        self._marks[self.spot].seconds += seconds

    def arrived(self) -> None:
        self._line_began = self.clock

    def give_up(self) -> None:
        super().give_up()
        sys.setprofile(None)
        self._gauge.read_into(self._marks[self.spot])
        if self._ours:
            tracemalloc.stop()

    def leaving(self, frame: FrameType, returned: Any) -> None:
        self._copies.see(returned)
        marks = self._marks[self.spot]
        if marks.visits < FIRST_VISITS or self.clock - self._measured > COSTLY:
            self._measured = self.clock
            self._gauge.read_into(marks)
        marks.visits += 1
        costly = self.clock - self._line_began > COSTLY
        if frame is not self._frame or not (costly or marks.visits < 4):
            return
        for value in named(frame, self.spot.text):
            self._note_file(value)
            self._copies.see(value)
        marks.lists |= "Tensor(" in self.spot.text and takes_lists(frame, self.spot.text, True)
        if match := ASSIGNMENT.match(self.spot.text):
            made = named(frame, match[1])
            marks.note_made(made)
            if costly and made:
                marks.note_result((), made, self.clock - self._line_began)
        elif returned is not None:
            marks.note_made(returned)
        self._gauge.forget_peak()

    def returned(self, spot: Spot, frame: FrameType, given: Any, result: Any, since: float) -> None:
        marks, seconds = self._marks[spot], self.clock - since
        if spot.kind == "decode" and isinstance(image := given[0], Image.Image):
            reduced = image.format in ("JPEG", "MPO") and vars(image)["decoderconfig"][:1] > (1,)
            marks.decoded += 0 if reduced else values.count_values(image)
        if seconds < COSTLY or spot.kind == "decode":
            return
        if (
            frame is not self._frame or spot.kind == "step"
        ):  # the reader's lines speak for themselves
            marks.given = max(marks.given, values.count_values(values.largest_block(given)))
            marks.note_made(result)
            for value in given:
                if isinstance(value, str | os.PathLike) and os.path.isfile(value):
                    marks.note_opened(os.fsdecode(value))
        if frame.f_code.co_name == "__init__":  # returns nothing: judge it by what it was given
            given, result = (), given[1:]
        if not frame.f_code.co_flags & inspect.CO_GENERATOR:  # a yield is not all of its work
            marks.note_result(given, result, seconds)
        self._gauge.forget_peak()

    def _note_file(self, file: Any) -> None:
        if isinstance(file, io.IOBase) and isinstance(name := getattr(file, "name", None), str):
            if file not in self._files:
                self._files.add(file)
                self._opened_now.add(name)
            if name in self._opened_now:
                self._marks[self.spot].note_opened(name)

    def _builtin(self, frame: FrameType, event: str, function: Any) -> None:
        """Tracing does not show calls of compiled functions. Profiling does."""
        if event[1] != "_":
            return
        owner = getattr(function, "__self__", None)
        if frame is not self._frame:
            if hasattr(owner, "seekable"):
                self._note_file(owner)
            return
        self.spend(self.pause())
        self._note_file(owner)
        name, marks = getattr(function, "__name__", ""), self._marks[self.spot]
        if event == "c_call":
            self._copies.see(owner)
            self._building.append((self.clock, name in BUILDERS))
        elif self._building:
            began, builds = self._building.pop()
            self._copies.called(self.spot, name, owner)
            if self.clock - began > COSTLY:
                self._gauge.read_into(marks)
                torch_builds = "tensor" in name
                if builds and (
                    name == "tolist" or takes_lists(frame, self.spot.text, torch_builds)
                ):
                    marks.lists, marks.building = True, marks.building + self.clock - began
        self.resume()
