"""Where a sample's time goes, according to cProfile."""

import cProfile
import pstats
import time
from pathlib import PurePath
from typing import NamedTuple

from .source import Source


class Hotspot(NamedTuple):
    function: str
    share: float  # of the time, in the function itself
    calls: float  # for each sample


def place(function: str, file: str, line: int) -> str:
    name = PurePath(file)
    return f"{function} ({'a cell' if name.stem.isdigit() else name.name}, line {line})"


def _load(source: Source, budget: float) -> tuple[int, float]:
    """Load and collate samples for about this long. Returns how many, and the seconds taken."""
    start, loaded, batch = time.perf_counter(), 0, []
    for sample in source.samples():
        loaded += 1
        if source.loader.batch_sampler is not None and not source.bare:
            batch.append(sample)
            if len(batch) == source.loader.batch_size:
                source.loader.collate_fn(batch)
                batch = []
        if time.perf_counter() - start > budget:
            break
    if batch:
        source.loader.collate_fn(batch)
    return loaded, time.perf_counter() - start


def profile(source: Source, budget: float) -> tuple[float, list[Hotspot]]:
    """Seconds a sample, timed without the profiler, and the costliest functions."""
    count, seconds = _load(source, budget / 2)
    profiler = cProfile.Profile()
    profiled, _ = profiler.runcall(_load, source, budget / 2)
    entries = vars(pstats.Stats(profiler))["stats"]
    total = sum(entry[2] for entry in entries.values()) or 1
    hotspots = []
    for (file, line, name), (_, calls, own, *_) in entries.items():
        if PurePath(file).parent != PurePath(__file__).parent:
            where = name.strip("<>") if file == "~" else place(name, file, line)
            hotspots.append(Hotspot(where, own / total, calls / max(profiled, 1)))
    return seconds / max(count, 1), sorted(hotspots, key=lambda spot: -spot.share)[:6]
