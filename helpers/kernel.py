"""Make a lesson's Jupyter kernel survive an interrupt, and report a mistaken call briefly."""

import signal
import traceback
from functools import cache
from os import getpid
from typing import Any

KERNEL_PID = getpid()


def _interrupt(*_: Any) -> None:
    # Forked workers inherit this handler and must not react. One could stop while it holds a lock
    # or, just after the fork, go on as a second kernel.
    if getpid() == KERNEL_PID:
        # Spawned workers do stop. torch reports their death by raising from its handler of SIGCHLD,
        # which stops the kernel if no cell is running. A loader notices it without that.
        signal.signal(signal.SIGCHLD, lambda *_: None)
        raise KeyboardInterrupt


def _show_error(shell: Any, kind: type, error: Exception, trace: Any, tb_offset: Any) -> None:
    *_, (frame, _) = traceback.walk_tb(trace)
    ours = frame.f_globals.get("__name__", "").startswith(("loaderlab", "helpers"))
    shell.showtraceback(exception_only=ours or "unexpected keyword" in str(error))
    if kind is KeyboardInterrupt:  # or the stored traceback would keep a loader's workers running
        traceback.clear_frames(trace)


@cache
def prepare() -> None:
    """Outside a notebook, this does nothing."""
    from IPython import get_ipython

    if shell := get_ipython():
        shell.set_custom_exc((TypeError, ValueError, KeyboardInterrupt), _show_error)
        if hasattr(signal, "SIGCHLD"):  # the kernel sets its own handler before each cell
            shell.events.register(
                "pre_run_cell", lambda _: signal.signal(signal.SIGINT, _interrupt)
            )
