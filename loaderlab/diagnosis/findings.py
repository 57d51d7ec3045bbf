"""Faults of one loader and its workers that the measurements make certain."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from ..display.units import duration, megabytes
from .probe import events
from .probe.traces import where
from .recording import LoaderRecord
from .source import shown

RESTARTS = "workers restarted every epoch"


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


def _repeated_draws(record: LoaderRecord) -> Iterator[Finding]:
    draws = Counter(draw for trace in record.first_traces() for draw in trace.draws)
    for (place, _, _), workers in draws.most_common(1):
        if workers > 1:
            yield Finding(
                "repeated augmentations",
                "08",
                f"{shown(place)}\nThis generator gave the same random numbers in two workers, or "
                "in two epochs.\nDraw from the global generator of torch or NumPy, and leave its "
                "seeding to PyTorch. Or seed this one in worker_init_fn, from "
                "get_worker_info().seed, as lesson 08 does.",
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


def _repeated_dataset(record: LoaderRecord) -> Iterator[Finding]:
    items: dict[int, list[tuple[int, ...]]] = defaultdict(list)
    for batch in record.of(events.Items):
        if batch.start == record.starts[0].began:
            items[batch.pid] += map(tuple, batch.fingerprints)
    traces = record.first_traces()
    if len(items) > 1:
        one, other, *_ = items.values()
        if _same_items(one, other, any(trace.draws for trace in traces)):
            line = next((line for trace in traces for line in trace.runs), "__iter__")
            yield Finding(
                "every worker repeats the dataset",
                "08",
                f"{shown(line)}\nTwo workers yielded the same items.\nIn __iter__, give each "
                "worker its own part, by get_worker_info().id and .num_workers.",
            )


def expected_restarts(record: LoaderRecord, batch_seconds: float) -> Iterator[Finding]:
    """For a loader that is to be used for many epochs, each batch taking `batch_seconds`."""
    start = min(record.start_seconds().values(), default=0)  # a busy machine can slow any one
    rest = record.epoch_length() * batch_seconds
    if rest and not record.persistent and start > max(0.3, rest / 4):
        yield Finding(
            RESTARTS,
            "11",
            f"DataLoader(num_workers={record.workers}, persistent_workers=False)\n"
            f"Starting the workers takes {duration(start)} in every epoch. The rest of an epoch "
            f"takes about {duration(rest)}.\nSet persistent_workers=True.",
        )


def _memory(record: LoaderRecord) -> Iterator[Finding]:
    worker = Counter(usage.pid for usage in record.of(events.Usage)).most_common(1)[0][0]
    first, *_, last = [usage for usage in record.of(events.Usage) if usage.pid == worker] * 2
    samples, grown = last.samples - first.samples, last.private - first.private
    # A page that is copied from the main process turns private, but was already resident.
    copied = grown - (last.resident - first.resident)
    # A container's members have its name too. The largest comes last, and so stays.
    by_size = sorted(first.containers, key=lambda container: container[2])
    before = {(name, where(place)): size for name, place, size, _ in by_size}
    names_read = record.names_read()
    for name, place, size, objects in last.containers:
        added = size - before.get((name, where(place)), 0)
        if added > 32e6 and (2 * grown > 32e6 or not last.resident):
            yield Finding(
                "memory grows in each worker",
                "12",
                f"{shown(where(place))}\nEach worker fills its own copy of `{name}`. It grew by "
                f"about {megabytes(added)} in {samples:,} samples.\nFill it before the workers "
                "start, in one array or a memory map, or limit its size.",
            )
        elif name in names_read and objects > 8e6 and copied > 1e6:
            yield Finding(
                "workers copy the dataset",
                "12",
                f"{shown(where(place))}\nThis holds about {megabytes(objects)} of Python objects, "
                "and a forked worker copies them as it reads them. One worker copied "
                f"{megabytes(copied)} in {samples:,} samples.\nKeep it in NumPy arrays of numbers "
                "or bytes.",
            )


def _shared_files(record: LoaderRecord) -> Iterator[Finding]:
    for file in record.sightings(events.SHARED_FILE):
        yield Finding(
            "workers share an open file",
            "08",
            f"{shown(file.place)}\n{file.name} was opened before the workers were forked, so they "
            "share one position in it. One worker's read moves another's, which gives errors or "
            "wrong samples.\nOpen it in each worker, on first use.",
        )


def _changed_data(record: LoaderRecord) -> Iterator[Finding]:
    for store in record.sightings(events.CHANGED_BY_LOADING):
        yield Finding(
            "loading changes the stored data",
            "01",
            f"{shown(store.place)}\nLoading a sample changed the values that `{store.name}` "
            "holds for it. The next epoch starts from the changed values.\nCopy the entry, with "
            ".copy(), .clone() or copy.deepcopy, before any step that works in place.",
        )


def find_faults(record: LoaderRecord) -> list[Finding]:
    found = [*_shared_files(record), *_changed_data(record)]
    if record.of(events.Usage):
        # The workers of a stream may rightly draw alike, to agree on an order of shards.
        found += _repeated_dataset(record) if record.stream else _repeated_draws(record)
        found += _memory(record)
    return found


def each_once(findings: list[Finding]) -> list[Finding]:
    """The first finding of each fault."""
    first: dict[str, Finding] = {}
    for finding in findings:
        first.setdefault(finding.fault, finding)
    return list(first.values())
