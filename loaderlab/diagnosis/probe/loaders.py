"""Hook into PyTorch's loaders.

The hooks are on PyTorch's private iterator classes. Those are the one place that every loader goes
through, including one that keeps an iterator of its own, and hooks there change no batch.
"""

import sys
from collections.abc import Callable, Iterator
from functools import partial
from multiprocessing.reduction import ForkingPickler
from typing import Any, Protocol, SupportsIndex

from torch.utils.data import DataLoader, get_worker_info
from torch.utils.data.dataloader import _BaseDataLoaderIter, _MultiProcessingDataLoaderIter

from . import patches
from .events import BATCH, OPEN, OTHER, STOP, UNSEEN_WORKERS
from .fetching import watch_fetching
from .timer import IDLE, UNTIMED, Inspection, Timer, innermost
from .watch import Watch

Original = Callable[..., Any]
MARK = "loaderlab_watch"  # an attribute of each iterator that was made while we watched


class Watches(Protocol):
    """Whoever installs the hooks decides which loaders are watched."""

    def of(self, loader: DataLoader) -> Watch | None:
        """The Watch for a loader that is used outside any other."""

    def before_batch(self, watch: Watch) -> None:
        """It may raise SystemExit."""

    def to_iterate(self, loader: DataLoader) -> DataLoader:
        """The loader itself, or a copy of it."""


def _enclosing_watch() -> Watch | None:
    """A loader inside a wrapper counts as a part of it. One inside a dataset is not watched."""
    timer = innermost()
    return timer.owner if timer and isinstance(timer.owner, Watch) else None


class _Pass(Iterator[Any]):
    """Stands in for the iterator of a DataLoader's subclass, which is usually a generator."""

    def __init__(self, batches: Iterator[Any], watch: Watch, watches: Watches) -> None:
        self._batches = batches
        self._watch = watch
        self._watches = watches

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_batches"), name)

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        return self._batches.__reduce_ex__(protocol)

    def __next__(self) -> Any:
        if innermost():
            return next(self._batches)
        self._watches.before_batch(self._watch)
        return self._watch.wait(BATCH, partial(next, self._batches), OTHER)


class _SizedPass(_Pass):
    def __len__(self) -> int:
        return self._batches.__len__()  # type: ignore[attr-defined]


class Hooks:
    """Each hook gets the original function, and then that function's own arguments."""

    def __init__(self, watches: Watches) -> None:
        self._watches = watches

    def install(self) -> None:
        patches.wrap(DataLoader, "__iter__", self._iter_of_pytorch)
        patches.wrap(_BaseDataLoaderIter, "__init__", self._start)
        patches.wrap(_BaseDataLoaderIter, "_reset", self._reset)
        patches.wrap(_BaseDataLoaderIter, "_next_index", self._next_index)
        patches.wrap(_BaseDataLoaderIter, "__next__", self._next)
        patches.wrap(_MultiProcessingDataLoaderIter, "_shutdown_workers", self._stop_workers)
        patches.wrap(ForkingPickler, "loads", self._unpickle)
        watch_fetching()

    def watch_subclass(self, cls: type) -> None:
        patches.wrap(cls, "__iter__", self._iter)

    def _watch_for(self, loader: DataLoader) -> Watch | None:
        if innermost() or get_worker_info():
            return _enclosing_watch()
        with Inspection():
            return self._watches.of(loader)
        return None

    def _iter_of_pytorch(self, original: Original, loader: DataLoader) -> Any:
        iterated = self._watches.to_iterate(loader) if _enclosing_watch() else loader
        return self._iter(original, iterated)

    def _iter(self, method: Original, loader: DataLoader, *arguments: Any, **options: Any) -> Any:
        call = partial(method, loader, *arguments, **options)
        watch = self._watch_for(loader)
        has_workers = getattr(loader, "num_workers", 0)
        if watch is None or (innermost() and not has_workers):
            return call()
        if innermost():
            with Timer(IDLE, watch):
                return call()
        batches = watch.wait(OPEN, call, IDLE if has_workers else OTHER)
        if batches is loader or isinstance(batches, _BaseDataLoaderIter | _Pass):
            return batches
        return (_SizedPass if hasattr(batches, "__len__") else _Pass)(batches, watch, self._watches)

    def _start(self, original: Original, iterator: Any, loader: DataLoader) -> None:
        watch = self._watch_for(loader)
        if watch is None:
            return original(iterator, loader)
        watch.sampler(partial(original, iterator, loader), begins=True)
        with Inspection():
            iterator._collate_fn = watch.start(loader, iterator._collate_fn)
            setattr(iterator, MARK, watch)

    def _reset(self, original: Original, iterator: Any, *arguments: Any, **options: Any) -> Any:
        call = partial(original, iterator, *arguments, **options)
        watch = getattr(iterator, MARK, None)
        return watch.sampler(call, begins=True) if watch else call()

    def _next_index(self, original: Original, iterator: Any) -> Any:
        watch = None if innermost() is UNTIMED else getattr(iterator, MARK, None)
        return watch.sampler(partial(original, iterator)) if watch else original(iterator)

    def _next(self, original: Original, iterator: Any) -> Any:
        call, from_workers = partial(original, iterator), iterator._num_workers > 0
        watch, enclosing = getattr(iterator, MARK, None), _enclosing_watch()
        if watch and not innermost():
            self._watches.before_batch(watch)
            return watch.plain_batch(call, from_workers)
        if enclosing and (watch or from_workers):
            if watch is not enclosing:
                enclosing.sight(UNSEEN_WORKERS)
            return enclosing.inner_batch(call, from_workers)
        return call()

    def _stop_workers(self, original: Original, iterator: Any) -> Any:
        """A pass that is dropped stops its workers in the middle of what looks like a step."""
        watch = getattr(iterator, MARK, None)
        if (
            sys.is_finalizing()
            or not watch
            or innermost()
            or get_worker_info()
            or iterator._shutdown
        ):
            return original(iterator)
        return watch.wait(STOP, partial(original, iterator), IDLE)

    def _unpickle(self, original: Original, *arguments: Any, **options: Any) -> Any:
        timer = innermost()
        watch = _enclosing_watch()
        if not (watch and timer and timer.part == IDLE):
            return original(*arguments, **options)
        with Timer(IDLE) as unpickling:  # which also waits for each tensor's shared memory
            result = original(*arguments, **options)
        watch.received(max(unpickling.seconds - unpickling.delayed, 0), unpickling.weight)
        return result
