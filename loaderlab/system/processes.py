"""Run a little Python in a fresh process."""

import os
import subprocess
import sys
from typing import NamedTuple


class Child(NamedTuple):
    """How a process ended.

    Attributes:
        last_line: The last line that it printed.
        failure: The last line of its error, or None if it succeeded.
    """

    last_line: str
    failure: str | None


def last_line(output: bytes) -> str:
    """The last line of a process's output, which for a traceback is the error itself."""
    return output.decode(errors="replace").strip().rpartition("\n")[2]


def run_python(code: str, *arguments: str, given: bytes = b"") -> Child:
    """Run some code in a new interpreter, and wait for it to end.

    Args:
        code: The program.
        arguments: What it finds in `sys.argv[1:]`.
        given: What it finds on its standard input.

    Example:
        >>> run_python("print(6 * 7)")
        Child(last_line='42', failure=None)
    """
    # -P, or a datasets.py in the current folder would hide the library of that name.
    safe_path = ["-P"] if sys.version_info >= (3, 11) else []
    command = [sys.executable, *safe_path, "-c", code, *arguments]
    plain = {**os.environ, "PYTHON_COLORS": "0"}  # a kernel asks its children for colour
    child = subprocess.run(command, input=given, capture_output=True, env=plain)
    failure = (last_line(child.stderr) or "killed") if child.returncode else None
    return Child(last_line(child.stdout), failure)
