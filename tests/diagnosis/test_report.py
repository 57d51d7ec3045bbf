"""What diagnose accepts, and what it says."""

import time

import nbformat
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from nbclient import NotebookClient
from torch.utils.data import DataLoader, IterableDataset

from loaderlab import diagnose
from loaderlab.diagnosis.probe.samples import contents, data_bytes, fingerprint

VALUES = np.random.default_rng(0).random(400_000)


def test_the_step_decides_whether_the_job_is_input_bound(made):
    waiting = diagnose(DataLoader(made(lambda i: np.sort(VALUES)[:9]), 2), torch.sum, budget=0.4)
    assert waiting.input_bound and waiting.max_gain.mid > 3 and "What to try" in str(waiting)
    busy = diagnose(DataLoader(made(int)), lambda batch: time.sleep(0.05), budget=0.6)  # on a GPU
    assert busy.input_bound is False and "What to try" not in str(busy)
    unknown = diagnose(made(int), budget=0.05)
    assert unknown.input_bound is unknown.max_gain is None and "No step" in str(unknown)


def test_a_wrappers_lines_count_and_so_do_those_of_its_loader(made):
    class Wrapper:
        def __init__(self, loader):
            self.loader = loader

        def __iter__(self):
            for batch in self.loader:
                yield batch, np.sort(VALUES)

    found = diagnose(Wrapper(DataLoader(made(lambda i: np.sort(VALUES)[0]))), budget=0.4)
    lines = " ".join(hotspot.function for hotspot in found.hotspots[:2])
    assert "yield batch" in lines and "lambda i" in lines


def test_an_iterable_of_batches_is_taken_as_it_comes():
    def batches():
        for _ in range(9):
            yield np.ones((5, 2))

    class Stream(IterableDataset):
        loader = DataLoader(np.ones((20, 2)), 5)

        def __iter__(self):
            return iter(self.loader)

    for data in batches, batches(), list(batches()), Stream():
        shapes = set()
        diagnose(data, lambda batch, shapes=shapes: shapes.add(tuple(batch.shape)), budget=0.05)
        assert shapes == {(5, 2)}
    assert "Loading a batch returns 80 bytes" in str(diagnose(batches, budget=0.05))


def test_a_dataset_is_batched_in_32s_even_if_it_cannot_be_collated(made):
    for load in int, lambda i: np.ones(i), lambda i: object():
        assert "each of its 32 samples" in str(diagnose(made(load), budget=0.05))


def test_misuse_gets_one_line_that_says_what_to_do(made):
    with pytest.raises(TypeError, match=r"^diagnose needs an instance, not a class: pass Made\("):
        diagnose(made)
    for wrong in "folder", 3, {"train": []}, lambda: DataLoader([1]):
        with pytest.raises(TypeError, match="Dataset or DataLoader.*pass that$"):
            diagnose(wrong)
    for empty in [], iter([]), DataLoader([1], 2, drop_last=True):
        with pytest.raises(ValueError, match="empty"):
            diagnose(empty)
    with pytest.raises(ValueError, match="budget"):
        diagnose([1], budget=-1)
    with pytest.raises(TypeError, match="step"):
        diagnose([1], "step")


@given(st.lists(st.lists(st.integers(0, 255), min_size=1, max_size=9), min_size=1, max_size=9))
def test_sizes_and_fingerprints_follow_the_values(rows):
    arrays = [np.array(row, np.float64) for row in rows]
    tensors = dict(enumerate(map(torch.tensor, arrays)))
    for sample in rows, arrays, tensors:
        assert sum(map(data_bytes, contents(sample))) == 8 * sum(map(len, rows))
    assert fingerprint(arrays) == fingerprint(tensors)
    arrays[-1][-1] += 1
    assert fingerprint(arrays) != fingerprint(tensors)


CELL = r"""
import numpy as np
from loaderlab import diagnose
class Rows:
    def __len__(self): return 8
    def __getitem__(self, i):
        return "$\\no{$<b>", np.sort(np.random.rand(99999))[0]
"""


def test_a_notebook_gets_its_cell_its_text_as_text_and_a_chart():
    cells = [nbformat.v4.new_code_cell(code) for code in (CELL, "diagnose(Rows(), budget=0.2)")]
    notebook = NotebookClient(nbformat.v4.new_notebook(cells=cells)).execute()
    text, chart = notebook.cells[1].outputs
    shown = text.data["text/html"]
    assert "cell In[1], line 6" in shown and "&lt;b&gt;" in shown and "ipykernel" not in shown
    assert "Where the time goes" in chart.metadata["image/png"]["alt"]
