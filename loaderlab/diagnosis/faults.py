"""From a profile to findings of wasted time, with one explanation for each line."""

from collections.abc import Sized

from ..display import units
from .computing import find_copies, find_early_work, find_lists, find_loops, find_repeated
from .findings import Finding, finding, size
from .holdings import Holding
from .profiling import Profile
from .reading import find_reading
from .source import Source
from .spots import Spot

# The more telling first: a file parsed again is also repeated work, and may be a loop.
FINDERS = find_reading, find_repeated, find_lists, find_loops, find_early_work, find_copies
HANDOVER = 1.5e-3  # seconds; about what it costs to get a batch from a worker


def _rows(source: Source, profile: Profile, held: list[Holding]) -> Finding | None:
    if source.bare or source.is_stream or source.batch_size < 32 or not profile.traces:
        return None
    rows = len(source.dataset) if isinstance(source.dataset, Sized) else len(source.keys)
    shapes = [(h.value, getattr(h.value, "shape", None)) for h in held]
    tables = [v for v, shape in shapes if isinstance(shape, tuple) and shape[:1] >= (rows / 8,)]
    # Indexing a DataFrame or a file costs far more than indexing an array.
    limit = 5e-5 if all(hasattr(table, "itemsize") for table in tables) else 1e-3
    trace, seconds = profile.traces[-1], min(profile.quickest, profile.seconds)
    busy = any(m.opened or m.visits > 20 or s.kind == "step" for s, m in trace.marks.items())
    if not tables or busy or seconds > limit or not 0 < trace.values_out <= 1024:
        return None
    if source.workers and seconds * source.batch_size / source.workers < HANDOVER:
        return None
    lines = [spot for spot in trace.marks if spot.kind == "own"]
    place = f"DataLoader(batch_size={source.batch_size})"
    place += f", calling {max(lines, key=profile.share)}" if lines else ""
    measured = (
        f"Each batch takes {source.batch_size:,} calls of the dataset, for a row of "
        f"{size(trace.bytes_out)} each, and {units.duration(profile.seconds * source.batch_size)}."
    )
    remedy = (
        "Index a whole batch at once: pass a BatchSampler as sampler, with batch_size=None, "
        "or give the dataset a __getitems__."
    )
    return finding("a row at a time", "10", place, measured, remedy)


def find_waste(source: Source, profile: Profile, held: list[Holding]) -> list[Finding]:
    findings: list[Finding] = []
    explained: set[Spot] = set()
    for finder in FINDERS:
        for spots, found in finder(profile, source.unit):
            fresh = sum(spot.seconds for spot in spots if spot not in explained)
            ours = source.is_image_loader and not any(
                spot.is_readers() or spot.kind == "step" for spot in spots
            )
            if fresh >= sum(spot.seconds for spot in spots) / 2 and not ours:
                findings.append(found)
                explained.update(spots)
    rows = None if explained else _rows(source, profile, held)
    return [*findings, rows] if rows else findings
