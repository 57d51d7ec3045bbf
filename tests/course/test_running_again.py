"""Lessons that keep a file or a server open let the learner interrupt a cell and run it again."""

import sys

import pytest
from nbformat.v4 import new_code_cell, new_notebook

from loaderlab.commands import course, kernel


def code_cells(lesson):
    return [c for c in course.read(course.lessons([lesson])[0]).cells if c.cell_type == "code"]


def setup_of(cells):
    return [cell.source for cell in cells if "setup" in cell.metadata.get("tags", ())]


def failure_of(sources, folder):
    trial = new_notebook(cells=[new_code_cell(source) for source in sources])
    return kernel.execute(trial, folder, {"LOADERLAB_QUICK": "1"})


def test_the_hdf5_dataset_can_be_made_again_after_it_was_used(tmp_path):
    cells = code_cells("14")
    (dataset,) = [cell.source for cell in cells if "class Frames" in cell.source]
    sources = [*setup_of(cells), "clip = movie[:8, :128, :128]", dataset, "list(loader)", dataset]
    assert failure_of(sources, tmp_path) is None


@pytest.mark.skipif(sys.platform == "win32", reason="Jupyter interrupts only the kernel there")
def test_the_server_still_answers_after_an_interrupt(tmp_path):
    interrupt = """
import signal
server.send_signal(signal.SIGINT)
time.sleep(0.5)  # in which it would have stopped
assert get("0.jpg") == files[0]
"""
    assert failure_of([*setup_of(code_cells("17")), interrupt], tmp_path) is None
