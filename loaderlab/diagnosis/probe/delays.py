"""How long this thread has been ready to run, but has had no core. Only Linux says.

Leaving that time out charges a line with its processor time and its real waits, such as for a
network, and not with whatever else the machine was doing.
"""

import io
import os
import threading
from contextlib import suppress

BRIEF = 1e-4  # seconds. No delay that matters fits into less, so the system need not be asked


class _Delays(threading.local):
    def __init__(self) -> None:
        self._file: io.FileIO | None = None
        self._pid = 0
        self._asked = 0.0
        self._seconds = 0.0

    def until(self, now: float) -> float:
        """The total so far. `now` is the time, by perf_counter."""
        if now - self._asked > BRIEF:
            with suppress(OSError, ValueError, IndexError):
                self._read()
        self._asked = now
        return self._seconds

    def _read(self) -> None:
        if self._pid != os.getpid():
            self._pid, self._file = os.getpid(), None
            self._file = _QuietFile("/proc/thread-self/schedstat")
        if self._file:
            self._seconds = int(os.pread(self._file.fileno(), 99, 0).split()[1]) / 1e9


class _QuietFile(io.FileIO):
    """It closes when its thread ends, with no ResourceWarning."""

    def __del__(self) -> None:
        self.close()


delays = _Delays()
