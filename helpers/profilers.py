"""Run a profiler on a script, and show its result, for lesson 18."""

import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import textwrap
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from . import show


def _stacks(script: str) -> list[str]:
    """py-spy's lines, each ending in how often it was seen. There are none if it may not run."""
    program = shutil.which("py-spy", path=sysconfig.get_path("scripts"))
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "stacks.txt")
        if program:
            options = ["--subprocesses", "--nonblocking", "-f", "raw", "-o", str(out)]
            command = [program, "record", *options, "--", sys.executable, script]
            subprocess.run(command, capture_output=True)
        return out.read_text("utf-8").splitlines() if out.exists() else []


def py_spy(script: str, functions: Sequence[str], skip: bool = False) -> None:
    """Chart the four lines, of these functions, that were seen most often.

    Example: `py_spy("train.py", functions=["__getitem__"])`.
    """
    source, seen = Path(script).read_text("utf-8").splitlines(), Counter[str]()
    frame = rf"(?:{'|'.join(functions)}) \(\S*{re.escape(script)}:(\d+)\)"
    for stack in [] if skip else _stacks(script):
        if numbers := re.findall(frame, stack):
            line = textwrap.shorten(source[int(numbers[-1]) - 1], 46, placeholder=" …")
            seen[f"line {numbers[-1]}: {line}"] += int(stack.split()[-1])
    if not seen:
        return show.note("Skipped: this is a quick run, or py-spy needs an administrator here.")
    shares = {line: round(100 * count / seen.total()) for line, count in seen.most_common(4)}
    show.bars(shares, "share of the loading time (%)", f"py-spy: the loading lines of {script}")


def diagnose(script: str, quick: bool = False) -> None:
    """Show the report of `loaderlab diagnose`. Example: `diagnose("train.py")`."""
    arguments = ["diagnose", "--seconds", "1" if quick else "6", script]
    command = [sys.executable, "-X", "utf8", "-m", "loaderlab", *arguments]
    report = subprocess.run(command, capture_output=True, check=True, encoding="utf-8").stdout
    show.note(report.replace(sys.executable, "python").strip())  # without the reader's folder
