"""The result of a diagnosis, and its text and chart."""

import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.util import find_spec
from typing import NamedTuple

from ..display.notes import note
from ..display.units import counted, duration, megabytes
from ..timing.statistics import Speedup
from .advice import Pace, what_to_try
from .findings import Finding
from .probe import events
from .probe.events import COLLATING
from .probe.functions import short_name
from .probe.lines import Line, Where
from .source import shown
from .summary import PASSING, Part, Summary


class Hotspot(NamedTuple):
    """One of the costliest lines.

    Attributes:
        function: The line's file, number and text. Or a library's function, if no line of
            yours is running.
        share: Its part of a batch's time, from 0 to 1, with the libraries that it calls.
        calls: How often it runs for each sample.
        kind: The kind of work that takes most of its time, such as "decoding JPEG".

    Example:
        >>> diagnose(loader).hotspots[0].kind
        'decoding JPEG'
    """

    function: str
    share: float
    calls: float
    kind: str


@dataclass(repr=False)
class Diagnosis:
    """What `diagnose` found. Print it, or end a notebook's cell with it to get a chart too.

    Attributes:
        input_bound: Whether `max_gain` is over 1.15. None without a step.
        max_gain: How much faster the job would run if loading were free. None without a step.
        seconds_per_sample: The time to choose, load and collate one sample, in one process.
        parts: The seconds that one batch spends in each part, such as "sampler" and "collating".
        hotspots: The costliest lines, as Hotspots.
        findings: The faults of the loader and its workers, as Findings.

    Example:
        >>> result = diagnose(loader)
        >>> result.parts["collating"] / sum(result.parts.values())
        0.08
    """

    input_bound: bool | None
    max_gain: Speedup | None
    seconds_per_sample: float
    parts: dict[str, float]
    hotspots: list[Hotspot]
    findings: list[Finding]
    _text: str
    _percentages: dict[str, int]

    def __repr__(self) -> str:
        return self._text

    def _ipython_display_(self) -> None:
        note(self)
        if self._percentages and find_spec("matplotlib"):
            from ..display.bars import bars

            bars(self._percentages, "share of a batch's time (%)", "Where the time goes")


wrapped = textwrap.TextWrapper(100, break_long_words=False, break_on_hyphens=False).fill
_indented = textwrap.TextWrapper(100, "  ", "  ", break_long_words=False).fill


def fault_lines(findings: list[Finding]) -> Iterator[str]:
    for fault, lesson, evidence in findings:
        yield f"\nFault: {fault} (lesson {lesson})"
        yield from map(_indented, evidence.split("\n"))


def _parts(summary: Summary) -> Iterator[str]:
    samples, seconds = summary.samples, summary.seconds
    yield f"\nA batch takes {duration(seconds)} of work." + (
        f" That is {duration(seconds / samples)} for each of its {samples:.0f} samples."
        if samples
        else ""
    )
    for part, time in summary.parts.items():
        yield f"{time / seconds:6.0%}  {duration(time):>8}  {part}"
    if summary.delayed > 0.1 * seconds:
        yield wrapped(
            f"For {summary.delayed / seconds:.0%} of that time the work had no core to run on. "
            "The shares of the lines leave that out."
        )


def _workers(summary: Summary) -> Iterator[str]:
    record = summary.record
    if summary.unseen:
        yield wrapped(
            "diagnose could not see inside the workers, because they were started before it was. "
            "Run the whole job with the command `loaderlab diagnose`."
        )
    elif starts := record.start_seconds():
        passes = sum(wait.kind == events.OPEN for wait in record.of(events.Wait))
        often = "in every epoch"
        if record.persistent or passes > 2 * len(starts):
            often = "once" if len(starts) == 1 else "whenever the loader is built"
        tensors = counted(round(summary.returned(COLLATING, "tensors")), "tensor")
        size = megabytes(summary.returned(COLLATING, "bytes returned"))
        yield (
            f"Loading and collating run in {counted(record.workers, 'worker')}. "
            f"Starting workers takes {duration(min(starts.values()))}, {often}.\n"
            f"Each batch passes {tensors} and {size} to the main process."
        )


def _bytes(summary: Summary, loading: Part) -> Iterator[str]:
    # The traced batches may be of another size than the average, as an epoch's last batch is.
    counts = loading.trace.counts
    traced = loading.samples or counts["results"] * (summary.samples or 1)
    if counts["results"]:
        read, returned = counts["bytes read"] / traced, counts["bytes returned"] / traced
        reads = f"reads {megabytes(read)} from files and " if read > 1000 else ""
        unit = "sample" if summary.samples else "batch"
        yield f"Loading a {unit} {reads}returns {megabytes(returned)}."


def _cache(summary: Summary, loading: Part) -> Iterator[str]:
    counts = loading.trace.counts
    length = max((start.dataset_length for start in summary.record.of(events.Start)), default=0)
    if counts["cut short"] and not counts["calls"]:
        yield "The loading runs too many lines to follow them all, so those below are of its start."
    # Reading from a cache is not free either, so it cannot help a sample that is quick already.
    elif length and counts["calls"] and loading.seconds > 1e-4 * summary.samples > 0:
        by_sample = loading.in_a_batch(counts["calls"]) > 1.5 or summary.samples == 1
        size = counts["bytes at a draw"] / counts["calls"] if by_sample else 0
        room = f", and would need about {megabytes(size * length)}" if size else ""
        yield wrapped(
            f"Of a sample's loading time, {summary.cacheable:.0%} comes before any random step, "
            f"such as augmentation. A cache (lesson 06) could save only that part{room}."
        )


def _costliest_lines(summary: Summary) -> list[tuple[Where, float]]:
    shares = summary.shares(lambda work: work.line)[:5]
    return [(line, share) for line, share in shares if share >= 0.03]


def _name(line: Where) -> str:
    return shown(line) if isinstance(line, Line) else short_name(line)


def _lines(summary: Summary) -> Iterator[str]:
    if not summary.has_enough_traces():
        yield "\nThere is too little data to say which lines take the time. Watch for longer."
        return
    calls = summary.loading.trace.counts["calls"] if summary.loading else 0
    seen = f", from {counted(calls, 'traced call')} of the dataset" if not summary.opaque else ""
    yield f"\nWhere the time goes{seen}:"
    for line, share in _costliest_lines(summary):
        yield f"{share:6.0%}  {_name(line)[:120]}"
        for work, part in summary.shares(lambda work: work, line)[:6]:
            if part >= 0.02:
                details = f"{work.given}, {summary.functions.get(work, '')}".strip(", ")
                yield f"{part:12.0%}  {work.kind.name}: {details}".removesuffix(": ")


def _hotspots(summary: Summary) -> Iterator[Hotspot]:
    for line, share in _costliest_lines(summary):
        kind = summary.shares(lambda work: work.kind.name, line)[0][0]
        yield Hotspot(_name(line), share, (summary.runs[line] or 1) / (summary.samples or 1), kind)


def make_diagnosis(
    summary: Summary,
    findings: list[Finding],
    pace: Pace,
    verdict: str,
    gain: Speedup | None,
    input_bound: bool | None,
) -> Diagnosis:
    """`verdict` opens the text, and says whether the job waits for its data."""
    lines = [wrapped(verdict), *fault_lines(findings)]
    if summary.record.batches and summary.seconds:
        lines += [*_parts(summary), *_workers(summary)]
        if summary.loading:
            lines += [*_bytes(summary, summary.loading), *_cache(summary, summary.loading)]
        lines += _lines(summary)
        if input_bound is not False and (advice := what_to_try(summary, pace)):
            lines += ["\nWhat to try:", *("-" + _indented(text)[1:] for text in advice)]
    kinds = summary.shares(lambda work: work.kind.name)[:5]
    return Diagnosis(
        input_bound,
        gain,
        (summary.seconds - summary.parts.get(PASSING, 0)) / (summary.samples or 1),
        summary.parts,
        list(_hotspots(summary)),
        findings,
        "\n".join(lines),
        {name: round(100 * share) for name, share in kinds},
    )
