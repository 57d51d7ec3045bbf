"""Run a little Python in a fresh process."""

import os
import subprocess
import sys
from typing import NamedTuple


class Child(NamedTuple):
    last_line: str  # of what it printed
    failure: str | None


def last_line(output: bytes) -> str:
    return output.decode(errors="replace").strip().rpartition("\n")[2]


def run_python(code: str, *arguments: str, given: bytes = b"") -> Child:
    # -P, or a helpers.py in the current folder would hide the course's.
    command = [sys.executable, "-P", "-c", code, *arguments]
    plain = {**os.environ, "PYTHON_COLORS": "0"}  # a kernel asks its children for colour
    child = subprocess.run(command, input=given, capture_output=True, env=plain)
    failure = (last_line(child.stderr) or "killed") if child.returncode else None
    return Child(last_line(child.stdout), failure)
