"""Worker processes that last from one epoch to the next, and are replaced when they break."""

from collections.abc import Generator, Iterable, Iterator
from contextlib import suppress
from typing import Any

import torch
from torch.utils.data import DataLoader

from .decoding import Batch, Request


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
        except BaseException:
            del inner, loading  # stops them now, even though Jupyter keeps the traceback
            raise
        self._idle = inner

    def _start(
        self, loader: Any, batches: Iterable[list[Request]]
    ) -> tuple[DataLoader, Iterator[Batch]]:
        inner: Any
        inner, self._idle = self._idle, None
        if inner is not None:
            inner.sampler.batches = batches
            with suppress(RuntimeError, OSError, EOFError):  # killed or interrupted while idle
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
            worker_init_fn=loader.worker_init_fn,
            generator=torch.Generator(),  # or every epoch would draw on the global generator
        )
        inner.sampler.batches = batches
        return inner, iter(inner)
