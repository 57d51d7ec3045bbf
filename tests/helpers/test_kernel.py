"""What a learner meets in JupyterLab: the interrupt button, and a mistyped call."""

import sys

import pytest
from jupyter_client.manager import start_new_kernel

SET_UP = """
import helpers, loaderlab
from helpers import loaders
from torch.utils.data import DataLoader
lesson = helpers.Lesson("x")
"""
# The worker cannot finish starting, so the interrupt always finds it importing.
STARTING = """
class Stuck(list):
    def __reduce__(self):
        return exec, ("import threading; print('importing', flush=True); threading.Event().wait()",)

batches = iter(DataLoader(Stuck([1]), num_workers=1, multiprocessing_context="spawn"))
print("started", flush=True)
next(batches)
"""


@pytest.fixture(scope="module")
def kernel():
    manager, client = start_new_kernel()
    assert run(client, SET_UP)["status"] == "ok"
    yield manager, client
    client.stop_channels()
    manager.shutdown_kernel(now=True)


def run(client, code, hook=lambda message: None):
    return client.execute_interactive(code, timeout=120, output_hook=hook)["content"]


@pytest.mark.skipif(sys.platform == "win32", reason="torch handles no SIGCHLD there")
def test_the_kernel_outlives_workers_that_an_interrupt_kills(kernel):
    manager, client = kernel

    def interrupt_once_started(message):
        if "started" in message["content"].get("text", ""):
            manager.interrupt_kernel()

    assert run(client, STARTING, interrupt_once_started)["ename"] == "KeyboardInterrupt"
    dead = "import multiprocessing as m; [(p.kill(), p.join()) for p in m.active_children()]"
    assert run(client, dead)["status"] == "ok"
    again = (
        "assert len(list(loaders.with_workers([1, 2], 1, multiprocessing_context='spawn'))) == 2"
    )
    assert run(client, again)["status"] == "ok"


@pytest.mark.parametrize(
    ("call", "brief"),
    [
        ("lesson.compare('x', {'a': int, 'b': int}, bugdet=1)", "bugdet"),
        ("loaderlab.image_loader([], interpolation='bicubc')", "bicubc"),
        ("loaderlab.diagnose(loaders.Samples)", "Samples"),
        ("helpers.compare({'a': int, 'b': lambda: int('mine')})", None),
    ],
)
def test_a_mistaken_call_gets_a_message_and_the_readers_own_error_a_traceback(call, brief, kernel):
    messages = []
    assert run(kernel[1], call, messages.append)["status"] == "error"
    (lines,) = [m["content"]["traceback"] for m in messages if m["msg_type"] == "error"]
    if brief:
        assert len(lines) == 2 and "%tb" in lines[0] and brief in lines[1]
    else:
        assert len(lines) > 3
