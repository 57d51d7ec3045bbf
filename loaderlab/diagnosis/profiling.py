"""Load items in this process: plainly for the time, traced for the lines, watched for evidence."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from .holdings import Holding
from .marks import Trace
from .source import Source
from .spots import Spot
from .tracing import Tracer
from .watching import Watcher

WATCHED = 8
MOST_ITEMS = 20_000
EVENTS_A_SECOND = 400_000  # about what the tracer manages
ENTRY = 3e-6  # seconds
END = object()


@dataclass
class Profile:
    root: Spot = field(default_factory=lambda: Spot("library"))
    seconds: float = 0.0  # for one item, with its part of the collating
    quickest: float = float("inf")  # the same in the quickest batch, which a busy machine spares
    traced: int = 0  # items
    traces: list[Trace] = field(default_factory=list)
    collating: list[Trace] = field(default_factory=list)
    names: set[str] = field(default_factory=set)
    loaded: int = 0
    cut_short: bool = False  # whether a loop was too long to follow
    in_worker: bool = False
    draws: int = 0  # of one item, that would show its randomness; 0 if it has none
    generators: list[Holding] = field(default_factory=list)  # that it drew on
    filling: list[Holding] = field(default_factory=list)  # containers that it added to

    def share(self, spot: Spot) -> float:
        return spot.seconds / (self.root.total() or 1)


def _untraced(stage: Any, function: Callable[..., Any], *arguments: Any) -> Any:
    return function(*arguments)


def _load(
    source: Source, items: Iterator[Any], run: Callable[..., Any], budget: float, counts: range
) -> Iterator[tuple[int, float]]:
    """Load and collate a number of items in `counts`. Yields each batch's size and seconds."""
    collate = getattr(source.loader, "collate_fn", None)
    loading = type(source.dataset).__name__, "(loading)"
    collating = getattr(collate, "__name__", type(collate).__name__), "(collating the batch)"
    batch, count, over = [], 0, False
    start = began = time.perf_counter()
    while not over:
        item = run(loading, next, items, END)
        if item is not END:
            batch.append(item)
            count += 1
        late = time.perf_counter() - start > budget and count >= counts.start
        over = item is END or late or count >= counts.stop
        if batch and (over or len(batch) == source.batch_size):
            size = len(batch)
            try:
                if source.loader is not None and not source.bare:
                    run(collating, source.collate, batch)
            except Exception:
                if size == source.batch_size:  # a collate_fn may insist on whole batches
                    raise
            yield size, time.perf_counter() - began
            batch, began = [], time.perf_counter()


def profile(source: Source, budget: float, one_shot: bool) -> Profile:
    """Of a one-shot iterator it takes few items, and those that tell the most first."""
    found, items = Profile(), source.items()
    start = time.perf_counter()
    if next(items, END) is END:  # doubles as the warm-up
        raise ValueError("the dataset is empty, or gives no batch")
    found.seconds = time.perf_counter() - start
    most = 2 * source.batch_size if one_shot else MOST_ITEMS

    tracer = Tracer(found.root, max(int(budget * EVENTS_A_SECOND / 3), 100_000))
    found.traced = sum(n for n, _ in _load(source, items, tracer.run, budget / 3, range(1, most)))
    found.loaded = 1 + found.traced
    for stage in found.root.children.values():  # getting to the first line is the tracer's work
        stage.seconds = max(stage.seconds - ENTRY * stage.hits * bool(stage.children), 0)
    if found.traced and tracer.clock / found.traced > budget / 4:  # too slow to load one more
        found.seconds = min(found.seconds, tracer.clock / found.traced)
    elif batches := list(_load(source, items, _untraced, budget / 4, range(1, most))):
        count = sum(size for size, _ in batches)
        found.seconds = sum(seconds for _, seconds in batches) / count
        found.quickest = min(seconds / size for size, seconds in batches)
        found.loaded += count

    watcher = Watcher(found.root, max(int(budget * EVENTS_A_SECOND / 32), 20_000))

    def watch(stage: Any, function: Callable[..., Any], *arguments: Any) -> Any:
        result, trace = watcher.watch(stage, function, *arguments)
        if result is not END:
            (found.traces if function is next else found.collating).append(trace)
        return result

    # Items that were loaded before, so that a cache which fills as it goes is not blamed.
    items = items if source.is_stream else source.items(found.loaded)
    counts, allowed = range(2, 4 if one_shot else WATCHED), max(budget / 3, 0.2)
    found.loaded += sum(size for size, _ in _load(source, items, watch, allowed, counts))
    found.names, found.cut_short = tracer.names, tracer.cut_short
    return found
