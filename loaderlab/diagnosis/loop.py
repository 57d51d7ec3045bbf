"""diagnose: use a loader for a few seconds, as a training loop would, and report on it."""

import inspect
import math
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, closing
from numbers import Real
from time import perf_counter
from typing import Any
from unittest.mock import patch

from torch.utils.data import DataLoader, IterableDataset, default_collate

from ..display.units import ratio, ratio_with_interval
from ..system.seeding import seeded_globals
from ..timing.statistics import FEWEST_ROUNDS, Speedup, interval
from .attributes import attributes
from .gain import replay
from .report import Diagnosis, make_diagnosis
from .summary import Summary
from .watch import Watch, watched_iter

WORTH_HAVING = 1.15  # a smaller gain than this does not make a job input-bound
MOST_FROM_AN_ITERATOR = 50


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


def _batches(data: Any, watch: Watch, budget: float) -> Iterator[Any]:
    """Epoch after epoch, until the time is up."""
    start, most = perf_counter(), MOST_FROM_AN_ITERATOR if isinstance(data, Iterator) else math.inf
    while True:
        before = watch.batches
        epoch = watch.timed(iter, data() if inspect.isgeneratorfunction(data) else data)
        try:
            while True:
                yield watch.timed(next, epoch)
                late = perf_counter() > start + watch.start_seconds + budget
                # It takes two workers' batches to compare them.
                if watch.batches >= most or (late and watch.batches >= min(watch.worker_count, 2)):
                    return
        except StopIteration:
            if watch.batches == before or watch.start_seconds > budget:
                return
        except BaseException as error:
            if watch.workers:  # the traceback would keep them alive
                del epoch
                traceback.clear_frames(error.__traceback__)
            raise


def _verdict(gains: list[float], estimate: float) -> tuple[str, Speedup, bool]:
    if len(gains) >= FEWEST_ROUNDS:
        gain = interval(gains)
        speed = f"{ratio_with_interval(gain)} as fast."
    else:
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
    loaders: Any = [
        found.value for found in attributes(data) if isinstance(found.value, DataLoader)
    ]
    data = _as_batches(data, loaders)
    watch = Watch(data, max(budget / 12, 0.05))
    gains: list[float] = []
    step_seconds, failure = 0.0, ""
    # This reaches a DataLoader even where it is hidden in a wrapper.
    hooked = patch.object(DataLoader, "__iter__", watched_iter)
    with seeded_globals(0), hooked, closing(watch), ExitStack() as stack:
        for loader in loaders:
            if type(loader).__module__.startswith("loaderlab."):
                stack.callback(loader.set_epoch, loader.epoch)
        try:
            with closing(_batches(data, watch, budget)) as batches:  # type: ignore[type-var]
                if step:
                    gains, step_seconds = replay(batches, step, watch, budget)
                for _ in batches:
                    pass
            # Random draws that repeat in every epoch show only when the workers start again.
            if watch.batches > 8 * watch.worker_count and 0 < watch.start_seconds < budget / 2:
                list(_batches(data, watch, 0))
        except Exception as error:
            if not any(seen.shared_files for seen in watch.workers):
                raise
            failure = f"Loading failed with {type(error).__name__}. The fault below can cause that."
    if not (watch.batches or failure):
        raise ValueError("the dataset is empty, or gives no batch")
    summary = Summary(watch)
    gain = bound = None
    verdict = failure or "No step was given, so it is not known whether the job waits for data."
    if step and not failure:
        load = summary.seconds / (watch.worker_count or 1) / step_seconds
        verdict, gain, bound = _verdict(gains, max(load, 1) if watch.workers else load + 1)
    if isinstance(data, Iterator):
        verdict += f" This iterator cannot be rewound, and {watch.batches} of its batches are gone."
    return make_diagnosis(watch, summary, step_seconds, verdict, gain, bound)
