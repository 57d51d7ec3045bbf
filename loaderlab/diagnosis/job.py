"""Run a command with the probe in each of its Python processes, and stop it in time."""

import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from time import perf_counter
from typing import NamedTuple

import psutil

from .probe.in_process import VARIABLE
from .probe.recorder import RUNNING
from .processor import Load, Meter
from .recording import Recording, recording_folder
from .timeline import FEWEST_STEPS, Timeline, timelines

HERE = Path(__file__).parent
KEPT_FOLDER = "loaderlab-kept"
NOT_KEPT = "Files changed by other programs, or by libraries such as OpenCV, are not kept."
GRACE = 10  # seconds for a job to end by itself, once it has been asked to
REMINDER = 15  # seconds between two reports that no loop has been seen
# The job's helpers that end by themselves after it, and free its shared memory as they do.
TIDY_UP = "multiprocessing.resource_tracker", "torch_shm_manager"


def patience(seconds: float) -> float:
    """How long to wait for a first batch, and how much longer than `seconds` a loop may take."""
    return 60 + 6 * seconds


class Outcome(NamedTuple):
    """`status` is the command's own exit status, or None if we stopped it."""

    recording: Recording
    began: float
    ended: float
    load: Load
    status: int | None
    interrupt: KeyboardInterrupt | None


def _environment(folder: Path) -> dict[str, str]:
    """The probe is copied, since our site-packages on the job's path would hide its libraries."""
    path = folder / "path"
    shutil.copytree(
        HERE / "probe", path / "loaderlab_probe", ignore=shutil.ignore_patterns("*.pyc")
    )
    shutil.copy(HERE / "sitecustomize.py", path)
    current = os.path.realpath(os.getcwd())
    kept = Path(current, KEPT_FOLDER, f"{time.strftime('%Y-%m-%d-%H%M%S')}-{os.getpid()}")
    settings = {
        "recording": str(folder),
        "folder": str(kept),
        "current_folder": current,
        "began": time.time(),
    }
    paths = filter(None, [str(path), os.environ.get("PYTHONPATH")])
    return {**os.environ, "PYTHONPATH": os.pathsep.join(paths), VARIABLE: json.dumps(settings)}


class _Job:
    """The command's process, and all those that it starts."""

    def __init__(self, command: Sequence[str], folder: Path) -> None:
        self._folder = folder
        self._environment = _environment(folder)
        self.began = perf_counter()
        self.first = subprocess.Popen(command, env=self._environment)
        self._root = psutil.Process(self.first.pid)

    def processes(self) -> list[psutil.Process]:
        """Parents first. One whose parent has ended is still known by its environment."""
        found = dict.fromkeys([self._root])
        with suppress(psutil.Error):
            found |= dict.fromkeys(self._root.children(recursive=True))
        for process in psutil.process_iter():
            with suppress(psutil.Error, OSError):
                if process.environ().get(VARIABLE) == self._environment[VARIABLE]:
                    found |= dict.fromkeys([process, *process.children(recursive=True)])
        return list(filter(_is_at_work, found))

    def has_ended(self, within: float, loops: Sequence[Timeline] = ()) -> bool:
        """A shell script may end well before the training that it has put in the background."""
        with suppress(subprocess.TimeoutExpired):
            if self.first.wait(within):
                return True
            left = {process.pid for process in self.processes()}
            if not (left & {loop.pid for loop in loops} if loops else left):
                return True
            time.sleep(min(within, 1))
        return False

    def stop(self, loops: list[Timeline]) -> None:
        """A launcher must not see its training end, or it would go on to its next command."""
        try:
            if [self._is_first(loop.pid) for loop in loops] == [True]:
                (self._folder / RUNNING).unlink()
                with suppress(subprocess.TimeoutExpired):
                    self.first.wait(GRACE)
        finally:
            self.kill()

    def _is_first(self, pid: int) -> bool:
        with suppress(psutil.Error):
            loop, first = psutil.Process(pid), self._root
            # On Windows, a venv's python.exe only starts the real one.
            is_redirected = psutil.WINDOWS and loop.cmdline()[1:] == first.cmdline()[1:]
            return loop == first or is_redirected
        return False

    def kill(self) -> None:
        """All are frozen first, so that none reports the death of another, or replaces it."""
        for _ in range(5):  # in case one was just starting another
            processes = self.processes()
            for act in psutil.Process.suspend, psutil.Process.kill:
                for process in processes:
                    with suppress(psutil.Error):
                        act(process)
            if not processes:
                break
            time.sleep(0.1)
        self.first.poll()


def _is_at_work(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        tidies_up = any(name in " ".join(process.cmdline()) for name in TIDY_UP)
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE and not tidies_up
    return False


def _say(text: str) -> None:
    print(f"loaderlab: {text}", file=sys.stderr, flush=True)


def _await_a_loop(job: _Job, folder: Path, limit: float) -> bool:
    """False if the job has ended, or the limit has passed."""
    reminders = 1
    while not timelines(Recording(folder)):
        waited = perf_counter() - job.began
        if waited > limit or job.has_ended(within=0.3):
            return False
        if waited > reminders * REMINDER:
            reminders += 1
            _say(f"no loop over a DataLoader yet, after {waited:.0f} s. The limit is {limit:g} s.")
    return True


def _time_left(loops: list[Timeline], seconds: float) -> float:
    """At least this much more is needed. The steady loop cannot grow faster than the clock."""
    loop = max(loops, key=lambda loop: loop.seconds)
    is_training = loop.has_gradients() and not loop.takes_no_step()
    wanted = seconds if is_training else 3 * seconds  # to see whether training begins
    left = min(wanted - loop.seconds, seconds)
    return left if len(loop.steady) >= FEWEST_STEPS else max(left, 0.5)


def _await_enough(job: _Job, folder: Path, seconds: float) -> None:
    deadline = perf_counter() + seconds + patience(seconds)
    reminder = perf_counter() + seconds + REMINDER
    while (left := _time_left(loops := timelines(Recording(folder)), seconds)) > 0:
        if perf_counter() > reminder:
            reminder = perf_counter() + REMINDER
            _say(f"too few steady steps. Giving up in {deadline - perf_counter():.0f} s.")
        pause = min(max(left, 0.2), deadline - perf_counter())
        if pause <= 0 or job.has_ended(pause, loops):
            return


def watch_command(command: Sequence[str], seconds: float) -> Outcome:
    """Run it until it has had `seconds` of steady loop. No process of it is left afterwards."""
    with recording_folder() as folder:
        job, meter, interrupt = _Job(command, folder), Meter(), None
        try:
            try:
                _say(
                    f"the job will be stopped after {seconds:g} s of its steady loop, or if no "
                    f"loop begins within {patience(seconds):g} s. Old files that it replaces are "
                    f"kept in {KEPT_FOLDER}. {NOT_KEPT}"
                )
                if _await_a_loop(job, folder, patience(seconds)):
                    meter = Meter()
                    _await_enough(job, folder, seconds)
            except KeyboardInterrupt as error:
                interrupt = error
            ended, load, status = perf_counter(), meter.load(), job.first.poll()
            job.stop(timelines(Recording(folder)))
        except KeyboardInterrupt as error:  # once more, so the user will not wait
            interrupt = error
        finally:
            job.kill()
        return Outcome(Recording(folder, until=ended), job.began, ended, load, status, interrupt)
