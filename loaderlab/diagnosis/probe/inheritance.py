"""What workers took over from the loop's process as they started, and what has changed since."""

import io
import os
import weakref
from time import perf_counter

from . import counters, snapshots
from .attributes import attributes
from .lines import Where

CHANGES_INTERVAL = 0.1  # seconds between two looks for changes to the dataset


class Inheritance:
    """How things stood in the loop's process when its workers were started."""

    def __init__(self, dataset: object, count: int) -> None:
        self._dataset = weakref.ref(dataset) if type(dataset).__weakrefoffset__ else lambda: None
        self._next_look = 0.0
        self._settings = snapshots.settings(dataset)
        self._positions = counters.read_positions() if count > 1 else set()
        self._last_pass: int | None = None

    def changes(self, current_pass: int) -> list[tuple[str, Where]]:
        """At the first batch of a later pass: the attributes that have changed since then."""
        is_later = self._last_pass not in (None, current_pass)
        self._last_pass = current_pass
        if not is_later or perf_counter() < self._next_look:
            return []
        self._next_look = perf_counter() + CHANGES_INTERVAL
        changed = snapshots.changed_settings(self._dataset(), self._settings)
        return [(found.name, found.place) for found in changed]

    def shared_files(self) -> list[tuple[str, Where]]:
        """A forked worker that reads a file moves this process's position in it too. Asked once."""
        before, self._positions = self._positions, set()
        if not before:
            return []
        now = {(path, number): position for path, number, position in counters.read_positions()}
        moved = {
            path
            for path, number, position in before
            if now.get((path, number), position) != position
        }
        return [(path, self._place_of(path)) for path in moved]

    def _place_of(self, path: str) -> Where:
        for value, _, place in attributes(self._dataset()):
            if type(value) is io.FileIO and os.path.realpath(str(value.name)) == path:
                return place
        return path
