"""What a learner meets in JupyterLab: the interrupt button, and a mistyped call."""

import sys
from contextlib import suppress

import psutil
import pytest
from jupyter_client.manager import start_new_kernel

SET_UP = """
import helpers, loaderlab
from helpers import loaders
from torch.utils.data import DataLoader
lesson = helpers.Lesson("x")
"""
# This worker ignores the interrupt, so that the test can make it die after the cell has stopped.
WAITING = """
import os, signal, threading

def worker_id(_):
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    return os.getpid()

options = {"num_workers": 1, "collate_fn": helpers.by_value(worker_id)}
batches = iter(loaders.with_workers([0] * 9, 1, **options))
print(next(batches), flush=True)
threading.Event().wait()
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

    workers = []

    def interrupt_once_started(message):
        if message["content"].get("name") == "stdout" and not workers:
            workers.append(psutil.Process(int(message["content"]["text"])))
            manager.interrupt_kernel()

    assert run(client, WAITING, interrupt_once_started)["ename"] == "KeyboardInterrupt"
    workers[0].kill()
    with suppress(psutil.TimeoutExpired):
        workers[0].wait(2)  # in which the kernel, now idle, learns of it
    assert manager.is_alive()
    again = (
        "assert len(list(loaders.with_workers([1, 2], 1, multiprocessing_context='spawn'))) == 2"
    )
    assert run(client, again)["status"] == "ok"


@pytest.mark.parametrize(
    ("call", "brief"),
    [
        ("lesson.compare('x', {'a': int, 'b': int}, bugdet=1)", "bugdet"),
        ("loaderlab.image_loader(helpers.sample.web(), interpolation='bicubc')", "bicubc"),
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


@pytest.mark.skipif(sys.platform != "linux", reason="the lessons fork their workers only on Linux")
def test_persistent_workers_still_work_after_another_cell_is_interrupted(kernel):
    manager, client = kernel
    assert run(client, "kept = loaders.with_workers([1, 2], 1); list(kept)")["status"] == "ok"

    def interrupt_once_started(message):
        if message["content"].get("name") == "stdout":
            manager.interrupt_kernel()

    waiting = "import threading; print(end='.', flush=True); threading.Event().wait()"
    assert run(client, waiting, interrupt_once_started)["ename"] == "KeyboardInterrupt"
    assert run(client, "assert len(list(kept)) == 2; del kept")["status"] == "ok"


@pytest.mark.skipif(sys.platform != "linux", reason="the lessons fork their workers only on Linux")
def test_a_worker_that_is_interrupted_as_it_starts_does_not_become_a_second_kernel(kernel):
    forking = """
import os, signal
if not (child := os.fork()):
    try:
        signal.raise_signal(signal.SIGINT)
        os._exit(0)
    finally:
        os._exit(1)
assert os.waitpid(child, 0)[1] == 0
"""
    assert run(kernel[1], forking)["status"] == "ok"


def test_an_interrupted_loop_stops_its_workers_although_jupyter_keeps_the_traceback(kernel):
    interrupted = """
import multiprocessing, signal
others = set(multiprocessing.active_children())

def epoch():
    batches = iter(loaders.with_workers([1, 2]))
    signal.raise_signal(signal.SIGINT)

epoch()
"""
    assert run(kernel[1], interrupted)["ename"] == "KeyboardInterrupt"
    assert (
        run(kernel[1], "assert set(multiprocessing.active_children()) <= others")["status"] == "ok"
    )
