"""Faults of a loader's workers that the measurements make certain."""

import io
import os
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

from ..display.units import duration
from .attributes import attributes
from .samples import megabytes
from .watch import Watch, Workers


class Finding(NamedTuple):
    """A fault that was measured.

    Attributes:
        fault: Its name, such as "repeated augmentations".
        lesson: The number of the lesson that explains it, such as "08".
        evidence: Three lines: the place, the measurement and the remedy.

    Example:
        >>> for finding in diagnose(loader).findings:
        ...     print(finding.fault, finding.evidence)
    """

    fault: str
    lesson: str
    evidence: str


def _first_traces(seen: Workers) -> list[Any]:
    """Of the first batch that each worker loaded."""
    loading = (report.timings[0] for report in seen.reports)
    return [timing.trace for timing in loading if timing.cold and timing.trace]


def _repeated_draws(seen: Workers) -> Iterator[Finding]:
    draws = Counter(draw for trace in _first_traces(seen) for draw in trace.draws)
    for (place, _, _), workers in draws.most_common(1):
        if workers > 1:
            yield Finding(
                "repeated augmentations",
                "08",
                f"{place}\nThis generator gave the same random numbers in two workers, or in two "
                "epochs.\nDraw from the global generator of torch or NumPy, and leave its seeding "
                "to PyTorch. Or seed this one in worker_init_fn, with get_worker_info().seed % "
                "2**32 (set_random_seed in albumentations, set_random_state in MONAI).",
            )


def _same_items(one: list[tuple[int, ...]], other: list[tuple[int, ...]], random: bool) -> bool:
    count = min(len(one), len(other))
    one, other = one[:count], other[:count]
    if count > 1 and len(set(one)) > 0.95 * count and len(set(one) & set(other)) > count / 2:
        return True
    # Augmentation makes the copies differ, but leaves a label or a name. Workers that share out
    # the data can have a counter or a regular run of labels in common, so those prove nothing.
    columns = zip(zip(*one, strict=False), zip(*other, strict=False), strict=False)
    return random and any(
        ours == theirs and len({b - a for a, b in pairwise(ours)}) > 6 for ours, theirs in columns
    )


def _repeated_dataset(seen: Workers) -> Iterator[Finding]:
    items: dict[int, list[tuple[int, ...]]] = defaultdict(list)
    for report in seen.reports:
        items[report.worker] += report.fingerprints
    traces = _first_traces(seen)
    if seen.count > 1 and len(items) > 1:
        one, other, *_ = items.values()
        if _same_items(one, other, any(trace.draws for trace in traces)):
            yield Finding(
                "every worker repeats the dataset",
                "08",
                f"{next(iter(traces[0].runs), '__iter__')}\n"
                "Two workers yielded the same items.\nIn __iter__, give each worker its own part, "
                "by get_worker_info().id and .num_workers.",
            )


def _restarts(seen: Workers, batch_seconds: float) -> Iterator[Finding]:
    start, rest = min(seen.starts.values(), default=0), seen.epoch_length * batch_seconds
    if rest and not seen.persistent and start > max(0.3, rest / 4):
        yield Finding(
            "workers restarted every epoch",
            "11",
            f"DataLoader(num_workers={seen.count}, persistent_workers=False)\n"
            f"Starting the workers takes {duration(start)} in every epoch. The rest of an epoch "
            f"takes about {duration(rest)}.\nSet persistent_workers=True.",
        )


def _memory(seen: Workers) -> Iterator[Finding]:
    worker = seen.reports[0].worker
    readings = [each.memory for each in seen.reports if each.worker == worker and each.memory]
    first, last = readings[0], readings[-1]
    samples, grown = last.samples - first.samples, last.private - first.private
    # A page that is copied from the main process turns private, but was already resident.
    copied = grown - (last.resident - first.resident)
    for key, size in last.objects.items():
        name, place = key
        is_read = any(name in trace.names for trace in _first_traces(seen))
        if min(last.containers[key] - first.containers[key], 2 * grown) > 32e6:
            yield Finding(
                "memory grows in each worker",
                "12",
                f"{place}\nEach worker fills its own copy of this. A worker's private memory grew "
                f"by {megabytes(grown)} in {samples:,} samples.\nFill it before the workers start, "
                "in one array or a memory map, or limit its size.",
            )
        elif is_read and size > 8e6 and copied > 1e6:
            yield Finding(
                "workers copy the dataset",
                "12",
                f"{place}\nThis holds about {megabytes(size)} of Python objects, and a forked "
                f"worker copies them as it reads them. One worker copied {megabytes(copied)} in "
                f"{samples:,} samples.\nKeep it in NumPy arrays of numbers or bytes.",
            )


def _shared_files(seen: Workers) -> Iterator[Finding]:
    for path in seen.shared_files:
        files = (found for found in attributes(seen.hooks.dataset) if _is_file(found.value, path))
        yield Finding(
            "workers share an open file",
            "08",
            f"{next((found.place for found in files), path)}\n{path} was opened before the workers "
            "were forked, so they share one position in it. One worker's read moves another's, "
            "which gives errors or wrong samples.\nOpen it in each worker, on first use.",
        )


def _is_file(value: Any, path: str) -> bool:
    return type(value) is io.FileIO and os.path.realpath(str(value.name)) == path


def find_faults(watch: Watch, batch_seconds: float) -> list[Finding]:
    """Each fault at most once. `batch_seconds` is how long the loop takes for a batch."""
    found: list[Finding] = []
    for seen in watch.workers:
        found += _shared_files(seen)
        if seen.reports:
            # The workers of a stream may rightly draw alike, to agree on an order of shards.
            found += _repeated_dataset(seen) if seen.hooks.stream else _repeated_draws(seen)
            found += [*_restarts(seen, batch_seconds), *_memory(seen)]
    return list({finding.fault: finding for finding in found}.values())
