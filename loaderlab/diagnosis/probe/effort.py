"""Decide which parts of which batches are traced, and record their timings."""

import random
import sys
from collections.abc import Sequence
from time import perf_counter

from .attributes import Attribute
from .events import Timing
from .recorder import Recorder
from .timer import Timer
from .tracer import Tracer

EFFORT = 0.02  # the most that tracing may add to the time of loading
EVENT_SECONDS = 2e-6  # what Python spends on calling the tracer, which the tracer cannot time


class Effort:
    """`credit` is the seconds that tracing may cost at first, and `allowance` in any one part."""

    def __init__(self, recorder: Recorder, loader: str, allowance: float, credit: float) -> None:
        self._recorder = recorder
        self._loader = loader
        self._allowance = allowance
        self._credit = credit
        self._coin = random.Random(0)

    def tracer(self, needed: bool = False, generators: Sequence[Attribute] = ()) -> Tracer | None:
        # By chance, because every nth batch could always miss a cost that recurs.
        wanted = needed or (self._credit > 0 and self._coin.random() < 0.5)
        profiler = sys.getprofile()
        if not wanted or (profiler and not callable(profiler)):  # cProfile cannot be put back
            return None
        return Tracer(self._allowance, generators)

    def record(self, timer: Timer, cold: bool, samples: int = 0) -> None:
        tracer, began = timer.tracer, perf_counter()
        trace = tracer.trace.stored() if tracer else None
        times = timer.seconds, timer.delayed, timer.processor
        self._recorder.add(
            Timing(self._loader, timer.part, *times, samples, cold, trace, timer.weight)
        )
        self._credit += EFFORT * timer.seconds * timer.weight
        if tracer and not cold:
            self._recorder.write()
            unseen = EVENT_SECONDS * tracer.trace.events.total()
            self._credit -= tracer.overhead + unseen + perf_counter() - began
