"""diagnose: is the job waiting for its input, and if so, why?"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from .. import units
from ..notes import note
from ..seeding import seeded_globals
from ..timing.statistics import Speedup
from .faults import Finding, find_waste
from .hotspots import Hotspot, profile
from .randomness import find_repeats
from .replay import replay_gain
from .source import Source

WORTH_HAVING = 1.15  # a smaller gain than this does not make a job input-bound


@dataclass(repr=False)
class Diagnosis:
    """`input_bound` and `max_gain` are None where no training step was given."""

    input_bound: bool | None
    max_gain: Speedup | None
    seconds_per_sample: float
    hotspots: list[Hotspot]
    findings: list[Finding]

    def __repr__(self) -> str:
        if self.max_gain is None:
            verdict = "No step was given, so it is not known whether the job waits for its input."
        else:
            verdict = (
                f"The job is {'' if self.input_bound else 'not '}input-bound. With loading free, "
                f"it would run {units.ratio_with_interval(self.max_gain)} as fast."
            )
        rows = [(f"{h.share:.0%}", f"{h.calls:,.4g}", h.function) for h in self.hotspots]
        lines = [
            verdict,
            f"\nOne sample takes {units.duration(self.seconds_per_sample)} to load:",
            units.table([("share", "calls", "function"), *rows], right=[0, 1]),
            "",
            *(f"Lesson {f.lesson}, {f.fault}: {f.evidence}" for f in self.findings),
        ]
        if not self.findings:
            lines.append("No known fault found.")
            if self.input_bound:
                lines.append("More workers (lesson 08) or a cache (lesson 09) can still help.")
        return "\n".join(lines)

    def _ipython_display_(self) -> None:
        note(self)


def diagnose(
    data: Any, step: Callable[[Any], Any] | None = None, *, budget: float = 6.0
) -> Diagnosis:
    """Examine a Dataset or DataLoader, and optionally a step that takes one batch.

    The step really runs, many times, so give it a model that you can spare. A bare Dataset is
    batched in 32s. `budget` is roughly the seconds to spend.
    """
    if step is not None and not callable(step):
        raise TypeError(f"step must be a function of one batch, not a {type(step).__name__}")
    with seeded_globals(0):  # and leave the caller's random numbers as they were
        source = Source(data)
        seconds, hotspots = profile(source, budget / 4)
        waste = find_waste(source)
        repeats = find_repeats(source)
        gain = None if step is None else replay_gain(source.batches, step, budget / 2)
    bound = None if gain is None else gain.mid > WORTH_HAVING and gain.low > 1
    # Waste that the job never waits for is no fault. Repeated augmentations always are.
    return Diagnosis(bound, gain, seconds, hotspots, ([] if bound is False else waste) + repeats)
