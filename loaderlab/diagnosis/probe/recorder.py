"""Write one process's events into the recording, which is a folder with a file for each process."""

import json
import os
from contextlib import suppress
from time import perf_counter
from typing import Any

RUNNING = "running"  # whoever watches deletes this file to end the recording
SUFFIX = ".jsonl"
INTERVAL = 0.1  # seconds between writes, since a write for each event would slow a quick loop
PROMPT_EVENTS = 50  # the first are written at once, because a long step may follow them


class Recorder:
    """It takes no lock, which a fork could copy while it is held."""

    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.finished = False
        self._path = os.path.join(folder, f"{os.getpid()}{SUFFIX}")
        self._events: list[tuple[str, tuple[Any, ...]]] = []
        self._count = 0
        self._written = 0.0

    def add(self, event: tuple[Any, ...]) -> None:
        self._events.append((type(event).__name__, event))
        self._count += 1
        if self._count < PROMPT_EVENTS or perf_counter() > self._written + INTERVAL:
            self.write()

    def write(self) -> None:
        events, self._events = self._events, []
        self._written = perf_counter()
        with suppress(OSError), open(self._path, "ab", buffering=0) as file:
            file.write(json.dumps(events, default=str).encode() + b"\n")
        self.finished = not os.path.exists(os.path.join(self.folder, RUNNING))


_recorders: dict[tuple[str, int], Recorder] = {}


def recorder_for(folder: str) -> Recorder:
    """This process's own. A forked process gets a new one."""
    key = folder, os.getpid()
    if key not in _recorders:
        _recorders[key] = Recorder(folder)
    return _recorders[key]
