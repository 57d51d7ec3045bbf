"""`loaderlab diagnose`: check the arguments, then hand the script over."""

import signal
import sys
from collections.abc import Sequence
from pathlib import Path

from ..system.errors import UsageError


def diagnose(words: Sequence[str], seconds: float) -> int:
    """The command. `words` are the script and its arguments. Returns the exit status."""
    script = Path(words[0]).expanduser()
    if not script.is_file():
        raise UsageError(
            f"{script}: no such file. Give a script, as in: loaderlab diagnose train.py"
        )
    if script.suffix == ".ipynb":
        raise UsageError(
            f"{script} is a notebook. Call loaderlab.diagnose(loader) in one of its cells"
        )
    if not seconds > 0:
        raise UsageError(f"--seconds must be above 0, not {seconds:g}")
    print(f"loaderlab: {script} will be stopped after {seconds:g} s of its loop.", file=sys.stderr)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)  # or the script's processes would inherit ours
    from ..diagnosis.script import run_script  # only now, since it loads torch

    return run_script(script, words[1:], seconds)
