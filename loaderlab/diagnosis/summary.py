"""From the timings of many batches to the cost of one: by part, by line and by kind of work."""

from collections import Counter
from collections.abc import Callable
from statistics import fmean
from typing import Any, NamedTuple

from . import kinds
from .functions import library_of, short_name
from .lines import Line
from .timer import COLLATING, LOADING, OTHER, PASSING, SAMPLER, Timing
from .tracer import COMPOSE, Place, Trace
from .watch import Watch

QUICK = 3e-5  # seconds; in a shorter step, Python's own overhead is most of the cost


class Work(NamedTuple):
    """One kind of work, under one line."""

    line: Line | str
    kind: kinds.Kind
    transform: str = ""  # with its input
    function: str = ""


def _function(place: Place, deepest: str) -> str:
    """The function that does the work and, if it is in another library, the one that was called."""
    called = (*place.calls, deepest)[0]
    if place.transform or called == place.line or library_of(called) == library_of(deepest):
        return "" if deepest == place.line else short_name(deepest)
    return f"{short_name(deepest)}, under {short_name(called)}"


class Summary:
    """The average batch of one Watch. Its first batch is used only if there is no other."""

    def __init__(self, watch: Watch) -> None:
        timings = watch.timings if watch.batches > 1 else watch.first_batch
        everything, batches = watch.first_batch + watch.timings, max(watch.batches - 1, 1)
        self.samples = sum(timing.samples for timing in timings) / batches or watch.batch_size
        self.parts: dict[str, float] = {}
        self.work: Any = Counter()  # seconds, by Work
        self.runs: Any = Counter()  # by line
        self.counts: Any = Counter()  # by part, and a name in Trace.counts
        # Where there is no DataLoader to look inside, all of the time counts as loading.
        self.opaque = all(timing.part == OTHER for timing in everything)
        for part in SAMPLER, LOADING, COLLATING, PASSING, OTHER:
            if found := [timing for timing in timings if timing.part == part]:
                warm = [timing for timing in found if not timing.cold] or found
                seconds, traced = _mean(warm), [timing for timing in warm if timing.trace]
                if not traced or _mean(traced) < seconds / 2:
                    # They missed a rare cost, such as loading a shard, that a first batch pays.
                    traced = [each for each in everything if each.part == part and each.trace]
                repeats = len(found) / batches  # not 1 if a wrapper makes batches of its own
                name = LOADING if self.opaque else part
                self.parts[name] = seconds * repeats
                self._add_lines(name, [timing.trace for timing in traced], repeats)  # type: ignore
        self.seconds = sum(self.parts.values())

    def _add_lines(self, part: str, traces: list[Trace], repeats: float) -> None:
        places: Any = Counter()
        objects, inputs = set(), {}
        for trace in traces:
            places.update(trace.seconds)
            objects |= trace.objects
            inputs |= trace.inputs
            for line, runs in trace.runs.items():
                self.runs[line] += runs * repeats / len(traces)
                if part == COLLATING:
                    self.collate_line = line
            for name, count in trace.counts.items():
                self.counts[part, name] += count * repeats / len(traces)
        total, calls = self.parts[part], self.counts[part, "calls"]
        if part == PASSING:
            self.work[Work(getattr(self, "collate_line", "collate_fn"), kinds.PASSING)] = total
        scale = total / (places.total() or 1)
        for place, seconds in places.items():
            line, transform, functions = place
            on_line = (name for where, name in objects if where == line)
            kind, function = kinds.classify(functions or kinds.most_telling(on_line))
            if kind in (kinds.PYTHON, kinds.ARITHMETIC):
                if self.runs[line] > max(100 * calls, total / QUICK):
                    kind, function = kinds.PYTHON, ""
                elif part == LOADING and calls > max(31, total / QUICK):
                    kind, function = kinds.SMALL_ROWS, ""
            transform = f"{transform.removesuffix(COMPOSE)} {inputs.get(place[:2], '')}".strip()
            function = function and _function(place, function)
            self.work[Work(line or "the DataLoader", kind, transform, function)] += seconds * scale

    def shares(self, key: Callable[[Work], Any], line: Any = None) -> list[tuple[Any, float]]:
        """Group the work of one line, or of all, by `key`. The largest share comes first."""
        shares: Any = Counter()
        for work, seconds in self.work.most_common():
            if line in (None, work.line):
                shares[key(work)] += seconds / self.seconds
        return shares.most_common()


def _mean(timings: list[Timing]) -> float:
    return fmean(timing.seconds for timing in timings)
