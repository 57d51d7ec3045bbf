"""From the events of a few traced samples to findings."""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from typing import Any, NamedTuple

from .fingerprints import count_values
from .source import Source
from .tracing import Event, Tracer

TRACED_SAMPLES = 6


class Finding(NamedTuple):
    fault: str
    lesson: str
    evidence: str


class Trace(NamedTuple):
    events: list[Event]
    seconds: float
    values_out: int


def _traces(source: Source) -> Iterator[Trace]:
    samples = source.samples()
    for _ in range(TRACED_SAMPLES):
        tracer = Tracer()
        with tracer.watching():
            start = tracer.now()
            sample = next(samples, tracer)
            seconds = tracer.now() - start
        if sample is tracer:
            return
        yield Trace(tracer.events, seconds, count_values(sample))


def _costliest(traces: list[Trace], kind: str, least_waste: float = 0) -> tuple[Any, Trace, float]:
    """The costliest event of a kind, its sample, and the kind's share of the time.

    An event counts if it handles `least_waste` times as many values as the sample ends up with.
    """
    found = [
        (event, trace)
        for trace in traces
        for event in trace.events
        if event.kind == kind and event.values >= least_waste * trace.values_out
    ]
    share = sum(event.seconds for event, _ in found) / sum(trace.seconds for trace in traces)
    event, trace = max(found, key=lambda pair: pair[0].seconds, default=(None, traces[0]))
    return event, trace, min(share, 1)


def _repeated_work(traces: list[Trace]) -> Finding | None:
    seen: dict[tuple[str, Hashable], dict[int, float]] = defaultdict(dict)
    for number, trace in enumerate(traces):
        for event in trace.events:
            if event.kind == "result":
                seen[event.where, event.fingerprint][number] = event.seconds
    total = sum(trace.seconds for trace in traces)
    repeats = [
        (sum(by_sample.values()) / total, where, len(by_sample))
        for (where, _), by_sample in seen.items()
        if len(by_sample) >= 2 and not where.endswith(("__getitem__", "__iter__"))
    ]
    if sum(share for share, _, _ in repeats) < 0.3:
        return None
    share, where, count = max(repeats)
    evidence = f"{where} gave the same result for {count} of {len(traces)} different samples"
    return Finding("repeated preprocessing", "06", f"{evidence}, in {share:.0%} of the time.")


def find_waste(source: Source) -> list[Finding]:
    traces = list(_traces(source))
    if not traces:
        return []
    findings = []
    event, _, share = _costliest(traces, "copy")
    if event:
        evidence = f"{event.where} copies {event.values:,} values without changing them"
        findings.append(Finding("needless copy", "01", f"{evidence}, in {share:.1%} of the time."))
    event, trace, share = _costliest(traces, "decode", least_waste=10)
    if share > 0.25:
        evidence = (
            f"{event.where} decodes {event.values:,} values to keep {trace.values_out:,}. Read "
            "only the region or, if you resize, decode at reduced scale (lesson 02)."
        )
        findings.append(Finding("full decode for a small crop", "04", evidence))
    event, _, share = _costliest(traces, "lists")
    if share > 0.1:
        evidence = f"{event.where} passes {event.values:,} values through Python lists"
        findings.append(Finding("nested lists", "05", f"{evidence}, in {share:.0%} of the time."))
    repeated = _repeated_work(traces)
    return [*findings, repeated] if repeated else findings
