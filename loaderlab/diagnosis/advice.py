"""What to try, in the order of what it could gain. What the measurement rules out is left out."""

from collections.abc import Iterator
from typing import NamedTuple

from ..display.units import ratio
from . import kinds
from .probe.events import COLLATING, LOADING, OTHER, RECEIVING, SAMPLER
from .summary import Summary, Work

WORTH_HAVING = 1.15  # a smaller gain than this does not make a job input-bound


class Pace(NamedTuple):
    """The seconds of a step, or 0 if there is none, and the cores that other programs leave."""

    step: float
    cores: float


class Advice(NamedTuple):
    gain: float
    text: str


def _batch_seconds(summary: Summary, pace: Pace, workers: int, scale: float = 1) -> float:
    """What the loop would take for a batch, if all of the loader's work took `scale` as long."""
    parts = summary.measured
    working = scale * (summary.seconds - summary.delayed)
    if not workers:
        return pace.step + working
    in_loop = scale * sum(parts[n].working for n in (SAMPLER, RECEIVING, OTHER) if n in parts)
    processor = scale * sum(part.processor for part in parts.values())
    cores = max(round(pace.cores), 1)
    # The slowest of the loop itself, the workers, and the cores, of which the step takes one.
    return max(pace.step + in_loop, (working - in_loop) / workers, (processor + pace.step) / cores)


def _workers(summary: Summary, pace: Pace) -> Iterator[Advice]:
    current = summary.record.workers
    # Workers cannot help with batches that cost less to load than to pass on.
    if summary.opaque or summary.parts[LOADING] + summary.parts.get(COLLATING, 0) < 0.005:
        return
    counts = range(current + 1, max(round(pace.cores), 8) + 1)  # more than cores, for real waits
    seconds = {count: _batch_seconds(summary, pace, count) for count in counts}
    enough = [count for count in counts if seconds[count] < 1.05 * min(seconds.values())]
    for count in enough[:1]:
        gain = _batch_seconds(summary, pace, current) / seconds[count]
        stream = " Give each its own part of the stream." if summary.record.stream else ""
        if gain > WORTH_HAVING:
            yield Advice(
                gain,
                f"Try num_workers={count} (up to {ratio(gain)}, lesson 08). Cores are free, and "
                f"workers load while the step runs.{stream}",
            )


def _holds(condition: str, work: Work, summary: Summary) -> bool:
    """True unless the measurement rules it out."""
    if condition == kinds.MANY_TENSORS:
        return summary.returned(COLLATING, "tensors") > 8
    if condition == kinds.ON_PILLOW:
        return not work.pixels or work.given.endswith("image")
    needed = summary.returned(LOADING, "pixels")
    factor = 4 if condition == kinds.TWICE_AS_WIDE else 1.5
    return not (work.pixels and needed) or work.pixels >= factor * needed


def _work(summary: Summary, pace: Pace) -> Iterator[Advice]:
    workers = summary.record.workers
    for kind, share in summary.shares(lambda work: work.kind)[:3]:
        costliest = next(work for work, _ in summary.shares(lambda w: w) if work.kind == kind)
        tips = [text for condition, text in kind.tips if _holds(condition, costliest, summary)]
        halved = _batch_seconds(summary, pace, workers, scale=1 - share / 2)
        if share >= 0.12:
            yield Advice(
                _batch_seconds(summary, pace, workers) / halved,
                f"For {kind.name} ({share:.0%}, lesson {kind.lesson}): "
                + " ".join([*tips, kind.advice]),
            )


def what_to_try(summary: Summary, pace: Pace) -> list[str]:
    """A change to a kind of work is credited with halving that work."""
    advice = [*_workers(summary, pace)]
    if summary.has_enough_traces():
        advice += _work(summary, pace)
    return [text for _, text in sorted(advice, key=lambda each: -round(each.gain, 1))]
