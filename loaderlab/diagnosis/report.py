"""The result of a diagnosis, and its text and chart."""

import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.util import find_spec
from operator import attrgetter
from typing import NamedTuple

from ..display.notes import note
from ..display.units import counted, duration
from ..timing.statistics import Speedup
from .findings import Finding, find_faults
from .functions import short_name
from .lines import Line
from .samples import megabytes
from .summary import Summary
from .timer import COLLATING, LOADING, PASSING
from .watch import Watch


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
        findings: The faults of the workers, as Findings.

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


_wrapped = textwrap.TextWrapper(100).fill
_indented = textwrap.TextWrapper(100, "  ", "  ", break_long_words=False).fill


def _parts(summary: Summary, watch: Watch) -> Iterator[str]:
    samples, seconds, counts = summary.samples, summary.seconds, summary.counts
    each = (
        f" That is {duration(seconds / samples)} for each of its {samples:.0f} samples."
        if samples
        else ""
    )
    yield f"A batch takes {duration(seconds)} of work.{each}"
    for part, time in summary.parts.items():
        yield f"{time / seconds:6.0%}  {duration(time):>8}  {part}"
    for seen in watch.workers[-1:]:
        yield (
            f"Loading and collating run in {counted(seen.count, 'worker')}. "
            f"Starting workers takes {duration(watch.start_seconds)}, "
            f"{'once' if seen.persistent else 'in every epoch'}.\n"
            f"Each batch passes {counted(round(counts[COLLATING, 'tensors']), 'tensor')} and "
            f"{megabytes(counts[COLLATING, 'bytes returned'])} to the main process."
        )
    # The traced batches may be of another size than the average, as an epoch's last batch is.
    traced = counts[LOADING, "samples"] or samples or 1
    read, returned = (counts[LOADING, name] / traced for name in ("bytes read", "bytes returned"))
    reads = f"reads {megabytes(read)} from files and " if read > 1000 else ""
    yield f"Loading a {'sample' if samples else 'batch'} {reads}returns {megabytes(returned)}."


def _cache(summary: Summary, dataset_length: int) -> Iterator[str]:
    counts, calls = summary.counts, summary.counts[LOADING, "calls"]
    if counts[LOADING, "cut short"] and not calls:
        yield "The loading runs too many lines to follow them all, so those below are of its start."
    # Reading from a cache is not free either, so it cannot help a sample that is quick already.
    elif dataset_length and summary.samples and summary.parts[LOADING] > 1e-4 * summary.samples:
        by_sample = calls > 1.5 or summary.samples == 1
        size = counts[LOADING, "bytes at a draw"] / max(calls, 1) if by_sample else 0
        room = f", and would take about {megabytes(size * dataset_length)}" if size else ""
        yield _wrapped(
            f"Of a sample's loading time, {summary.cacheable:.0%} comes before any random step, "
            f"such as augmentation. A cache (lesson 06) could save only that part{room}."
        )


def _under_a_line(summary: Summary, line: Line | str) -> Iterator[str]:
    for work, share in summary.shares(lambda work: work, line)[:6]:
        if share >= 0.02:
            details = f"{work.transform}, {summary.functions.get(work, '')}".strip(", ")
            yield f"{share:12.0%}  {work.kind.name}: {details}".removesuffix(": ")


def _advice(summary: Summary, watch: Watch) -> Iterator[str]:
    for kind, share in summary.shares(attrgetter("kind"))[:3]:
        if share >= 0.12:
            yield f"For {kind.name} ({share:.0%}, lesson {kind.lesson}): {kind.advice}"
    # Workers cannot help with batches that cost less to load than to pass on.
    if not (watch.workers or watch.opaque) and summary.parts[LOADING] > 0.005:
        yield "Workers (num_workers, lesson 08) could load several batches while the step runs."


def make_diagnosis(
    watch: Watch,
    summary: Summary,
    step_seconds: float,
    verdict: str,
    gain: Speedup | None,
    input_bound: bool | None,
) -> Diagnosis:
    """`verdict` opens the text, and says whether the job waits for its data."""
    total, samples = summary.seconds, summary.samples or 1
    findings = find_faults(watch, max(total / (watch.worker_count or 1), step_seconds))
    hotspots, lines = [], [_wrapped(verdict)]
    for fault, lesson, evidence in findings:
        lines += ["", f"Fault: {fault} (lesson {lesson})", *map(_indented, evidence.split("\n"))]
    if watch.batches:
        lines += ["", *_parts(summary, watch), *_cache(summary, watch.dataset_length)]
        lines += ["", "Where the time goes:"]
        for line, share in summary.shares(attrgetter("line"))[:5]:
            if share >= 0.03:
                name = str(line) if isinstance(line, Line) else short_name(line)
                kind = summary.shares(attrgetter("kind.name"), line)[0][0]
                hotspots.append(Hotspot(name, share, (summary.runs[line] or 1) / samples, kind))
                lines += [f"{share:6.0%}  {name[:120]}", *_under_a_line(summary, line)]
        advice = ["-" + _indented(text)[1:] for text in _advice(summary, watch)]
        if advice and input_bound is not False:
            lines += ["", "What to try:", *advice]
    bars = {name: round(100 * share) for name, share in summary.shares(attrgetter("kind.name"))[:5]}
    seconds = (total - summary.parts.get(PASSING, 0)) / samples
    return Diagnosis(
        input_bound, gain, seconds, summary.parts, hotspots, findings, "\n".join(lines), bars
    )
