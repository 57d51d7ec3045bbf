"""Worker processes that last from one epoch to the next, and are replaced when they break."""

import signal
import traceback
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import cv2
import torch
from torch.utils.data import DataLoader

from .decoding import Batch, Request


def _start_worker(worker_init_fn: Callable[[int], None] | None, number: int) -> None:
    # Ctrl-C reaches every process. A worker that it stops while holding one of torch's locks never
    # releases that lock, and the main process then waits forever. So only the main process reacts.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    cv2.setNumThreads(0)  # torch does the same for itself
    if worker_init_fn:
        worker_init_fn(number)


class _Requests:
    """A sampler whose batches can be exchanged between epochs."""

    batches: Iterable[list[Request]] = ()

    def __iter__(self) -> Iterator[list[Request]]:
        return iter(self.batches)


class WorkerPool:
    """The workers belong to an inner DataLoader, which is kept when an epoch ends.

    An epoch that starts while another is running gets a second DataLoader. With only one, each
    would take the other's batches.
    """

    _idle: DataLoader | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return WorkerPool, ()  # processes cannot be copied

    def load(self, loader: Any, batches: Iterable[list[Request]]) -> Generator[Batch, None, None]:
        inner, loading = self._start(loader, batches)
        try:
            yield from loading
        except GeneratorExit:  # the loop was left early, which does the workers no harm
            pass
        except BaseException as error:
            del inner, loading  # stops them now, even though Jupyter keeps the traceback
            traceback.clear_frames(error.__traceback__)
            raise
        self._idle = inner

    def _start(
        self, loader: Any, batches: Iterable[list[Request]]
    ) -> tuple[DataLoader, Iterator[Batch]]:
        inner: Any
        inner, self._idle = self._idle, None
        if inner is not None:
            inner.sampler.batches = batches
            with suppress(RuntimeError, OSError, EOFError):  # a worker was killed while idle
                return inner, iter(inner)
        inner = DataLoader(
            loader.dataset.decoder,
            batch_size=None,
            sampler=_Requests(),
            num_workers=loader.num_workers,
            persistent_workers=True,
            multiprocessing_context=loader.multiprocessing_context,
            prefetch_factor=loader.prefetch_factor,
            timeout=loader.timeout,
            worker_init_fn=partial(_start_worker, loader.worker_init_fn),
            generator=torch.Generator(),  # or every epoch would draw on the global generator
        )
        inner.sampler.batches = batches
        return inner, iter(inner)
