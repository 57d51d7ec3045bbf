"""Does each worker's private memory grow, and what in the dataset makes it?"""

from collections.abc import Sized

from .findings import Finding, finding, size
from .holdings import Container, Holding, weight
from .probing import Report, start_method
from .profiling import Profile
from .restoring import Keeper
from .source import Source

HEAVY = 8e6  # bytes of Python objects
LARGE_CACHE = 64e6  # bytes in each worker


def suspects(source: Source, profile: Profile, keeper: Keeper) -> tuple[Holding | None, ...]:
    """The heaviest collection of Python objects that is read, and one that fills as it goes."""
    if not source.workers:
        return None, None
    read = [
        held
        for held in keeper.holdings[:500]
        if (isinstance(held.value, Container) or hasattr(type(held.value), "shape"))
        and (held.name in profile.names or not held.is_readers())
        and isinstance(held.value, Sized)
        and getattr(held.value, "shape", None) != ()
        and len(held.value) >= 1000
    ]
    heavy = max(read, key=lambda held: weight(held.value), default=None)
    if heavy and (weight(heavy.value) < HEAVY or start_method(source.loader) != "fork"):
        heavy = None
    return heavy, next(iter(profile.filling), None)


def find_growth(
    source: Source,
    reports: list[Report],
    heavy: Holding | None,
    growing: Holding | None,
    items: float,
) -> Finding | None:
    reports = [report for report in reports if report.worker == 0]
    if len(reports) < 3:
        return None
    first, middle, last = reports[0], reports[len(reports) // 2], reports[-1]
    count = sum(report.count for report in reports[1:])
    grown = last.private - first.private
    # A page that is copied on a write turns private, and adds nothing to the resident memory.
    copied = grown - (last.resident - first.resident)
    if heavy and copied >= max(2e5, weight(heavy.value) * min(count / len(heavy.value), 1) / 4):
        measured = (
            f"A worker's private memory grew by {size(copied)} in {count:,} samples. Reading the "
            f"Python objects in {heavy.label()}, about {size(weight(heavy.value))}, copies them."
        )
        remedy = "Keep whatever has an entry for each sample in arrays of numbers or bytes."
        return finding(
            "workers copy the dataset", "12", heavy.origin() or heavy.label(), measured, remedy
        )
    steady = last.private - middle.private > grown / 3 and grown > LARGE_CACHE / 8
    if growing and steady and grown * max(items / count, 1) > LARGE_CACHE:
        measured = (
            f"A worker's private memory grew by {size(grown)} in {count:,} samples, and was still "
            f"growing. Each worker fills its own copy of {growing.label()}."
        )
        remedy = (
            "Fill it before the workers start, in one array or a memory map, or limit its size."
        )
        return finding(
            "memory grows in each worker",
            "12",
            growing.origin() or growing.label(),
            measured,
            remedy,
        )
    return None
