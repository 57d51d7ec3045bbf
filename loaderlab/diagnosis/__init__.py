"""diagnose: is the job waiting for its input, which line is to blame, and why?"""

import math
import numbers
import textwrap
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from ..display import units
from ..display.notes import note
from ..timing.statistics import Speedup
from . import report
from .examination import Examination, examine
from .findings import Finding, percent
from .profiling import Profile
from .replay import WORTH_HAVING
from .report import Hotspot
from .source import Source


@dataclass(repr=False)
class Diagnosis:
    """`input_bound` and `max_gain` are None where no training step was given."""

    input_bound: bool | None
    max_gain: Speedup | None
    seconds_per_sample: float
    hotspots: list[Hotspot]
    findings: list[Finding]
    _text: str = ""
    _bars: report.Bars = field(default_factory=report.Bars)

    def __repr__(self) -> str:
        return self._text

    def _ipython_display_(self) -> None:
        note(self)
        report.draw(self._bars)


def _verdict(gain: Speedup | None, bound: bool | None, stepped: bool) -> str:
    if gain is None:
        reason = "The batches ran out too soon" if stepped else "No step was given"
        return f"{reason}, so it is not known whether the job waits for its input."
    return (
        f"The job is {'' if bound else 'not '}input-bound. With loading free, "
        f"it would run {units.ratio_with_interval(gain)} as fast."
    )


def _without_finding(source: Source, profile: Profile, bound: bool | None) -> str:
    if bound is False:
        return "The job does not wait for these lines, so none is blamed."
    words = (
        "No pattern that diagnose knows was recognised, which does not mean that loading is fast."
    )
    for spot, share, _ in report.parts(profile)[:1]:
        words += f" The largest part of the time, {percent(share)}, goes to {spot.where}."
    # Workers cannot help with batches that cost less to load than to hand over.
    if bound and source.loader is not None and not source.workers and profile.seconds > 1e-3:
        words += " Workers could load while the step runs (lesson 08)."
    return words


def _text(source: Source, seen: Examination, findings: list[Finding], ending: str) -> str:
    took = units.duration(seen.profile.seconds)
    lines = [f"One {source.unit} takes {took} to load{' in one process' * bool(source.workers)}."]
    lines += report.time_table(seen.profile, source.unit)
    for found in findings:
        place, *sentences = found.evidence.split("\n")
        lines += ["", f"Lesson {found.lesson}, {found.fault}:", f"  {place}"]
        lines += [textwrap.indent(textwrap.fill(words, 96), "  ") for words in sentences]
    closing = [textwrap.fill(words, 98) for words in [*ending.split("\n"), *seen.remarks] if words]
    return "\n".join([*lines, "", *closing])


def diagnose(
    data: Any, step: Callable[[Any], Any] | None = None, *, budget: float = 6.0
) -> Diagnosis:
    """Examine a Dataset, a DataLoader or any iterable of batches, and optionally a step.

    The step takes one batch and really runs, many times, so give it a model that you can spare.
    A bare Dataset is batched in 32s. `budget` is roughly the seconds to spend.
    """
    if step is not None and not callable(step):
        raise TypeError(f"step must be a function of one batch, not a {type(step).__name__}")
    if not isinstance(budget, numbers.Real) or not 0 <= budget < math.inf:
        raise ValueError(f"budget must be a number of seconds, not {budget!r}")
    source = Source(data)
    seen = examine(source, step, budget)
    profile, gain = seen.profile, seen.replay.gain
    bound = None if gain is None else gain.mid > WORTH_HAVING and gain.low > 1
    # Waste that the job never waits for is no fault. What goes wrong in the workers always is.
    findings = ([] if bound is False else seen.waste) + seen.in_workers
    ending = "" if findings else _without_finding(source, profile, bound)
    ending += "\n" + _verdict(gain, bound, step is not None)
    return Diagnosis(
        bound,
        gain,
        profile.seconds / source.samples_per_item,
        report.hotspots(profile, source.samples_per_item),
        findings,
        _text(source, seen, findings, ending),
        report.bars(profile, source.unit),
    )
