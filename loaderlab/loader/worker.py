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

from .decoding import Batch, BatchDecoder, Request

Batches = Iterable[list[Request]]


def _start_worker(worker_init_fn: Callable[[int], None] | None, number: int) -> None:
    # Ctrl-C reaches every process. A worker that it stops while holding one of torch's locks never
    # releases that lock, and the main process then waits forever. So only the main process reacts.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    cv2.setNumThreads(0)  # torch does the same for itself
    if worker_init_fn:
        worker_init_fn(number)


class _Requests:
    """A sampler whose batches can be exchanged between epochs."""

    def __init__(self) -> None:
        self._batches: Batches = ()

    def replace(self, batches: Batches) -> None:
        self._batches = batches

    def __iter__(self) -> Iterator[list[Request]]:
        return iter(self._batches)


class _Workers:
    """An inner DataLoader, with persistent workers and the outer one's settings."""

    def __init__(self, decoder: BatchDecoder, settings: DataLoader) -> None:
        self._requests = _Requests()
        self._loader: DataLoader[Batch] = DataLoader(
            decoder,  # type: ignore[arg-type]
            batch_size=None,
            sampler=self._requests,
            num_workers=settings.num_workers,
            persistent_workers=True,
            multiprocessing_context=settings.multiprocessing_context,
            prefetch_factor=settings.prefetch_factor,
            timeout=settings.timeout,
            worker_init_fn=partial(_start_worker, settings.worker_init_fn),
            generator=torch.Generator(),  # or every epoch would draw on the global generator
        )

    def start(self, batches: Batches) -> Iterator[Batch]:
        self._requests.replace(batches)
        return iter(self._loader)


class WorkerPool:
    """Keeps the workers when an epoch ends.

    An epoch that starts while another is running gets a second set of workers. With only one, each
    would take the other's batches.
    """

    def __init__(self) -> None:
        self._idle: _Workers | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return WorkerPool, ()  # processes cannot be copied

    def load(
        self, decoder: BatchDecoder, settings: DataLoader, batches: Batches
    ) -> Generator[Batch, None, None]:
        workers, loading = self._start(decoder, settings, batches)
        try:
            yield from loading
        except GeneratorExit:  # the loop was left early, which does the workers no harm
            pass
        except BaseException as error:
            del workers, loading  # stops them now, even though Jupyter keeps the traceback
            traceback.clear_frames(error.__traceback__)
            raise
        self._idle = workers

    def _start(
        self, decoder: BatchDecoder, settings: DataLoader, batches: Batches
    ) -> tuple[_Workers, Iterator[Batch]]:
        workers, self._idle = self._idle, None
        if workers is not None:
            with suppress(RuntimeError, OSError, EOFError):  # a worker was killed while idle
                return workers, workers.start(batches)
        workers = _Workers(decoder, settings)
        return workers, workers.start(batches)
