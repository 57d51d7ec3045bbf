"""From the timings of many batches to the cost of one: by part, by line and by kind of work."""

from collections import Counter, defaultdict
from collections.abc import Callable
from statistics import fmean
from typing import NamedTuple, TypeVar

from . import kinds
from .kinds import Kind
from .probe import events
from .probe.events import COLLATING, LOADING, OTHER, RECEIVING, SAMPLER, SENDING, Timing
from .probe.functions import library_of, short_name
from .probe.lines import Line, Where
from .probe.traces import Place, Trace
from .recording import LoaderRecord

PASSING, UNSEEN = "passing to the main process", "waiting for workers that were not seen"
MOST_FOR_AN_EVENT = 4e-6  # seconds; a greater excess is noise
QUICK = 3e-5  # seconds; in a shorter step, Python's own overhead is most of the cost
Key = TypeVar("Key")


class Work(NamedTuple):
    """One kind of work, under one line."""

    line: Where
    kind: Kind
    given: str = ""  # the transform, and its input
    pixels: int = 0  # of that input


class Part:
    """One part of the average batch. The first batch is used only if there is no other.

    Attributes:
        seconds: What it takes, for each batch that the loop gets.
        working: The same, without the time in which its thread had no core.
        trace: All of its traces, added up.
        traced: How many of the loop's batches had some of it traced.
        followed: How many batches' worth of it the tracer followed.
    """

    def __init__(self, timings: list[Timing], repeats: float) -> None:
        warm = [timing for timing in timings if not timing.cold] or timings
        total = sum(timing.seconds * timing.weight for timing in warm)
        self.seconds = repeats * total / sum(timing.weight for timing in warm)
        plain = [timing for timing in warm if not timing.trace] or warm
        plain_seconds = sum(timing.seconds for timing in plain) or 1
        delayed = sum(timing.delayed for timing in plain) / plain_seconds
        self.working = self.seconds * min(max(1 - delayed, 0.01), 1)
        self.processor = self.seconds * min(sum(t.processor for t in plain) / plain_seconds, 1)
        traced = [timing for timing in warm if timing.trace]
        if repeats * sum(timing.seconds for timing in traced) < self.seconds / 2:  # too little
            traced = [timing for timing in timings if timing.trace]
        self.trace = Trace()
        for timing in traced:
            self.trace.add(timing.trace or {})
        self.samples = sum(timing.samples for timing in traced)
        self.traced = len(traced) / repeats
        self.followed = sum(map(_followed, traced)) / repeats

    def line_seconds(self) -> dict[Place, float]:
        """`working`, shared out among the places that were traced."""
        # Python spends time on calling the tracer, which would make its own loops look slower than
        # compiled code. The traced time beyond the plain time shows what each such event costs.
        places, calls = self.trace.seconds, self.trace.events
        excess = sum(places.values()) - self.followed * self.working if self.followed else 0
        cost = min(max(excess / (calls.total() or 1), 0), MOST_FOR_AN_EVENT)
        net = {place: max(time - calls[place] * cost, time / 50) for place, time in places.items()}
        scale = self.working / (sum(net.values()) or 1)
        return {place: net[place] * scale for place in sorted(net, key=lambda p: -net[p])}

    def in_a_batch(self, traced_count: float) -> float:
        """How often a thing happens in one batch, if the tracer saw it so often."""
        return traced_count / (self.followed or self.traced or 1)


def _followed(timing: Timing) -> float:
    """The share of a traced part that came before the tracer gave up."""
    trace = timing.trace or {}
    calls, seen = trace["counts"].get("calls", 0), sum(place[1] for place in trace["places"])
    in_one_call = calls == 1 and seen > 0.9 * (timing.seconds - timing.delayed)  # __getitems__
    if in_one_call or not trace["counts"].get("cut short"):
        return 1
    return min(calls / (timing.samples or 1), 1)


def _parts(record: LoaderRecord) -> dict[str, Part]:
    batches = record.batches[1:] or record.batches
    # Not 1 if a wrapper joins or splits PyTorch's batches.
    inner = sum(wait.inner_batches for wait in batches) / (len(batches) or 1) or 1
    parts = {}
    for name in SAMPLER, LOADING, COLLATING, SENDING, RECEIVING, OTHER:
        if timings := [timing for timing in record.of(Timing) if timing.part == name]:
            counted = [timing for timing in timings if not timing.cold] or timings
            in_workers = record.workers and name in (LOADING, COLLATING, SENDING)
            count = sum(timing.weight for timing in counted)
            repeats = inner if in_workers else count / (len(batches) or 1)
            parts[name] = Part(timings, repeats)
    return parts


def _function(place: Place, deepest: str) -> str:
    """The function that was called and, if it is in another library, the one that does the work."""
    names = {
        library_of(name): short_name(name)
        for name in (*place.calls[:1], deepest)
        if name != place.line and f":{place.transform}." not in name  # those are shown already
    }
    return " > ".join(names.values())


def samples_in_a_batch(record: LoaderRecord) -> float:
    """On average. 0 if that is not known."""
    counts = [timing.samples for timing in record.of(Timing) if timing.part == LOADING]
    inner = sum(wait.inner_batches for wait in record.batches) / (len(record.batches) or 1)
    return fmean(counts or [0]) * (inner or 1) or record.description.batch_size


class Summary:
    """The average batch of one loader.

    Attributes:
        parts: The seconds of each part, by the name that the report gives it.
        loading: The part in which samples are loaded.
        work: The seconds of each Work, without the time in which its thread had no core.
        runs: How often each line runs.
        cacheable: The share of loading that comes before any random draw.
    """

    def __init__(self, record: LoaderRecord) -> None:
        self.record = record
        self.samples = samples_in_a_batch(record)
        self.unseen = bool(record.sightings(events.UNSEEN_WORKERS))
        self.measured = _parts(record)
        # Where there is no DataLoader to look inside, all of the time counts as loading.
        self.opaque = LOADING not in self.measured
        if self.opaque and not self.unseen and OTHER in self.measured:
            self.measured[LOADING] = self.measured.pop(OTHER)
        self.loading = self.measured.get(LOADING)
        self.parts: dict[str, float] = {}
        self.work = defaultdict[Work, float](float)
        self.functions: dict[Work, str] = {}  # the costliest of each
        self.runs = Counter[Where]()
        self.cacheable = 0.0
        for name, part in self.measured.items():
            shown = PASSING if name in (SENDING, RECEIVING) else name
            self.parts[shown] = self.parts.get(shown, 0) + part.seconds
            self._add_work(name, part)
        if self.unseen:
            waited = fmean(wait.seconds for wait in record.batches[1:] or record.batches)
            self.parts[UNSEEN] = max(waited - sum(self.parts.values()), 0)
            self.work[Work("DataLoader", kinds.ELSEWHERE)] = self.parts[UNSEEN]
        self.seconds = sum(self.parts.values())
        self.delayed = sum(part.seconds - part.working for part in self.measured.values())

    def _add_work(self, name: str, part: Part) -> None:
        if name in (SENDING, RECEIVING):
            self.work[Work(self._collate_line(), kinds.TRANSFER)] += part.working
        elif name == OTHER and not part.traced:
            self.work[Work("DataLoader", kinds.OVERHEAD)] += part.working
        self.runs.update({line: part.in_a_batch(runs) for line, runs in part.trace.runs.items()})
        for place, seconds in part.line_seconds().items():
            kind, function = self._kind(place, part)
            known = place.transform or "decoding" in kind.name
            given, pixels = part.trace.inputs.get(place[:2], ("", 0)) if known else ("", 0)
            work = Work(place.line or "DataLoader", kind, given or place.transform, pixels)
            self.work[work] += seconds
            self.functions.setdefault(work, _function(place, function))
            if name == LOADING and place not in part.trace.after_a_draw:
                self.cacheable += seconds / part.working

    def _collate_line(self) -> Where:
        lines = self.measured[COLLATING].trace.runs if COLLATING in self.measured else ()
        own = [line for line in lines if isinstance(line, Line)]
        return own[-1] if own else f"DataLoader(num_workers={self.record.workers})"

    def _kind(self, place: Place, part: Part) -> tuple[Kind, str]:
        """The kind of work, and the function that shows it."""
        trace, calls = part.trace, part.in_a_batch(part.trace.counts["calls"])
        on_line = (name for line, name in trace.objects if line == place.line)
        kind, function = kinds.classify(place.calls or kinds.most_telling(on_line))
        if kind == kinds.UNUSED_COLUMN and not self._drops_an_image(part):
            return kinds.JPEG, function
        if kind not in (kinds.PYTHON, kinds.ARITHMETIC):
            return kind, function
        in_a_loop = self.runs[place.line] > 100 * max(calls, 1)
        if in_a_loop and trace.seconds[place] < QUICK * trace.runs[place.line]:
            return kinds.PYTHON, function
        if calls > max(31, part.working / QUICK):
            return kinds.SMALL_ROWS, function
        return kind if place.line else kinds.OVERHEAD, function

    def _drops_an_image(self, part: Part) -> bool:
        """Whether a table decodes more images than the samples have."""
        decoded = part.in_a_batch(part.trace.counts["images of a table"])
        return decoded > 1.3 * part.trace.counts["pictures"] / part.traced

    def returned(self, part: str, name: str) -> float:
        """One of the counts of what a part made, in the average batch that was traced."""
        counts = self.measured[part].trace.counts if part in self.measured else Counter[str]()
        return counts[name] / (counts["results"] or 1)

    def shares(
        self, key: Callable[[Work], Key], line: Where | None = None
    ) -> list[tuple[Key, float]]:
        """Group the work of one line, or of all, by `key`. The largest share comes first."""
        shares = defaultdict[Key, float](float)
        for work, seconds in self.work.items():
            if line in (None, work.line):
                shares[key(work)] += seconds / (self.seconds - self.delayed)
        return sorted(shares.items(), key=lambda item: -item[1])

    def has_enough_traces(self) -> bool:
        """A few short samples can rank the lines only if one line takes nearly all of the time."""
        traces = [part.trace for part in self.measured.values()]
        calls = self.loading.trace.counts["calls"] if self.loading else 0
        seconds = sum(sum(trace.seconds.values()) for trace in traces)
        largest = max((share for _, share in self.shares(lambda work: work.line)), default=0)
        lines_run = sum(trace.runs.total() for trace in traces)
        return calls >= 8 or lines_run > 1000 or seconds > 0.1 or largest > 0.8
