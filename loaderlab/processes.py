"""Run a little Python in a fresh process."""

import subprocess
import sys
from typing import NamedTuple


class Child(NamedTuple):
    last_line: str  # of what it printed
    failure: str | None


def _last_line(output: bytes) -> str:
    return output.decode(errors="replace").strip().rpartition("\n")[2]


def run_python(code: str, *arguments: str, given: bytes = b"") -> Child:
    # -P, or a helpers.py in the current folder would hide the course's.
    command = [sys.executable, "-P", "-c", code, *arguments]
    child = subprocess.run(command, input=given, capture_output=True)
    failure = (_last_line(child.stderr) or "killed") if child.returncode else None
    return Child(_last_line(child.stdout), failure)
