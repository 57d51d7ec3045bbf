"""Read the recording that the probe has written."""

import json
import math
import os
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

from .probe import events
from .probe.recorder import RUNNING, SUFFIX
from .probe.traces import Trace, where
from .source import shown

Event = TypeVar("Event")
KINDS: dict[str, Any] = {kind.__name__: kind for kind in events.EVENTS}


@contextmanager
def recording_folder() -> Iterator[Path]:
    """An empty recording, which only this user can read. It is deleted afterwards."""
    with tempfile.TemporaryDirectory(prefix="loaderlab-", ignore_cleanup_errors=True) as name:
        Path(name, RUNNING).touch()
        yield Path(os.path.realpath(name))


def _read(path: Path) -> Iterator[Any]:
    for line in path.read_bytes().splitlines():
        with suppress(ValueError):  # a line that is still being written
            for name, values in json.loads(line):
                fields = dict(zip(KINDS[name]._fields, values, strict=True))
                for field in fields.keys() & {"line", "place", "made_at"}:
                    fields[field] = where(fields[field])
                yield KINDS[name](**fields)


class Events:
    """Events by their kind. Those of one process are in the order in which they were written."""

    def __init__(self, found: list[Any]) -> None:
        self._by_kind: dict[type, list[Any]] = defaultdict(list)
        for event in found:
            self._by_kind[type(event)].append(event)

    def of(self, kind: type[Event]) -> list[Event]:
        return self._by_kind[kind]


class LoaderRecord(Events):
    """All that was seen of one loader, in the loop's process and in its workers."""

    def __init__(self, found: list[Any]) -> None:
        super().__init__(found)
        (self.description,) = self.of(events.Loader)
        self.batches = [wait for wait in self.of(events.Wait) if wait.kind == events.BATCH]
        self.starts = [start for start in self.of(events.Start) if start.workers]
        self.workers = self.starts[-1].workers if self.starts else 0
        self.persistent = any(start.persistent for start in self.starts)
        self.stream = any(start.stream for start in self.of(events.Start))

    def start_seconds(self) -> dict[float, float]:
        """How long each start of the workers took, by the time at which it began."""
        seconds: dict[float, float] = {}
        for worker in self.of(events.Worker):
            seconds[worker.start] = max(seconds.get(worker.start, 0), worker.ready - worker.start)
        return seconds

    def epoch_length(self) -> int:
        """In batches. 0 if the loader does not say, and no pass has ended."""
        count = finished = 0
        for wait in self.of(events.Wait):
            if wait.kind == events.END:
                finished = finished or count
            count = 0 if wait.kind == events.OPEN else count + (wait.kind == events.BATCH)
        declared = (start.batches for start in self.of(events.Start))
        return self.description.batches or finished or max(declared, default=0)

    def delivery_seconds(self) -> float:
        """The time from one batch to the next, if the loader never rested. 0 if not known."""
        timings = [
            t for t in self.of(events.Timing) if t.part in (events.LOADING, events.COLLATING)
        ]
        warm = [timing for timing in timings if not timing.cold] or timings
        batches = sum(timing.weight for timing in warm if timing.part == events.LOADING)
        return sum(t.seconds * t.weight for t in warm) / (batches or 1) / (self.workers or 1)

    def first_traces(self) -> list[Trace]:
        """Of the first batch that each worker loaded."""
        traces = []
        for timing in self.of(events.Timing):
            if timing.part == events.LOADING and timing.cold and timing.trace:
                traces.append(Trace())
                traces[-1].add(timing.trace)
        return traces

    def names_read(self) -> set[str]:
        """The attributes that the code of loading uses."""
        return {name for trace in self.first_traces() for name in trace.names}

    def place(self) -> str:
        """The line that made the loader, or else its name."""
        return shown(self.description.made_at) or self.description.name

    def sightings(self, what: str) -> list[events.Sighting]:
        return [found for found in self.of(events.Sighting) if found.what == what]


class Recording(Events):
    """The events of a whole job. `processes` has them by process id, and `loaders` by loader."""

    def __init__(self, folder: Path, until: float = math.inf) -> None:
        by_process = {  # without the waits of a job that was being stopped
            int(path.stem): [event for event in _read(path) if getattr(event, "ended", 0) < until]
            for path in folder.glob(f"*{SUFFIX}")
        }
        everything = [event for found in by_process.values() for event in found]
        super().__init__(everything)
        self.processes = {pid: Events(found) for pid, found in by_process.items()}
        by_loader = defaultdict(list)
        for event in everything:
            by_loader[getattr(event, "loader", None)].append(event)
        self.loaders = {
            loader.loader: LoaderRecord(by_loader[loader.loader])
            for loader in self.of(events.Loader)
        }
