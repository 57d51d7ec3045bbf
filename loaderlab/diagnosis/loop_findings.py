"""Faults in how a job's loop uses a loader. Only a whole job shows them."""

from collections.abc import Iterator
from itertools import pairwise

from ..display.units import counted, duration
from .findings import RESTARTS, Finding
from .probe import events
from .recording import LoaderRecord
from .source import shown
from .timeline import FEWEST_STEPS, Timeline, cycles_of, passes_of


def _dropped_passes(record: LoaderRecord, timeline: Timeline) -> Iterator[Finding]:
    passes = passes_of(cycles_of(record, timeline.loop))
    dropped = [first for first, *rest in passes if not rest and not first.ends_pass]
    is_the_rule = len(dropped) >= max(FEWEST_STEPS, 0.8 * len(passes))
    # One batch of another loader, now and then for a log, does no harm.
    cost = timeline.waiting(record.description.loader) or 0
    matters = cost > 0.1 or record.description.loader == timeline.busiest_loader()
    if is_the_rule and matters and record.epoch_length() != 1:
        again = "starts the workers and the sampler" if record.workers else "starts the sampler"
        yield Finding(
            "passes dropped after one batch",
            "20",
            f"{shown(dropped[-1].line) or record.place()}\n{len(dropped):,} passes over the loader "
            f"each gave one batch, and were then dropped. Each pass {again} again, and no epoch is "
            "ever finished.\nMake the iterator once, before the loop. Call iter(loader) again only "
            "after StopIteration.",
        )


def _restarts(record: LoaderRecord, timeline: Timeline) -> Iterator[Finding]:
    starts = len(record.start_seconds())
    lost = sum(cycle.starting for cycle in cycles_of(record, [*timeline.steady, timeline.last]))
    if starts > 1 and lost > max(0.5, 0.15 * timeline.seconds):
        remedy = "Make the loader once, before the loop, with persistent_workers=True."
        if record.persistent:
            remedy = "persistent_workers=True keeps workers only as long as their loader. " + remedy
        yield Finding(
            RESTARTS,
            "11",
            f"{record.place()}\nIts workers were started {starts:,} times. The starts after the "
            f"first took {duration(lost)}.\n{remedy}",
        )


def _skipped_batches(record: LoaderRecord, timeline: Timeline) -> Iterator[Finding]:
    skipped = cycles_of(record, timeline.skipped)
    lost = sum(cycle.seconds for cycle in skipped)
    # Loading every batch into a list is sound, if that list is still there afterwards.
    after = (
        later
        for cycle, later in pairwise(cycles_of(record, timeline.loop))
        if cycle in skipped[-1:]
    )
    is_stored = any(cycle.holds_old_batches for cycle in after)
    if lost > max(0.3, 0.05 * timeline.seconds) and not is_stored:
        yield Finding(
            "batches loaded with no step",
            "20",
            f"{shown(skipped[0].line) or record.place()}\n{len(skipped):,} batches were loaded, "
            f"and almost nothing was done with them. That took {duration(lost)}.\nTo resume, skip "
            "their indices in the sampler. To count them, use len(loader). Store any statistics "
            "that you compute from them.",
        )


def _looks_shuffled(indices: list[int]) -> bool:
    rises = sum(later > earlier for earlier, later in pairwise(indices))
    return 2 <= rises < len(indices) - 2


def _unchanging_order(record: LoaderRecord, timeline: Timeline) -> Iterator[Finding]:
    orders = [order.indices for order in record.of(events.Order)]
    passes = passes_of(cycles_of(record, [*timeline.loop, timeline.last]))
    # The order of validation does not matter.
    trains = record.description.loader == timeline.busiest_loader() and record.batches[-1].gradients
    all_equal = len(orders) > 1 and all(order == orders[0] for order in orders)
    shuffles = any(start.shuffles for start in record.of(events.Start))
    if trains and shuffles and len(passes) > 1 and all_equal and _looks_shuffled(orders[0]):
        yield Finding(
            "the shuffled order never changes",
            "19",
            f"{shown(passes[-1][0].line) or record.place()}\nThe order is shuffled, but "
            f"{counted(len(passes), 'epoch')} began with the same samples.\nWith a "
            "DistributedSampler, call sampler.set_epoch(epoch) before each epoch. If you seed a "
            "sampler or a generator yourself, add the epoch to the seed.",
        )


def _old_copies(record: LoaderRecord) -> Iterator[Finding]:
    names_read = record.names_read()
    # Loading itself changes these, such as a cache, so every process is meant to have its own.
    own = {found.name for found in record.sightings(events.CHANGED_IN_WORKER)}
    for changed in record.sightings(events.CHANGED_IN_LOOP):
        if changed.name in names_read - own:
            yield Finding(
                "workers keep an old copy of the dataset",
                "12",
                f"{shown(changed.place)}\nThe loop changed `{changed.name}` after the workers had "
                "started. They read it from their own copy, which still has the old value.\nSet "
                "persistent_workers=False, or keep the value in shared memory, such as a "
                "multiprocessing.Value.",
            )


def find_loop_faults(record: LoaderRecord, timeline: Timeline) -> list[Finding]:
    if not record.batches:
        return []
    dropped = list(_dropped_passes(record, timeline))  # which is also why its workers restart
    return [
        *(dropped or _restarts(record, timeline)),
        *_skipped_batches(record, timeline),
        *_unchanging_order(record, timeline),
        *_old_copies(record),
    ]
