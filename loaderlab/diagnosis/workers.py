"""Faults of a loader's workers: starting again, repeating each other, and growing."""

import time
from collections.abc import Iterator, Sized
from itertools import islice
from typing import Any

from ..display import units
from . import places
from .findings import Finding, finding
from .growth import find_growth, suspects
from .holdings import Holding
from .probing import Epoch, Reporter, Script, like, run_epoch, start_method
from .profiling import Profile
from .restoring import Keeper
from .source import Source
from .values import fingerprint

DRAWS = 24  # for each worker: enough that even a lone coin flip will not match by chance
SLOW_START = 0.3  # seconds; forking takes a small part of this


def draws_at_random(source: Source, profile: Profile, budget: float) -> int:
    """How many draws of one item would show its randomness: 0 if it has none."""
    if source.is_stream:
        return 0
    count = max(2, min(10, int(budget / profile.seconds)))
    prints = {fingerprint(item) for item in islice(source.items(1), count)}
    if len(prints) == 1:
        return 0
    return max(3, min(DRAWS, int(budget / profile.seconds))) if len(prints) == count else DRAWS


def _repeats(
    source: Source, epochs: list[Epoch], draws: int, used: list[Holding]
) -> Finding | None:
    first, again = epochs[0].prints(0)[:draws], epochs[-1].prints(0)[:draws]
    repeats = {
        "worker": first == epochs[0].prints(1)[:draws],
        "epoch": len(epochs) > 1 and first == again,
    }
    # With few outcomes, a short run of draws could match by chance.
    if not any(repeats.values()) or len(set(first)) < min(len(first), 2 + 9 * (draws < DRAWS)):
        return None
    where = " and ".join(name for name, repeated in repeats.items() if repeated)
    measured = f"With workers, the same random draws come up in every {where}."
    action = f"seed {used[0].label() if used else 'the generators'}"
    for method in ("set_random_seed", "set_random_state"):  # albumentations, MONAI
        if used and hasattr(used[0].holder, method):
            action = f"call the transform's {method}"
    remedy = f"In the loader's worker_init_fn, {action} with get_worker_info().seed % 2**32."
    if source.batches is not source.loader or source.is_image_loader:  # these may take none
        remedy = "Draw from torch's global generator, which is seeded afresh for each worker."
    place = used[0].origin() or used[0].label() if used else type(source.dataset).__name__
    return finding("repeated augmentations", "08", place, measured, remedy)


def _duplicates(source: Source, epoch: Epoch, alone: int, profile: Profile) -> Finding | None:
    one, other = epoch.prints(0), epoch.prints(1)
    count = min(len(one), len(other))
    one, other = one[:count], other[:count]
    unique = count > 1 and len(set(one)) >= 0.95 * count
    # Augmentation makes copies differ, but leaves a name or a number that gives them away.
    parts = zip(zip(*one, strict=False), zip(*other, strict=False), strict=False)
    matching = [a[0] for a, b in parts if a == b and len(set(a)) == count >= 16]
    # Workers that share out the data may each count from 0, so a number is then no proof.
    may_share = alone or source.loader.worker_init_fn or "get_worker_info" in profile.names
    same_part = any(not may_share or str(part).endswith(("'", "')")) for part in matching)
    total = sum(report.count for report in epoch.reports)
    if epoch.finished and alone and total == alone * source.workers:
        measured = (
            f"An epoch has {total:,} items with {source.workers} workers, and {alone:,} without."
        )
    elif same_part or (unique and len(set(one) & set(other)) > count / 2):
        measured = f"Two workers yielded the same items, of the {count:,} that were compared."
    else:
        return None
    place = places.first_line([type(source.dataset).__iter__], ["GET_ITER", "GET_YIELD_FROM_ITER"])
    remedy = "In __iter__, give each worker its own part, by get_worker_info().id and .num_workers"
    remedy += "".join(f", or seed {h.label()} for each" for h in profile.generators[:1]) + "."
    place = place or f"{type(source.dataset).__name__}.__iter__, with num_workers={source.workers}"
    return finding("every worker repeats the dataset", "08", place, measured, remedy)


def _restarts(source: Source, start: float, rest: float) -> Finding | None:
    if start < max(SLOW_START, rest / 4):
        return None
    place = f"DataLoader(num_workers={source.workers}, persistent_workers=False)"
    measured = (
        f"Starting the workers ({start_method(source.loader)}) takes {units.duration(start)}, and "
        f"is paid again in every epoch. The rest of an epoch takes about {units.duration(rest)}."
    )
    remedy = "Set persistent_workers=True" + (", or use no workers." if rest < start else ".")
    return finding("workers restarted every epoch", "11", place, measured, remedy)


def _length_alone(source: Source, budget: float) -> int:
    """The items in a stream's epoch without workers, or 0 if it does not end in time."""
    deadline, count = time.perf_counter() + budget, 0
    for _ in source.dataset:
        count += 1
        if time.perf_counter() > deadline:
            return 0
    return count


def find_in_workers(
    source: Source, profile: Profile, keeper: Keeper, step_seconds: float, budget: float
) -> Iterator[Finding | None]:
    used, (heavy, growing) = profile.generators, suspects(source, profile, keeper)
    workers = source.workers or 2 * (source.bare and any(held.is_readers() for held in used))
    restarts = source.workers and not source.loader.persistent_workers
    restarts = restarts and not keeper.holds_iterator  # by which some loaders keep their workers
    draws, weigh = profile.draws, bool(source.workers and (heavy or growing))
    shares_stream = source.is_stream and source.workers > 1
    if not workers or not (restarts or draws or weigh or shares_stream):
        return
    script, batched = Script(), source.loader.batch_sampler is not None
    order: dict[str, Any] = {"batch_sampler" if batched else "sampler": script}
    order["batch_size"] = 1 if batched else None
    if source.is_stream:
        order = {"batch_size": max(1, min(32, int(0.01 / profile.seconds)))}
    probe = like(source, workers, Reporter(weigh), **order)
    singly = source.by_sample and batched
    first = [[key] if singly else key for key in source.keys[:1]] * max(draws, 1) * workers
    script.keys = first + source.rounds(budget / 24 / profile.seconds) * weigh if first else []
    keeper.reset()
    long = weigh or source.is_stream
    epochs = [run_epoch(probe, budget / 3 * long, len(first) + 1 + 4 * workers * long)]
    waited = epochs[0].first_wait - profile.seconds * (probe.batch_size or 1)
    # A busy machine can make one start slow, so one that is near the limit is tried again.
    if draws or (restarts and SLOW_START < waited < 4 * SLOW_START):
        script.keys = first
        epochs.append(run_epoch(probe, 0, len(first) + 1))
        waited += min(epochs[1].first_wait - epochs[0].first_wait, 0)
    del probe
    if draws:
        yield _repeats(source, epochs, draws, used)
    if shares_stream:
        counted = epochs[0].finished and not (profile.in_worker or keeper.holds_iterator)
        yield _duplicates(source, epochs[0], counted and _length_alone(source, budget / 3), profile)
    sized = isinstance(source.dataset, Sized)
    items = len(source.dataset) / source.samples_per_item if sized else 0
    if source.is_stream and epochs[0].finished:
        items = sum(report.count for report in epochs[0].reports)
    if weigh:
        yield find_growth(source, epochs[0].reports[len(first) :], heavy, growing, items)
    if restarts and items:
        each = max(profile.seconds / workers, step_seconds / source.batch_size)
        yield _restarts(source, waited, items * each)
