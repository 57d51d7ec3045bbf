"""Time one part of one batch, such as its collating, with or without the tracer."""

import sys
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from time import perf_counter
from typing import Any

import psutil
import torch

from .attributes import Attribute
from .samples import contents, data_bytes
from .tracer import Trace, Tracer, set_hooks

SAMPLER, LOADING, COLLATING = "sampler", "loading samples", "collating"
PASSING, OTHER = "passing to the main process", "other"


@dataclass(slots=True)
class Timing:
    """One part of one batch."""

    part: str
    seconds: float
    overhead: float = 0.0  # what measuring it cost, which `seconds` leaves out
    samples: int = 0  # 0 if not known
    cold: bool = False  # whether this was a worker's first batch
    trace: Trace | None = None


class _Running(threading.local):
    timer: "Timer | None" = None


running = _Running()


def _bytes_read() -> int:
    if sys.platform == "darwin":  # which keeps no count
        return 0
    counters = psutil.Process().io_counters()
    return getattr(counters, "read_chars", counters.read_bytes)  # Linux, or else Windows


class Timer:
    """Starts at once. Timers nest, and an inner one pauses the one around it.

    With an `allowance` of seconds, the work is traced too.
    """

    watch: Any = None  # the Watch that is asking for a batch, on the outermost timer

    def __init__(
        self, part: str, allowance: float = 0.0, generators: Sequence[Attribute] = ()
    ) -> None:
        self.hooks: Any = sys.gettrace(), sys.getprofile()
        self.created = set_hooks()
        self.part, self.outer, running.timer = part, running.timer, self
        self.inner_seconds = 0.0
        self.tracer = None
        if allowance:
            self.tracer = Tracer(allowance, generators)
            self.read_before = _bytes_read()
            set_hooks(self.tracer.on_new_frame, self.tracer.on_event)
            self.tracer.since = perf_counter()
        self.started = perf_counter()

    def stop(self, result: Any = None) -> Timing:
        self.total = set_hooks() - self.started - (self.tracer.overhead if self.tracer else 0)
        timing = Timing(self.part, self.total - self.inner_seconds)
        if self.tracer:
            values = list(contents(result))
            timing.trace = self.tracer.trace
            timing.trace.counts.update(
                {
                    "results": result is not None,
                    "bytes read": _bytes_read() - self.read_before,
                    "bytes returned": sum(map(data_bytes, values)),
                    "tensors": sum(map(torch.is_tensor, values)),
                }
            )
        running.timer = outer = self.outer
        set_hooks(*self.hooks)
        timing.overhead = perf_counter() - self.created - self.total
        if outer:
            outer.inner_seconds += self.total
            outer.started += timing.overhead  # which takes it off the outer timer's clock
            if outer.tracer:
                outer.tracer.since += self.total + timing.overhead
        return timing
