"""See which of the user's lines the main thread is on, until the loop is under way."""

import _thread
import multiprocessing
import sys
import threading
from time import perf_counter, sleep

from .events import Startup
from .lines import own_lines
from .recorder import Recorder

INTERVAL = 0.025  # seconds


class StartupSampler:
    """Not a threading.Thread, because a job that joins all of those would wait for ever."""

    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._wanted = True
        _thread.start_new_thread(self._run, (threading.get_ident(),))

    def stop(self) -> None:
        self._wanted = False

    def _run(self, main_thread: int) -> None:
        last = perf_counter()
        while self._wanted and not self._recorder.finished:
            sleep(INTERVAL)
            if multiprocessing.current_process().daemon:  # a worker, which has no loop
                return
            line = next(own_lines(sys._current_frames().get(main_thread)), None)
            # By the clock, since a long call into C can keep this thread from running.
            began, last = last, perf_counter()
            if line:
                self._recorder.add(Startup(line, began, last - began))
