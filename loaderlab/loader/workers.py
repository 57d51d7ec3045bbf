"""Worker processes that last from pass to pass, and are replaced when they break."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import cv2
import torch
from torch.utils.data import DataLoader, Dataset

from .dataset import Batch, Crops


class _Batches(Dataset):
    def __init__(self, crops: Crops) -> None:
        self.crops = crops

    def __getitem__(self, keys: Sequence[int]) -> Batch:
        cv2.setNumThreads(0)  # torch does the same for itself in a worker
        return self.crops.__getitems__(keys)


class _Feed:
    """A sampler that can be given another pass's batches."""

    batches: Iterable[Sequence[int]] = ()

    def __iter__(self) -> Iterator[Sequence[int]]:
        return iter(self.batches)


class Workers:
    """Two passes at once each get their own, since a DataLoader's would steal each other's work."""

    def __init__(self) -> None:
        self._idle: list[Any] = []

    def __reduce__(self) -> tuple[Any, ...]:
        return Workers, ()

    def load(self, loader: Any, batches: Iterable[Sequence[int]]) -> Iterator[Batch]:
        crew, loading = self._start(loader, batches)
        try:
            for batch in loading:  # noqa: UP028 (`yield from` could not tell a break from a failure)
                yield batch
        except GeneratorExit:
            pass
        except BaseException:
            del crew, loading  # stops them now, though Jupyter keeps the traceback
            raise
        self._idle = [crew]

    def _start(self, loader: Any, batches: Iterable[Sequence[int]]) -> tuple[Any, Iterator[Batch]]:
        while True:
            reused = bool(self._idle)
            crew: Any = self._idle.pop() if reused else _hire(loader)
            crew.sampler.batches = batches
            try:
                return crew, iter(crew)
            except (RuntimeError, OSError, EOFError):  # killed, or interrupted, since the last pass
                if not reused:
                    raise


def _hire(loader: Any) -> DataLoader:
    return DataLoader(
        _Batches(loader.dataset),
        batch_size=None,
        sampler=_Feed(),
        collate_fn=_as_it_is,
        num_workers=loader.num_workers,
        persistent_workers=True,
        multiprocessing_context=loader.multiprocessing_context,
        prefetch_factor=loader.prefetch_factor,
        timeout=loader.timeout,
        worker_init_fn=loader.worker_init_fn,
        generator=torch.Generator(),  # or every epoch would draw on the caller's generator
    )


def _as_it_is(batch: Any) -> Any:
    return batch
