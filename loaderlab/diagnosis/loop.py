"""diagnose: use a loader for a few seconds, as a training loop would, and report on it."""

import copy
import inspect
import math
import traceback
import weakref
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from numbers import Real
from pathlib import Path
from time import perf_counter
from typing import Any

from torch.utils.data import DataLoader, IterableDataset, default_collate

from ..display.units import ratio, ratio_with_interval
from ..system.seeding import seeded_globals
from ..timing.statistics import FEWEST_ROUNDS, Speedup, interval
from .advice import WORTH_HAVING, Pace
from .findings import each_once, expected_restarts, find_faults
from .gain import Replay, Step
from .probe import counters, events, patches
from .probe.attributes import attributes
from .probe.loaders import Hooks
from .probe.recorder import recorder_for
from .probe.watch import Watch
from .processor import Meter
from .recording import LoaderRecord, Recording, recording_folder
from .report import Diagnosis, make_diagnosis
from .summary import Summary

MOST_FROM_AN_ITERATOR = 50
ID = "data"


def _collate_if_possible(samples: list[Any]) -> Any:
    try:
        return default_collate(samples)
    except (TypeError, RuntimeError):  # such as images of different sizes
        return samples


def _as_batches(data: Any, inner_loaders: list[DataLoader]) -> Any:
    if isinstance(data, type):
        raise TypeError(f"diagnose needs an instance, not a class: pass {data.__name__}(...)")
    if inspect.isgeneratorfunction(data) or (inner_loaders and isinstance(data, Iterable)):
        return data
    indexed = hasattr(data, "__getitem__")
    if isinstance(data, str | bytes | Mapping) or not (indexed or isinstance(data, Iterable)):
        raise TypeError(
            "diagnose needs a Dataset or DataLoader, or an iterable of batches, "
            f"not a {type(data).__name__}. Build your loader, and pass that"
        )
    if isinstance(data, IterableDataset) or (indexed and not isinstance(data, list | tuple)):
        return DataLoader(data, 32, collate_fn=_collate_if_possible)
    return data


class _OnlyInside:
    """For the hooks: a loader is watched only while we ask for a batch."""

    def __init__(self) -> None:
        self.copies = weakref.WeakKeyDictionary[DataLoader, DataLoader]()

    def of(self, loader: DataLoader) -> None:
        return None

    def before_batch(self, watch: Watch) -> None:
        pass

    def to_iterate(self, loader: DataLoader) -> DataLoader:
        """Persistent workers belong to their loader, so ours get a copy to belong to."""
        if not loader.persistent_workers:
            return loader
        if loader not in self.copies:
            self.copies[loader] = copy.copy(loader)
            self.copies[loader]._iterator = None
        return self.copies[loader]


@contextmanager
def _hooked(loaders: list[DataLoader]) -> Iterator[None]:
    watches = _OnlyInside()
    hooks = Hooks(watches)
    with seeded_globals(0), ExitStack() as stack:
        stack.callback(patches.unwrap_all)
        stack.callback(watches.copies.clear)
        hooks.install()
        for loader in loaders:
            for cls in type(loader).__mro__[: type(loader).__mro__.index(DataLoader)]:
                hooks.watch_subclass(cls)
            if type(loader).__module__.startswith("loaderlab."):
                stack.callback(loader.set_epoch, loader.epoch)  # type: ignore[attr-defined]
        yield


def _clear_frames(error: BaseException) -> None:
    traceback.clear_frames(error.__traceback__)
    for frame, _ in traceback.walk_tb(error.__traceback__):
        inspect.getargvalues(frame)  # which renews the copy of the variables that tracing made


class _Trial:
    """Uses the loader, epoch after epoch."""

    def __init__(self, data: Any, folder: Path, budget: float) -> None:
        batch_size = getattr(data, "batch_size", None)
        description = events.Loader(ID, "", "", batch_size if type(batch_size) is int else 0, 0)
        self.watch = Watch(recorder_for(str(folder)), description, max(budget / 12, 0.05))
        self._data = data
        self._folder = folder
        self._budget = budget
        self._workers = self._prefetched = 0
        self._start_seconds = 0.0

    def record(self) -> LoaderRecord:
        self.watch.recorder.write()
        return Recording(self._folder).loaders[ID]

    def run(self, step: Step | None) -> Replay | None:
        replay = None
        with closing(self._batches(self._budget)) as batches:
            if step:
                replay = Replay(batches, step, lambda: self.watch.overhead)
                replay.warm_up()
                replay.run(self._budget, self._workers, self._prefetched)
            for _ in batches:
                pass
        # Random draws that repeat in every epoch show only when the workers start again.
        if self.watch.batches > 8 * self._workers and 0 < self._start_seconds < self._budget / 2:
            list(self._batches(0))
        return replay

    def _batches(self, budget: float) -> Generator[Any, None, None]:
        data, watch, start = self._data, self.watch, perf_counter()
        most = MOST_FROM_AN_ITERATOR if isinstance(data, Iterator) else math.inf
        first = watch.batches
        while True:
            before = watch.batches
            batches = data() if inspect.isgeneratorfunction(data) else data
            epoch = watch.wait(events.OPEN, partial(iter, batches), events.OTHER)
            try:
                while True:
                    yield self._next(epoch)
                    late = perf_counter() > start + self._start_seconds + budget
                    # It takes two workers' batches to compare them.
                    compared = watch.batches - first >= min(self._workers, 2)
                    if watch.batches >= most or (late and compared):
                        return
            except StopIteration:
                if watch.batches == before or self._start_seconds > budget:
                    return
            except BaseException as error:
                if watch.has_workers:  # the traceback would keep them alive
                    del epoch
                    _clear_frames(error)
                raise

    def _next(self, epoch: Iterator[Any]) -> Any:
        batch = self.watch.wait(events.BATCH, partial(next, epoch), events.OTHER)
        if self.watch.batches == 1 and (record := self.record()).starts:
            self._workers, self._prefetched = record.workers, record.starts[-1].prefetched
            self._start_seconds = min(record.start_seconds().values(), default=0)
        return batch


def _verdict(replay: Replay, summary: Summary) -> tuple[str, Speedup, bool]:
    if len(replay.gains) >= FEWEST_ROUNDS:
        gain = interval(replay.gains)
        speed = f"{ratio_with_interval(gain)} as fast."
    else:
        workers = summary.record.workers
        load = summary.seconds / (workers or 1) / replay.step_seconds
        estimate = max(load, 1) if workers or replay.overlaps else load + 1
        gain = Speedup(estimate, estimate, estimate)
        speed = f"about {ratio(estimate)} as fast. There were too few batches to give an interval."
    bound = gain.mid > WORTH_HAVING
    waits = "is input-bound: it waits for data" if bound else "is not input-bound"
    return f"The job {waits}. With loading free, it would run {speed}", gain, bound


def diagnose(
    data: Any, step: Callable[[Any], Any] | None = None, *, budget: float = 6.0
) -> Diagnosis:
    """Find where a loader's time goes, what to try, and whether the job waits for its data.

    The loader is used as a training loop would use it, workers included. Afterwards the global
    random generators and the epoch of an `image_loader` are put back, and nothing else is.

    Args:
        data: A DataLoader, any other iterable of batches, a generator function, or a Dataset.
            A Dataset is loaded in batches of 32, without workers.
        step: A function of one batch. It really runs, many times, so give it a model that you can
            spare. Without it, the result cannot say whether the job waits.
        budget: Roughly the seconds to spend, not counting the start of the workers.

    Returns:
        A Diagnosis, which prints as a report.

    Example:
        >>> loader = DataLoader(MyDataset(), batch_size=32, num_workers=2)
        >>> print(diagnose(loader, step=lambda batch: model(batch[0]).sum().backward()))
    """
    if step is not None and not callable(step):
        raise TypeError(f"step must be a function of one batch, not a {type(step).__name__}")
    if not isinstance(budget, Real) or not 0 <= budget < math.inf:
        raise ValueError(f"budget must be a number of seconds, not {budget!r}")
    loaders = [
        found.value for found in attributes(data) if issubclass(type(found.value), DataLoader)
    ]
    data = _as_batches(data, loaders)
    meter, replay = Meter(), None
    verdict = "No step was given, so it is not known whether the job waits for data."
    with recording_folder() as folder:
        trial = _Trial(data, folder, budget)
        try:
            with _hooked(loaders):
                replay = trial.run(step)
        except Exception as error:
            if not trial.record().sightings(events.SHARED_FILE):
                raise
            verdict = f"Loading failed with {type(error).__name__}. The fault below can cause that."
        else:
            if not trial.watch.batches:
                raise ValueError("the dataset is empty, or gives no batch")
        summary = Summary(record := trial.record())
    gain = bound = None
    if replay:
        verdict, gain, bound = _verdict(replay, summary)
    if isinstance(data, Iterator):
        gone = trial.watch.batches
        verdict += f" This iterator cannot be rewound, and {gone} of its batches are gone."
    pace = Pace(
        replay.step_seconds if replay else 0, meter.load().available(counters.allowed_cores())
    )
    batch_seconds = max(summary.seconds / (record.workers or 1), pace.step)
    findings = each_once([*find_faults(record), *expected_restarts(record, batch_seconds)])
    return make_diagnosis(summary, findings, pace, verdict, gain, bound)
