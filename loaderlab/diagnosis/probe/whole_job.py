"""Watch every loader of a job, once the job has imported torch."""

import inspect
import os
import sys
import threading
import weakref
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from itertools import count
from typing import Any, NamedTuple

from torch.utils.data import DataLoader

from . import events, patches
from .facts import known_batches
from .lines import Line, own_lines
from .loaders import Hooks
from .recorder import recorder_for
from .startup import StartupSampler
from .watch import Watch

ALLOWANCE = 0.5  # seconds


class _Known(NamedTuple):
    loader: weakref.ref[DataLoader]
    batches: int
    watch: Watch


class WholeJob:
    def __init__(self, folder: str, startup: StartupSampler) -> None:
        self._folder = folder
        self._startup = startup
        self._made_at = weakref.WeakKeyDictionary[DataLoader, tuple[Line, ...]]()
        self._known = defaultdict[tuple[object, ...], list[_Known]](list)
        self._numbers = count()

    def install(self) -> None:
        hooks = Hooks(self)
        hooks.install()
        patches.wrap(DataLoader, "__init__", self._note_place)

        def init_subclass(cls: type, **options: Any) -> None:
            super(DataLoader, cls).__init_subclass__(**options)  # type: ignore[misc]
            hooks.watch_subclass(cls)

        DataLoader.__init_subclass__ = classmethod(init_subclass)  # type: ignore[assignment, method-assign]

    def _note_place(
        self, original: Callable[..., None], loader: DataLoader, /, *arguments: Any, **options: Any
    ) -> None:
        original(loader, *arguments, **options)
        with suppress(TypeError):  # a subclass that cannot be hashed
            self._made_at[loader] = tuple(own_lines(inspect.currentframe()))

    def of(self, loader: DataLoader) -> Watch:
        batches = known_batches(loader)
        name = f"{type(loader).__name__} of {type(loader.dataset).__name__}"
        lines = self._made_at.get(loader, ())
        alike = self._known[os.getpid(), name, lines, type(loader.sampler)]
        # A loader that is built again has the same length, or takes the place of the old one.
        same = [old for old in alike if old.loader() is loader]
        same += [old for old in alike if old.batches == batches or old.loader() is None]
        if same:
            alike.remove(same[0])
        watch = same[0].watch if same else self._new_watch(loader, name, lines, batches)
        alike.append(_Known(weakref.ref(loader), batches, watch))
        return watch

    def _new_watch(
        self, loader: DataLoader, name: str, lines: tuple[Line, ...], batches: int
    ) -> Watch:
        number, made_at = f"{os.getpid()}.{next(self._numbers)}", lines[0] if lines else ""
        description = events.Loader(number, name, made_at, loader.batch_size or 0, batches)
        return Watch(recorder_for(self._folder), description, ALLOWANCE)

    def before_batch(self, watch: Watch) -> None:
        if watch.batches > events.LONGEST_PEEK:
            self._startup.stop()
        if watch.recorder.finished and threading.current_thread() is threading.main_thread():
            sys.exit(0)  # which `except Exception` does not catch

    def to_iterate(self, loader: DataLoader) -> DataLoader:
        return loader
