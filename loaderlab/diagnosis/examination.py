"""The order of an examination, and the clearing up after it."""

import gc
import multiprocessing
import time
import traceback
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

import cloudpickle
from torch.utils.data import get_worker_info

from ..system.seeding import seeded_globals
from . import places
from .faults import find_waste
from .findings import Finding
from .probing import like
from .profiling import Profile, profile
from .replay import Replay, replay
from .restoring import Keeper
from .source import Source
from .workers import draws_at_random, find_in_workers


class Examination(NamedTuple):
    profile: Profile
    replay: Replay
    waste: list[Finding]
    in_workers: list[Finding]
    remarks: list[str]


class InWorker:
    """A collate_fn that profiles the dataset, for one that works only inside its workers."""

    def __init__(self, source: Source, budget: float) -> None:
        self.source, self.budget = source.detached(), budget

    def __call__(self, _: Any) -> bytes:
        self.source.dataset = get_worker_info().dataset  # type: ignore[union-attr]
        found = profile(self.source, self.budget, one_shot=False)
        found.draws, found.in_worker = draws_at_random(self.source, found, self.budget / 4), True
        return cloudpickle.dumps(found)


@contextmanager
def _releasing_workers() -> Iterator[None]:
    """A traceback would keep workers alive. The reader's own frames stay, for a debugger."""
    try:
        yield
    except BaseException as error:
        for frame, _ in traceback.walk_tb(error.__traceback__):
            if not places.is_own_code(frame.f_code, frame.f_globals):
                with suppress(RuntimeError):  # still running
                    frame.clear()
        raise


def _profile(source: Source, keeper: Keeper, budget: float, one_shot: bool) -> Profile:
    try:
        found = profile(source, budget, one_shot)
    except Exception:
        if not source.workers:
            raise
        keeper.reset()
        order = {} if source.is_stream else {"sampler": source.keys[:1]}
        with suppress(Exception), _releasing_workers():  # the first error is the clearer
            collate = InWorker(source, budget)
            return cloudpickle.loads(next(iter(like(source, 1, collate, batch_size=None, **order))))
        raise
    found.generators, found.filling = keeper.used_generators(), keeper.filled()
    if source.workers or (source.bare and found.generators):
        found.draws = draws_at_random(source, found, budget / 4)
    return found


@contextmanager
def _left_as_found(keeper: Keeper) -> Iterator[None]:
    children = set(multiprocessing.active_children())
    with seeded_globals(0), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "This DataLoader will create")
        warnings.simplefilter("ignore", ResourceWarning)  # of files that we made it open
        try:
            with _releasing_workers():
                yield
        finally:
            keeper.restore()
            if set(multiprocessing.active_children()) - children:
                gc.collect()


def examine(source: Source, step: Callable[[Any], Any] | None, budget: float) -> Examination:
    deadline, keeper = time.perf_counter() + budget, Keeper(source.batches)
    one_shot = source.is_stream and keeper.holds_iterator
    parts = 1 + bool(step) + bool(source.workers)
    with _left_as_found(keeper):
        keeper.reset()
        source.prepare(keeper.holds_iterator)
        found = _profile(source, keeper, budget / parts * (1 if parts > 1 else 0.8), one_shot)
        waste = find_waste(source, found, keeper.holdings)
        played = Replay()
        if step:
            keeper.reset()
            played = replay(source, step, (deadline - time.perf_counter()) / (parts - 1), one_shot)
        left = max(deadline - time.perf_counter(), budget / 4)
        in_workers = find_in_workers(source, found, keeper, played.step_seconds, left)
        faults = list(filter(None, in_workers))
    remarks = []
    if one_shot:
        taken = -(-found.loaded // source.batch_size) + played.batches
        remarks.append(
            f"This iterator cannot be rewound, and {taken:,} of its batches are now gone."
        )
    elif keeper.holds_iterator:
        remarks.append(
            "The loader holds an iterator that cannot be rewound, and may have moved on."
        )
    if source.bare and found.generators and not faults:
        remarks.append(
            f"{found.generators[0].label()} is a random generator that workers would copy. "
            "Diagnose the DataLoader to see whether it is seeded for each."
        )
    return Examination(found, played, waste, faults, remarks)
