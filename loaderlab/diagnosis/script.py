"""Run a training script that knows nothing of loaderlab, and watch the DataLoaders that it uses."""

import functools
import multiprocessing
import os
import runpy
import sys
import threading
from collections import Counter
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
        self.seconds, self.output = seconds, sys.stdout
        self.watches: dict[tuple[int, str], Watch] = {}
        self.waits: Any = Counter()  # seconds, by the same keys
        self.elapsed, self.last, self.stops = 0.0, 0.0, 0

    def watch_class(self, cls: Any, method: Any) -> None:
        def __iter__(loader: DataLoader) -> Any:
            return _Epoch(self, loader, method) if _in_the_loop() else method(loader)

        if method:
            cls.__iter__ = __iter__

    def timed(self, key: tuple[int, str], function: Callable[[Any], Any], argument: Any) -> Any:
        if not _in_the_loop():
            return function(argument)
        if self.elapsed >= self.seconds:
            self.stops += 1
            if self.stops > 3:  # the script catches even SystemExit, and might never end
                self.report()
                _exit_now()
            sys.exit(0)  # which `except Exception` does not catch
        watch = self.watches[key]
        # A script often looks at one batch and then builds its model. That is not its loop.
        if watch.batches > 1:
            self.elapsed += perf_counter() - self.last
        started, before = watch.batches, watch.waited
        try:
            return watch.timed(function, argument)
        finally:
            waited = watch.waited - before if started else 0
            self.waits[key] += waited
            self.elapsed += waited
            self.last = perf_counter()

    def report(self) -> None:
        waited, text = self.waits.total(), "loaderlab saw no loop over a DataLoader."
        if self.elapsed:
            text = (
                f"loaderlab watched the loop for {duration(self.elapsed)}. "
                f"It spent {waited / self.elapsed:.0%} of that time waiting for data."
            )
        batches = sum(watch.batches for watch in self.watches.values())
        for key, seconds in self.waits.most_common(3):
            watch, share = self.watches[key], seconds / (self.elapsed or 1)
            watch.close()
            verdict = f"== {key[1]}: the loop waited for it {share:.0%} of the time."
            step_seconds = (self.elapsed - waited) / (batches or 1)
            bound = share > WORTH_HAVING
            text += (
                f"\n\n{make_diagnosis(watch, Summary(watch), step_seconds, verdict, None, bound)}"
            )
        print("\n" + text, file=self.output, flush=True)


class _Epoch:
    """Stands in for a loader's iterator."""

    def __init__(self, session: Session, loader: Any, method: Callable[..., Any]) -> None:
        name = f"{type(loader).__name__} of {type(loader.dataset).__name__}"
        with suppress(TypeError, NotImplementedError):
            name += f", {len(loader):,} batches an epoch"
        key = id(loader.dataset), name  # since a loader may be built again for every epoch
        session.watches.setdefault(key, Watch(loader, 0.5, effort=0.05))
        self.timed = functools.partial(session.timed, key)
        self.batches = self.timed(method, loader)

    def __iter__(self) -> Iterator[Any]:
        return self

    def __len__(self) -> int:
        return len(self.batches)

    def __next__(self) -> Any:
        return self.timed(next, self.batches)


def _in_the_loop() -> bool:
    """False inside another loader, and on another thread or in another process."""
    on_main_thread = threading.current_thread() is threading.main_thread()
    return on_main_thread and not running.timer and not multiprocessing.parent_process()


def _exit_now() -> None:
    for child in multiprocessing.active_children():
        child.terminate()
    os._exit(0)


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
        if not session.stops:
            raise
    except Exception as error:
        frames = error.__traceback__
        while frames and frames.tb_frame.f_code.co_filename != path:
            frames = frames.tb_next
        sys.excepthook(type(error), error.with_traceback(frames), frames)
        return 1
    return 0
