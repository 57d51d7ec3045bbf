"""What watching a job costs, and whether the verdict is right. benchmark.py runs these."""

import json
import os
import re
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from helpers import sample
from loaderlab import compare
from loaderlab.display.units import ratio, three_figures

JOB = [sys.executable, str(Path(__file__).with_name("benchmark_job.py"))]
DIAGNOSE = [sys.executable, "-m", "loaderlab", "diagnose", "--seconds", "999"]


@contextmanager
def epochs_of(command: list[str], folder: Path) -> Iterator[Callable[[], bytes]]:
    """A function that has a running job do one more epoch."""
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, cwd=folder) as job:

        def epoch() -> bytes:
            assert job.stdin and job.stdout
            job.stdin.write(b"\n")
            job.stdin.flush()
            return job.stdout.readline()

        yield epoch
        job.communicate()


def watching(folder: Path) -> None:
    """Two copies of one job take turns at an epoch, and only one is watched."""
    for data, workers in ("photos", 0), ("photos", 2), ("rows", 0):
        job = [*JOB, "turns", str(sample.web()[0].parent), data, str(workers)]
        with epochs_of(job, folder) as plain, epochs_of([*DIAGNOSE, "--", *job], folder) as watched:
            result = compare({"watched": watched, "plain": plain}, budget=40)
        low, mid, high = result.speedup("plain")
        print(
            f"{data}, {workers} workers: watched, it takes {ratio(mid)} as long "
            f"({three_figures(low)}-{three_figures(high)})"
        )


def _output(command: list[str], folder: Path, **variables: str) -> str:
    environment = {**os.environ, **variables}
    done = subprocess.run(command, capture_output=True, cwd=folder, env=environment, check=True)
    return done.stdout.decode()


def _cycle(output: str) -> float:
    return float(re.findall(r"cycle: (\S+)", output)[0])


def verdicts(folder: Path) -> None:
    """Against replaying one sample, and against TraceML. It needs the `peers` extra."""
    traceml = str(Path(sys.executable).with_name("traceml"))
    for trainer in "lightning", "transformers":
        for width, steps in (16, 150), (256, 25):
            arguments = [trainer, str(sample.web()[0].parent), str(width), str(steps)]
            real = _cycle(_output([*JOB, *arguments], folder))
            free = _cycle(_output([*JOB, *arguments], folder, REPLAY="1"))
            _output([*DIAGNOSE, "--out", "report.json", "--", *JOB, *arguments], folder)
            ours = json.loads((folder / "report.json").read_bytes())["waiting"]
            theirs = _output([traceml, "run", JOB[1], "--args", *arguments], folder)
            said = re.findall(r"Verdict: +([^|]+?) *\||Input Wait +\S+ \S+ +(\S+%)", theirs)
            print(
                f"{trainer}, width {width}: replaying saves {1 - free / real:.0%}; "
                f"diagnose {ours:.0%}; TraceML {', '.join(map(''.join, said))}"
            )


PARTS = watching, verdicts
