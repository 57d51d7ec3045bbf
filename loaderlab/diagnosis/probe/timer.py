"""Time the parts of a batch. Timers nest, and an inner one pauses the one around it."""

import os
import threading
from time import perf_counter, thread_time

from .delays import delays
from .tracer import Tracer

IDLE = "idle"  # a part that is no work: waiting for workers, and starting them


class _Running(threading.local):
    def __init__(self) -> None:
        self.timers: list[Timer] = []


_running = _Running()


class Timer:
    """A context manager. `owner` is what the time is for.

    Where only some batches are timed, `weight` is how many this one stands for.

    Attributes:
        seconds: Its own time, without inner timers and without the tracer.
        delayed: The part of that for which the thread had no core.
        processor: The part for which it was running.
        total: `seconds`, with those of the inner timers.
    """

    def __init__(
        self, part: str, owner: object = None, tracer: Tracer | None = None, weight: int = 1
    ) -> None:
        self.part = part
        self.weight = weight
        self.owner = owner
        self.tracer = tracer
        self.seconds = self.delayed = self.processor = self.total = 0.0
        self._resumed = 0.0, 0.0, 0.0

    def __enter__(self) -> "Timer":
        if outer := innermost():
            outer.pause()
            self.weight = outer.weight
        _running.timers.append(self)
        self.resume()
        return self

    def __exit__(self, *_: object) -> None:
        self.pause()
        if self.tracer:
            self.tracer.finish()
            self.seconds = max(self.seconds - self.tracer.overhead, 0)
        self.total += self.seconds
        del _running.timers[-1:]
        if outer := innermost():
            outer.add_inner(self)
            outer.resume()

    def add_inner(self, inner: "Timer") -> None:
        self.total += inner.total

    def resume(self) -> None:
        delayed, processor = delays.until(perf_counter()), thread_time()
        if self.tracer:
            self.tracer.resume()  # which takes milliseconds, from Python 3.12
        self._resumed = perf_counter(), delayed, processor

    def pause(self) -> None:
        now = perf_counter()
        if self.tracer:
            self.tracer.pause()
        began, delayed, processor = self._resumed
        self.seconds += now - began
        self.delayed += delays.until(now) - delayed
        self.processor += thread_time() - processor


class _Untimed(Timer):
    """Stands where a Timer would, and tells the hooks inside it to do nothing."""

    def __enter__(self) -> Timer:
        _running.timers.append(self)
        return self

    def __exit__(self, *_: object) -> None:
        del _running.timers[-1:]


UNTIMED = _Untimed(IDLE)


def innermost() -> Timer | None:
    """The timer that is running on this thread."""
    return _running.timers[-1] if _running.timers else None


class Inspection:
    """A context for the probe's own work. No timer counts it, and its errors end with it."""

    def __init__(self) -> None:
        self._timers = _running.timers

    def __enter__(self) -> None:
        if self._timers:
            self._timers[-1].pause()
        _running.timers = []

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> bool:
        _running.timers = self._timers
        if self._timers:
            self._timers[-1].resume()
        return isinstance(error, Exception)


def _forget_timers() -> None:
    if timer := innermost():
        timer.pause()
    _running.timers = []


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_timers)
