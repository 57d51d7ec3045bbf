"""See which of the user's lines the main thread is on, until the loop is under way."""

import multiprocessing
import sys
import threading
from time import perf_counter

from .events import Startup
from .lines import own_lines
from .recorder import Recorder

INTERVAL = 0.025  # seconds


class StartupSampler(threading.Thread):
    def __init__(self, recorder: Recorder) -> None:
        super().__init__(name="loaderlab", daemon=True)
        self._recorder = recorder
        self._wanted = True

    def stop(self) -> None:
        self._wanted = False

    def run(self) -> None:
        main, last, pause = threading.main_thread(), perf_counter(), threading.Event()
        while self._wanted and not self._recorder.finished and main.is_alive():
            pause.wait(INTERVAL)
            if multiprocessing.current_process().daemon:  # a worker, which has no loop
                return
            line = next(own_lines(sys._current_frames().get(main.ident or 0)), None)
            # By the clock, since a long call into C can keep this thread from running.
            began, last = last, perf_counter()
            if line:
                self._recorder.add(Startup(line, began, last - began))
