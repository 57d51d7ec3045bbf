"""`loaderlab diagnose`: check the arguments, watch the job, and give the report."""

import math
import os
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from ..diagnosis import saved
from ..diagnosis.job import watch_command
from ..diagnosis.job_report import JobReport
from ..system.errors import UsageError

USAGE = "loaderlab diagnose train.py, or: loaderlab diagnose -- torchrun train.py"


def _command(words: Sequence[str]) -> list[str]:
    """`words` are "--" and a command, or a script and its arguments."""
    is_command = list(words[:1]) == ["--"]
    if len(words) <= is_command:
        raise UsageError(f"there is nothing to run. Give a script or a command, as in: {USAGE}")
    name, *arguments = words[is_command:]
    if is_command and (program := shutil.which(name)):
        return [program, *arguments]
    script = Path(name).expanduser()
    if not script.is_file():
        cause = "no such program" if is_command else "no such file"
        raise UsageError(f"{name}: {cause}. Give a script or a command, as in: {USAGE}")
    if script.suffix == ".ipynb":
        raise UsageError(
            f"{name} is a notebook. Call loaderlab.diagnose(loader) in one of its cells"
        )
    if is_command and script.suffix != ".py":
        raise UsageError(f"{name} is not a program on the PATH. Put bash or python in front of it")
    # start.py names the Python that it was run with.
    return [
        os.environ.get("LOADERLAB_PYTHON") or sys.executable,
        str(script.absolute()),
        *arguments,
    ]


def _check_out(out: Path, against: Path | None) -> None:
    if against and out.exists() and out.samefile(against):
        raise UsageError(f"{out} is the earlier report, which would be lost; choose another --out")
    if out.exists():
        try:
            saved.read(out)
        except ValueError:
            raise UsageError(f"{out} exists and is not a report; choose another --out") from None
    existing = next(folder for folder in out.absolute().parents if folder.exists())
    if not (existing.is_dir() and os.access(existing, os.W_OK)):
        raise UsageError(f"{out} cannot be written to; choose another --out")


def diagnose(words: Sequence[str], seconds: float, out: Path | None, against: Path | None) -> int:
    """The command. Returns its exit status."""
    command = _command(words)
    if not 0 < seconds < math.inf:
        raise UsageError(f"--seconds must be above 0, not {seconds:g}")
    try:
        earlier = saved.read(against) if against else None
    except ValueError as error:
        raise UsageError(str(error)) from error
    if out:
        _check_out(out, against)
    outcome = watch_command(command, seconds)
    report = JobReport(outcome)
    text = report.text()
    if earlier:
        text += "\n".join([f"\n\nAgainst {against}:", *saved.changes(earlier, report.figures)])
    text = "\n".join(filter(None, [text, report.kept_files()]))
    print(f"\n{text}", flush=True)
    if out:
        saved.write(out, report.figures, text)
    if outcome.interrupt:
        raise outcome.interrupt
    if outcome.status is None:
        return 0 if report.saw_a_loop else 1
    # A negative status is a signal, which a shell reports as 128 plus its number.
    return outcome.status if outcome.status >= 0 else 128 - outcome.status
