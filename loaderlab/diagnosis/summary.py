"""From the timings of many batches to the cost of one: by part, by line and by kind of work."""

from collections import Counter
from collections.abc import Callable
from statistics import fmean
from typing import Any, NamedTuple

from . import kinds
from .functions import library_of, short_name
from .lines import Line
from .timer import COLLATING, LOADING, OTHER, PASSING, SAMPLER, Timing
from .tracer import COMPOSE, Place
from .watch import Watch

MOST_FOR_AN_EVENT = 2e-6  # seconds; a greater excess is noise
QUICK = 3e-5  # seconds; in a shorter step, Python's own overhead is most of the cost


class Work(NamedTuple):
    """One kind of work, under one line."""

    line: Line | str
    kind: kinds.Kind
    transform: str = ""  # with its input


def _function(place: Place, deepest: str) -> str:
    """The function that does the work and, if it is in another library, the one that was called."""
    called = (*place.calls, deepest)[0]
    if deepest == place.line or f":{place.transform}." in deepest:  # it is shown already
        return ""
    if place.transform or called == place.line or library_of(called) == library_of(deepest):
        return short_name(deepest)
    return f"{short_name(deepest)}, under {short_name(called)}"


class Summary:
    """The average batch of one Watch. Its first batch is used only if there is no other."""

    def __init__(self, watch: Watch) -> None:
        timings = watch.timings if watch.batches > 1 else watch.first_batch
        everything, batches = watch.first_batch + watch.timings, max(watch.batches - 1, 1)
        self.samples = sum(timing.samples for timing in timings) / batches or watch.batch_size
        self.parts: dict[str, float] = {}
        self.work: Any = Counter()  # seconds, by Work
        self.functions: dict[Work, str] = {}  # the costliest of each
        self.runs: Any = Counter()  # by line
        self.counts: Any = Counter()  # by part, and a name in Trace.counts
        self.collate_line: Line | str = f"DataLoader(num_workers={watch.worker_count})"
        # Where there is no DataLoader to look inside, all of the time counts as loading.
        self.opaque = all(timing.part == OTHER for timing in everything)
        for part in SAMPLER, LOADING, COLLATING, PASSING, OTHER:
            if found := [timing for timing in timings if timing.part == part]:
                warm = [timing for timing in found if not timing.cold] or found
                traced = [timing for timing in warm if timing.trace]
                seconds = _mean([timing for timing in warm if not timing.trace] or warm)
                if not traced or _mean(traced) < seconds / 2:
                    # They missed a rare cost, such as loading a shard, that a first batch pays.
                    traced = [each for each in everything if each.part == part and each.trace]
                repeats = len(found) / batches  # not 1 if a wrapper makes batches of its own
                name = LOADING if self.opaque else part
                self.parts[name] = seconds * repeats
                self._add_lines(name, traced, repeats, seconds)
        self.seconds = sum(self.parts.values())

    def _add_lines(self, part: str, timings: list[Any], repeats: float, plain: float) -> None:
        """Share out a part's time. `plain` is the seconds that it takes when it is not traced."""
        places, events, runs, counts = (
            Counter[Any](),
            Counter[Any](),
            Counter[Any](),
            Counter[Any](),
        )
        objects, inputs, expected = set(), {}, 0.0
        for timing in timings:
            trace = timing.trace
            places.update(trace.seconds)
            events.update(trace.events)
            runs.update(trace.runs)
            counts.update(trace.counts)
            objects |= trace.objects
            inputs |= trace.inputs
            expected += trace.counts["calls"] / (timing.samples or 1) if trace.cut_short else 1
        # Python spends time on calling the tracer, which would make its own loops look slower than
        # compiled code. The traced time beyond the plain time shows what each such event costs.
        excess = (places.total() - expected * plain) / (events.total() or 1)
        event_cost = min(max(excess, 0), MOST_FOR_AN_EVENT) if expected else 0
        for place, count in events.items():
            places[place] = max(places[place] - event_cost * count, places[place] / 50)
        counts["seconds before a draw"] -= event_cost * counts["events before a draw"]
        if part == LOADING:
            self.cacheable = min(max(counts["seconds before a draw"] / (places.total() or 1), 0), 1)
        # Where there is no DataLoader, the start and the end of each epoch are timed too.
        weight = 1 / (counts["results"] or 1) if self.opaque else repeats / (len(timings) or 1)
        for name, count in counts.items():
            self.counts[part, name] = count * weight
        for line, count in runs.items():
            self.runs[line] += count * weight * len(timings) / (expected or len(timings))
            if part == COLLATING and isinstance(line, Line):
                self.collate_line = line
        total, calls = self.parts[part], self.counts[part, "calls"]
        if part == PASSING:
            self.work[Work(self.collate_line, kinds.PASSING)] = total
        scale = total / (places.total() or 1)
        for place, seconds in places.most_common():
            line, transform, functions = place
            on_line = (name for where, name in objects if where == line)
            kind, function = kinds.classify(functions or kinds.most_telling(on_line))
            if kind in (kinds.PYTHON, kinds.ARITHMETIC):
                if self.runs[line] > 100 * max(calls, 1) and seconds < QUICK * runs[line]:
                    kind, function = kinds.PYTHON, ""
                elif part == LOADING and calls > max(31, total / QUICK):
                    kind, function = kinds.SMALL_ROWS, ""
                elif not line:
                    kind = kinds.OVERHEAD
            transform = transform.removesuffix(COMPOSE)
            if place[:2] in inputs and (
                transform or kind.name.startswith(("decoding", "resizing"))
            ):
                transform = f"{transform} on {inputs[place[:2]]}".removeprefix(" on ")
            work = Work(line or "DataLoader", kind, transform)
            self.work[work] += seconds * scale
            self.functions.setdefault(work, function and _function(place, function))

    def shares(self, key: Callable[[Work], Any], line: Any = None) -> list[tuple[Any, float]]:
        """Group the work of one line, or of all, by `key`. The largest share comes first."""
        shares: Any = Counter()
        for work, seconds in self.work.items():
            if line in (None, work.line):
                shares[key(work)] += seconds / self.seconds
        return shares.most_common()


def _mean(timings: list[Timing]) -> float:
    return fmean(timing.seconds for timing in timings)
