"""What diagnose accepts, and what it says."""

import importlib
import time

import nbformat
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from nbclient import NotebookClient
from torch.utils.data import DataLoader
from torchvision import datasets, transforms

from loaderlab import diagnose
from loaderlab.diagnosis.values import count_values, fingerprint

CLOUD = np.random.default_rng(0).random((200_000, 3))


def preprocess(cloud):
    return np.sort(cloud, axis=0)


def test_the_readers_line_leads_with_its_callers(tmp_path, monkeypatch, made):
    helper = "import numpy\n\ndef order(x):\n    return numpy.sort(\n        x, axis=0\n    )\n"
    (tmp_path / "my_tools.py").write_bytes(helper.encode())
    monkeypatch.syspath_prepend(tmp_path)
    tools = importlib.import_module("my_tools")
    found = diagnose(made(lambda i: tools.order(CLOUD[i:])), budget=0.3)
    lines = str(found).splitlines()
    assert lines[2].endswith("%  my_tools.py:4  return numpy.sort(x, axis=0)")
    assert "called from test_report.py:" in lines[3] and "return self.load(index)" in lines[4]
    assert found.hotspots[0].share > 0.7 and str(tmp_path) not in str(found)
    assert "does not mean that loading is fast" in " ".join(lines) and found.findings == []


def test_the_step_decides_whether_waste_matters(made):
    slow = DataLoader(made(lambda i: preprocess(CLOUD)[i : i + 99]), 2)
    waiting = diagnose(slow, torch.sum, budget=0.4)
    assert waiting.input_bound and waiting.max_gain.low > 10 and "Lesson 06" in str(waiting)
    function, share, calls = waiting.hotspots[0]
    assert "preprocess" in function and "sort" in function and share > 0.5 and calls == 1
    ((fault, lesson, evidence),) = waiting.findings
    assert (fault, lesson) == ("repeated preprocessing", "06") and "cache" in evidence
    wasteful = DataLoader(made(lambda i: CLOUD[i : i + 9000].astype(np.float64)))
    busy = diagnose(wasteful, lambda batch: time.sleep(0.04), budget=1)  # a step on a GPU
    assert busy.input_bound is False and busy.findings == []


def test_a_librarys_dataset_is_broken_into_its_transforms(photos):
    def folder(*steps):
        return datasets.ImageFolder(photos[0].parents[1], transforms.Compose(steps))

    jitter, crop = transforms.ColorJitter(0.3, 0.3, 0.3, 0.1), transforms.RandomCrop(128)
    slow = diagnose(DataLoader(folder(jitter, crop, transforms.ToTensor()), 4), budget=0.4)
    assert [found.fault for found in slow.findings] == ["work before the crop"]
    rows = [" ".join(line.split()[1:]) for line in str(slow).splitlines()]
    assert "ColorJitter 451x300 RGB image, uint8" in rows
    assert "ToTensor 128x128 RGB image, uint8" in rows
    assert diagnose(folder(crop, jitter, transforms.ToTensor()), budget=0.4).findings == []


def test_a_wrapper_is_seen_through_and_its_own_lines_count(made, blamed):
    class Wrapper:
        def __init__(self, loader):
            self.loader = loader

        def __iter__(self):
            for batch in self.loader:
                yield torch.tensor(batch.tolist())

    loader = DataLoader(made(lambda i: CLOUD[i : i + 2000]), 4)
    wrapper = Wrapper(loader)
    assert "batch.tolist()" in blamed(wrapper)["nested lists"] and wrapper.loader is loader


def test_batches_are_called_batches():
    def batches():
        for start in range(50):
            yield preprocess(CLOUD)[start : start + 32]

    for data in (batches, batches()):
        found = diagnose(data, budget=0.3)
        assert str(found).startswith("One batch takes") and "sample" not in str(found)
        assert [finding.lesson for finding in found.findings] == ["06"]
    assert str(diagnose(DataLoader([np.ones((8, 3))], None), budget=0.1)).startswith("One batch")


def test_misuse_is_explained():
    for wrong in ("folder", 3, {"train": []}):
        with pytest.raises(TypeError, match="Dataset or DataLoader"):
            diagnose(wrong)
    for empty in ([], iter([]), DataLoader([1], 2, drop_last=True)):
        with pytest.raises(ValueError, match="empty"):
            diagnose(empty)
    with pytest.raises(ValueError, match="budget"):
        diagnose([1], budget=-1)
    with pytest.raises(TypeError, match="step"):
        diagnose([1], "step")


@given(st.lists(st.lists(st.integers(0, 255), min_size=1, max_size=9), min_size=1, max_size=9))
def test_counts_and_fingerprints_depend_on_the_values_alone(rows):
    arrays = [np.array(row, np.uint8) for row in rows]
    tensors = dict(enumerate(map(torch.tensor, arrays)))
    assert count_values(rows) == count_values(tensors) == sum(map(len, rows))
    assert fingerprint(arrays) == fingerprint(tensors)
    arrays[-1][-1] ^= 1
    assert fingerprint(arrays) != fingerprint(tensors)


CELL = r"""
import numpy as np
from loaderlab import diagnose
class Rows:
    def __len__(self): return 8
    def __getitem__(self, i):
        return "$\\no{$<b>", np.sort(np.random.rand(99999))
"""


def test_a_notebook_gets_its_cell_its_text_as_text_and_a_chart():
    cells = [nbformat.v4.new_code_cell(code) for code in (CELL, "diagnose(Rows(), budget=0.2)")]
    notebook = NotebookClient(nbformat.v4.new_notebook(cells=cells)).execute()
    text, chart = notebook.cells[1].outputs
    shown = text.data["text/html"]
    assert "cell In[1], line 6" in shown and "&lt;b&gt;" in shown and "ipykernel" not in shown
    assert "Where the time goes" in chart.metadata["image/png"]["alt"]
