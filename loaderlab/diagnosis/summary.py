"""From the timings of many batches to the cost of one: by part, by line and by kind of work."""

from collections import Counter
from collections.abc import Callable
from statistics import fmean
from typing import Any, NamedTuple

from .functions import library_of, short_name
from .kinds import ARITHMETIC, OVERHEAD, PYTHON, SMALL_ROWS, TRANSFER, Kind, classify, most_telling
from .lines import Line
from .timer import COLLATING, LOADING, OTHER, PASSING, SAMPLER
from .tracer import Place, Trace
from .watch import Watch

MOST_FOR_AN_EVENT = 4e-6  # seconds; a greater excess is noise
QUICK = 3e-5  # seconds; in a shorter step, Python's own overhead is most of the cost


class Work(NamedTuple):
    """One kind of work, under one line."""

    line: Line | str
    kind: Kind
    transform: str = ""  # with its input


def _function(place: Place, deepest: str) -> str:
    """The function that was called and, if it is in another library, the one that does the work."""
    names = {
        library_of(name): short_name(name)
        for name in (*place.calls[:1], deepest)
        if name != place.line and f":{place.transform}." not in name  # those are shown already
    }
    return " > ".join(names.values())


class Summary:
    """The average batch of one Watch. Its first batch is used only if there is no other."""

    def __init__(self, watch: Watch) -> None:
        timings = watch.timings if watch.batches > 1 else watch.first_batch
        batches = max(watch.batches - 1, 1)
        self.samples = sum(timing.samples for timing in timings) / batches or watch.batch_size
        self.parts: dict[str, float] = {}
        self.work: Any = Counter()  # seconds, by Work
        self.functions: dict[Work, str] = {}  # the costliest of each
        self.runs: Any = Counter()  # by line
        self.counts: Any = Counter()  # by part, and a name in Trace.counts
        self.cacheable = 0.0  # the share of loading that comes before any random draw
        self.collate_line: Line | str = f"DataLoader(num_workers={watch.worker_count})"
        self.opaque = watch.opaque
        for part in SAMPLER, LOADING, COLLATING, PASSING, OTHER:
            if found := [timing for timing in timings if timing.part == part]:
                warm = [timing for timing in found if not timing.cold] or found
                traced = [timing for timing in warm if timing.trace]
                seconds = fmean(timing.seconds for timing in warm)
                if sum(timing.seconds for timing in traced) < seconds / 2:  # they saw too little
                    traced = [
                        each
                        for each in watch.first_batch + found
                        if each.part == part and each.trace
                    ]
                repeats = len(found) / batches  # not 1 if a wrapper makes batches of its own
                # Where there is no DataLoader to look inside, all of the time counts as loading.
                name = LOADING if self.opaque else part
                self.parts[name] = seconds * repeats
                self._add_lines(name, traced, repeats, seconds)
        self.seconds = sum(self.parts.values())

    def _add_lines(self, part: str, timings: list[Any], repeats: float, plain: float) -> None:
        """Share out a part's time. `plain` is its mean seconds, mostly from untraced batches."""
        trace, followed = Trace(), 0.0
        for timing in timings:
            counts = timing.trace.counts
            counts["samples"] = timing.samples
            for name, values in vars(timing.trace).items():
                getattr(trace, name).update(values)
            followed += counts["calls"] / (timing.samples or 1) if counts["cut short"] else 1
        # Python spends time on calling the tracer, which would make its own loops look slower than
        # compiled code. The traced time beyond the plain time shows what each such event costs.
        places, total = trace.seconds, self.parts[part]
        excess = (places.total() - followed * plain) / trace.events.total() if followed else 0
        for place, events in trace.events.items():
            cost = events * min(max(excess, 0), MOST_FOR_AN_EVENT)
            places[place] = max(places[place] - cost, places[place] / 50)
        # Where there is no DataLoader, the start and the end of each epoch are timed too.
        batches = trace.counts["results"] if self.opaque else len(timings) / repeats
        for name, count in trace.counts.items():
            self.counts[part, name] = count / (batches or 1)
        each_batch = repeats / (followed or len(timings) or 1)
        for line, count in trace.runs.items():
            self.runs[line] += count * each_batch
            if part == COLLATING and isinstance(line, Line):
                self.collate_line = line
        if part == PASSING:
            self.work[Work(self.collate_line, TRANSFER)] = total
        calls, scale = trace.counts["calls"] * each_batch, total / (places.total() or 1)
        for place, seconds in places.most_common():
            line, transform, functions = place
            on_line = (name for where, name in trace.objects if where == line)
            kind, function = classify(functions or most_telling(on_line))
            if kind in (PYTHON, ARITHMETIC):
                if self.runs[line] > 100 * max(calls, 1) and seconds < QUICK * trace.runs[line]:
                    kind = PYTHON
                elif calls > max(31, total / QUICK):
                    kind = SMALL_ROWS
                elif not line:
                    kind = OVERHEAD
            given = trace.inputs.get(place[:2]) if transform or "decoding" in kind.name else ""
            work = Work(line or "DataLoader", kind, given or transform)
            self.work[work] += seconds * scale
            self.functions.setdefault(work, _function(place, function))
            if part == LOADING and place not in trace.after_a_draw:
                self.cacheable += seconds * scale / total

    def shares(self, key: Callable[[Work], Any], line: Any = None) -> list[tuple[Any, float]]:
        """Group the work of one line, or of all, by `key`. The largest share comes first."""
        shares: Any = Counter()
        for work, seconds in self.work.items():
            if line in (None, work.line):
                shares[key(work)] += seconds / self.seconds
        return shares.most_common()
