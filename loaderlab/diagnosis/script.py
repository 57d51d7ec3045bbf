"""Run a training script that knows nothing of loaderlab, and watch the DataLoaders that it uses."""

import functools
import multiprocessing
import runpy
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from time import perf_counter
from typing import Any

from torch.utils.data import DataLoader

from ..display.units import duration
from .report import make_diagnosis
from .summary import Summary
from .timer import running
from .watch import Watch, watched_iter

WORTH_HAVING = 0.13  # the share of waiting at which free loading would gain 1.15 times


class Session:
    """The loaders of one script, and the time that its loop has taken."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self.watches: dict[tuple[int, str], Watch] = {}
        self.stopped = False
        self.working = self.last = 0.0  # `working` is the time between batches

    @property
    def waited(self) -> float:
        return sum(watch.waited for watch in self.watches.values())

    def watch_class(self, cls: Any, method: Any) -> None:
        def __iter__(loader: DataLoader) -> Any:
            return _Epoch(self, loader, method) if _in_the_loop() else method(loader)

        if method:
            cls.__iter__ = __iter__

    def timed(self, watch: Watch, function: Callable[[Any], Any], argument: Any) -> Any:
        if not _in_the_loop():
            return function(argument)
        # A script often looks at one batch and then builds its model. That is not its loop.
        if watch.batches > 1:
            self.working += perf_counter() - self.last
        try:
            if self.working + self.waited >= self.seconds:
                self.stopped = True
                sys.exit(0)  # which `except Exception` does not catch
            return watch.timed(function, argument)
        finally:
            self.last = perf_counter()

    def report(self) -> None:
        total, text = self.working + self.waited, "loaderlab saw no loop over a DataLoader."
        if total:
            text = (
                f"loaderlab watched the loop for {duration(total)}. "
                f"It spent {self.waited / total:.0%} of that time waiting for data."
            )
        step_seconds = self.working / (sum(watch.batches for watch in self.watches.values()) or 1)
        for (_, name), watch in sorted(self.watches.items(), key=lambda item: -item[1].waited)[:3]:
            share = watch.waited / (total or 1)
            verdict = f"== {name}: the loop waited for it {share:.0%} of the time."
            bound = share > WORTH_HAVING
            text += "\n\n" + str(
                make_diagnosis(watch, Summary(watch), step_seconds, verdict, None, bound)
            )
        print("\n" + text, file=sys.__stdout__, flush=True)


class _Epoch(Iterator[Any]):
    """Stands in for a loader's iterator."""

    def __init__(self, session: Session, loader: Any, method: Callable[..., Any]) -> None:
        name = f"{type(loader).__name__} of {type(loader.dataset).__name__}"
        with suppress(TypeError, NotImplementedError):
            name += f", {len(loader):,} batches an epoch"
        key = id(loader.dataset), name  # since a loader may be built again for every epoch
        watch = session.watches.setdefault(key, Watch(loader, 0.5))
        self.timed = functools.partial(session.timed, watch)
        self.batches = self.timed(method, loader)

    def __len__(self) -> int:
        return len(self.batches)

    def __next__(self) -> Any:
        return self.timed(next, self.batches)


def _in_the_loop() -> bool:
    """False inside another loader, and on another thread or in another process."""
    on_main_thread = threading.current_thread() is threading.main_thread()
    return on_main_thread and not running.timer and not multiprocessing.parent_process()


def run_script(script: Path, arguments: Sequence[str], seconds: float) -> int:
    """Run it as `python script arguments` would, then report. Returns the exit status."""
    session, path = Session(seconds), str(script.absolute())
    session.watch_class(DataLoader, watched_iter)
    DataLoader.__init_subclass__ = classmethod(  # type: ignore
        lambda cls: session.watch_class(cls, vars(cls).get("__iter__"))
    )
    sys.argv = [path, *arguments]
    sys.path.insert(0, str(script.resolve().parent))
    try:
        try:
            runpy.run_path(path, run_name="__main__")
        finally:
            session.report()
    except SystemExit:
        if not session.stopped:
            raise
    except Exception as error:
        frames = error.__traceback__
        while frames and frames.tb_frame.f_code.co_filename != path:
            frames = frames.tb_next
        sys.excepthook(type(error), error.with_traceback(frames), frames)
        return 1
    # The threads of a stopped loader's queues release its locks. If Python exits while they do
    # that, it warns of "leaked semaphore objects". Those of persistent workers do not end.
    for thread in threading.enumerate():
        if thread.name == "QueueFeederThread":
            thread.join(0.25)
    return 0
