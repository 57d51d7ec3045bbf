"""Watch one loader from the process that loops over it."""

import inspect
import platform
import threading
import weakref
from collections import deque
from collections.abc import Callable
from functools import partial
from time import perf_counter
from typing import Any

import torch
from torch.utils.data import DataLoader, IterableDataset

from . import counters, device, events
from .effort import Effort
from .events import BATCH, END, OPEN, OTHER, RECEIVING, SAMPLER
from .facts import first_array, known_batches, length_of, shuffles
from .fetching import FIRST_CREDIT, Fetching, Ticket, WatchedCollate, count_result
from .inheritance import Inheritance
from .lines import Where, own_lines
from .recorder import Recorder
from .timer import IDLE, UNTIMED, Inspection, Timer

ORDER_LENGTH = 12
TIMED_INTERVAL = 0.03  # seconds. Timing the parts of a batch takes under a hundredth of this
MOST_PASSES = 8  # that are checked for their order


def _on_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


class Watch:
    """`allowance` is the seconds that tracing may add to one part of one batch.

    Attributes:
        batches: How many the loop has taken.
        has_workers: Whether any have been started.
        overhead: The seconds that watching has added to the loop's waits.
    """

    def __init__(self, recorder: Recorder, loader: events.Loader, allowance: float) -> None:
        self.recorder = recorder
        self.batches = 0
        self.overhead = 0.0
        self.has_workers = False
        self._id = loader.loader
        self._allowance = allowance
        self._effort = Effort(recorder, self._id, allowance, FIRST_CREDIT)
        self._inner_batches = self._passes = self._starts = 0
        self._fetching: Fetching | None = None
        self._order: list[int] | None = None
        self._recent: deque[weakref.ref[Any]] = deque(maxlen=4)  # an array of each batch
        self._idle_times: device.IdleTimes | None = None
        self._inheritance: Inheritance | None = None
        self._sighted: set[tuple[str, str]] = set()
        self._details: dict[str, Any] = {}  # of the last Wait that was timed
        self._is_under_way = False  # whether the current pass has given a batch
        self._untimed = 0  # batches since then
        self._next_timed = 0.0
        self._next_setting = 1
        recorder.add(loader)

    def wait(self, kind: str, call: Callable[[], Any], part: str) -> Any:
        """Make the loop's call, and record the wait. `part` is for time that no inner timer has."""
        began = perf_counter()
        tracer = self._effort.tracer(needed=not self.batches) if part == OTHER else None
        return self._timed_wait(kind, call, Timer(part, self, tracer), began)

    def plain_batch(self, call: Callable[[], Any], from_workers: bool) -> Any:
        """The loop asks PyTorch's own iterator. Timing every part would slow a very quick loop."""
        began = perf_counter()
        is_ordinary = self._is_under_way and self._order is None
        if is_ordinary and began < self._next_timed and not self._idle_times:
            return self._untimed_wait(call, began)
        timer = Timer(OTHER, self, weight=1 + self._untimed if is_ordinary else 1)
        if is_ordinary:
            self._untimed, self._next_timed = 0, began + TIMED_INTERVAL
        return self._timed_wait(BATCH, partial(self.inner_batch, call, from_workers), timer, began)

    def _untimed_wait(self, call: Callable[[], Any], began: float) -> Any:
        kind = END
        try:
            with UNTIMED:
                batch = call()
            kind = BATCH
            self.batches += 1
            self._untimed += 1
            return batch
        finally:
            ended = perf_counter()
            times = began, ended, ended - began
            self.recorder.add(
                events.Wait(self._id, kind, *times, _on_main_thread(), **self._details)
            )

    def _timed_wait(self, kind: str, call: Callable[[], Any], timer: Timer, began: float) -> Any:
        inner_before, cold, result, mark = self._inner_batches, not self.batches, None, None
        with Inspection():
            mark = self._idle_times and self._idle_times.mark()
        try:
            with timer:
                result = call()
            return result
        except BaseException as error:
            kind = END if isinstance(error, StopIteration) else events.STOP
            raise
        finally:
            self._is_under_way = kind == BATCH
            self._details = {"inner_batches": self._inner_batches - inner_before}
            with Inspection():
                self._details |= self._after_wait(kind, timer, result)
            with Inspection():
                if timer.part == OTHER:
                    self._effort.record(timer, cold)
                if self._idle_times and mark:
                    for idle in self._idle_times.end_wait(began, mark):
                        self.recorder.add(idle)
            ended = perf_counter()
            self.overhead += ended - began - timer.total
            times = began, ended, timer.total
            self.recorder.add(
                events.Wait(self._id, kind, *times, _on_main_thread(), **self._details)
            )

    def _after_wait(self, kind: str, timer: Timer, batch: object) -> dict[str, Any]:
        """Returns the fields of the Wait that depend on its kind."""
        if kind == OPEN:
            self._passes += 1
            return {"line": next(own_lines(inspect.currentframe()), "")}
        if kind != BATCH:
            return {}
        self.batches += 1
        if self.batches >= self._next_setting:
            self._next_setting = 2 * self.batches
            self._note_setting()
        if self._inheritance:
            for name, place in self._inheritance.changes(self._passes):
                self.sight(events.CHANGED_IN_LOOP, name, place)
        count_result(timer, batch)
        array = first_array(batch)
        if array is not None:
            self._recent.append(weakref.ref(array))
        return {
            "rows": length_of(array),
            "holds_old_batches": bool(self._recent) and self._recent[0]() is not None,
            "gradients": torch.is_grad_enabled(),
        }

    def _note_setting(self) -> None:
        group = torch.distributed.is_available() and torch.distributed.is_initialized()
        setting = events.Setting(
            torch.distributed.get_rank() if group else None,
            device.device_name(),
            f"Python {platform.python_version()}, torch {torch.__version__}",
            counters.allowed_cores(),
            len(counters.busy_threads()),
        )
        self.recorder.add(setting)
        if self._idle_times is None and (card := device.card_in_use()) is not None:
            self._idle_times = device.IdleTimes(card)

    def sight(self, what: str, name: str = "", place: Where = "") -> None:
        if (what, name) not in self._sighted:
            self._sighted.add((what, name))
            self.recorder.add(events.Sighting(self._id, what, name, place))

    def start(self, loader: DataLoader, collate_fn: Callable[[Any], Any]) -> WatchedCollate:
        """PyTorch is making an iterator. Returns what it should use as its collate_fn."""
        workers, stream = loader.num_workers, isinstance(loader.dataset, IterableDataset)
        self._starts += 1
        thorough = self._starts <= 2
        if workers:
            self.has_workers = True
            self._inheritance = Inheritance(loader.dataset, workers) if thorough else None
        start = events.Start(
            self._id,
            perf_counter(),
            workers,
            loader.persistent_workers,
            workers * (loader.prefetch_factor or 0),
            stream,
            shuffles(loader),
            known_batches(loader),
            0 if stream else length_of(loader.dataset),
        )
        self.recorder.add(start)
        ticket = Ticket(self.recorder.folder, self._id, self._allowance, start, thorough)
        if not workers and self._fetching is None:
            self._fetching = Fetching(ticket)
        return WatchedCollate(collate_fn, ticket, None if workers else self._fetching)

    def sampler(self, call: Callable[[], Any], begins: bool = False) -> Any:
        """Time a call that draws indices or, with `begins`, that begins the sampler again."""
        timer, cold = Timer(SAMPLER), not self.batches
        with Inspection():
            timer = Timer(SAMPLER, tracer=self._effort.tracer(cold and not self._order))
        with timer:
            indices = call()
        with Inspection():
            self._effort.record(timer, cold)
            if begins:
                self._order = [] if self._passes < MOST_PASSES else None
            else:
                self._note_order(indices)
        return indices

    def _note_order(self, indices: Any) -> None:
        order, self._order = self._order, None  # it stays None if these are not numbers
        if order is not None:
            order += map(int, indices if isinstance(indices, list) else [indices])
            if len(order) >= ORDER_LENGTH:
                self.recorder.add(events.Order(self._id, order[:ORDER_LENGTH]))
            else:
                self._order = order

    def inner_batch(self, call: Callable[[], Any], from_workers: bool) -> Any:
        """Time a call of PyTorch's own iterator."""
        if not from_workers:
            batch = call()
        else:
            try:
                with Timer(IDLE, self) as timer:
                    batch = call()
            finally:
                with Inspection():
                    for path, place in (
                        self._inheritance.shared_files() if self._inheritance else ()
                    ):
                        self.sight(events.SHARED_FILE, path, place)
            self.received(timer.processor, timer.weight)  # reading from the pipe
        self._inner_batches += 1
        return batch

    def received(self, seconds: float, weight: int) -> None:
        times, cold = (seconds, 0, seconds), not self.batches
        self.recorder.add(events.Timing(self._id, RECEIVING, *times, 0, cold, None, weight))
