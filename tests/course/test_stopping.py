"""Interrupts, kernels that do not start, and runs that collide."""

import json
import os
import signal
import subprocess
import sys
import time

import nbformat
import psutil
import pytest
from nbformat.v4 import new_code_cell, new_notebook

from loaderlab.commands.cli import main

COMMAND = """
import pathlib, sys
from loaderlab.course import catalogue, sample_sets
catalogue.NOTEBOOKS = pathlib.Path("course").resolve()
sample_sets.build_all = lambda: None  # these lessons do not use it
if sys.platform == "win32":  # where a test cannot press Ctrl-C for one process alone
    import _thread, threading, time
    def press():
        while not pathlib.Path("press").exists():
            time.sleep(0.05)
        _thread.interrupt_main()
    threading.Thread(target=press, daemon=True).start()
from loaderlab.commands.cli import main
sys.exit(main(["run", "--out", "out"]))
"""
ENDLESS = """
import json, os, pathlib, subprocess, sys, threading, helpers
worker = subprocess.Popen([sys.executable, "-c", "import threading; threading.Event().wait()"])
facts = [str(helpers.Lesson("01").scratch), os.getpid(), worker.pid]
pathlib.Path({0!r} + "~").write_text(json.dumps(facts))
os.rename({0!r} + "~", {0!r})
threading.Event().wait()
"""


def write_course(folder, sources):
    (folder / "course").mkdir()
    for name, source in sources.items():
        nbformat.write(new_notebook(cells=[new_code_cell(source)]), folder / f"course/{name}.ipynb")


@pytest.fixture
def running(tmp_path):
    """A run that has finished one lesson and is in the middle of the next."""
    begun = tmp_path / "begun"
    write_course(tmp_path, {"00_a": "1", "01_b": ENDLESS.format(str(begun)), "02_c": "1"})
    pipes = dict.fromkeys(("stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-c", COMMAND], cwd=tmp_path, **pipes) as run:
        while not begun.exists():
            assert run.poll() is None, run.communicate()
            time.sleep(0.05)
        yield run, *json.loads(begun.read_bytes())
        run.kill()


def stop(run, how, folder):
    if sys.platform == "win32":
        (folder / "press").touch()
    else:
        run.send_signal(how)
    return run.communicate(timeout=60)[1].decode()


def is_alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.parametrize(("how", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_signal_gets_one_line_and_leaves_only_the_results(how, status, request, tmp_path):
    if how == signal.SIGTERM and sys.platform == "win32":
        pytest.skip("Windows has no SIGTERM that a process can catch")
    run, scratch, *pids = request.getfixturevalue("running")
    (line,) = stop(run, how, tmp_path).splitlines()
    assert run.returncode == status
    assert line == "loaderlab: interrupted; out holds the results of 1 finished lesson"
    lessons = json.loads((tmp_path / "out/results.json").read_bytes())["lessons"]
    assert [(entry["lesson"], entry["status"]) for entry in lessons] == [("00_a", "ok")]
    assert (tmp_path / "out/report.html").exists() and not (tmp_path / "out/02_c.ipynb").exists()
    assert not any(map(is_alive, pids)) and not os.path.exists(scratch)


def test_a_second_run_is_kept_out_of_the_folder(running, tmp_path, capsys):
    before = (tmp_path / "out/results.json").read_bytes()
    assert main(["run", "01", "--out", str(tmp_path / "out")]) == 2
    assert "another run is using" in capsys.readouterr().err
    stop(running[0], signal.SIGINT, tmp_path)
    assert [path.read_bytes() for path in tmp_path.glob("out/*.json")] == [before]


def test_a_kernel_that_dies_at_once_gets_one_line(tmp_path, monkeypatch):
    (tmp_path / "ipykernel_launcher.py").write_bytes(b"raise ImportError('no zmq here')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    (tmp_path / "out").mkdir()
    (tmp_path / "out/results.json").write_bytes(b"earlier")
    write_course(tmp_path, {"00_a": "1", "01_b": "1"})
    run = subprocess.run([sys.executable, "-c", COMMAND], cwd=tmp_path, capture_output=True)
    (line,) = run.stderr.splitlines()
    assert b"the Jupyter kernel did not start (ImportError: no zmq here)" in line
    assert run.returncode == 2 and (tmp_path / "out/results.json").read_bytes() == b"earlier"


def test_a_read_only_folder_is_refused_before_any_work(tmp_path, monkeypatch, capsys):
    def denied(path, *_, **__):  # since permissions do not bind root
        raise PermissionError(13, "Permission denied", str(path))

    monkeypatch.setattr("pathlib.Path.write_bytes", denied)
    assert main(["run", "--images", "never looked at", "--out", str(tmp_path)]) == 2
    said = capsys.readouterr()
    assert f"{tmp_path} cannot be written to (Permission denied)" in said.err and not said.out
