"""Faults that show only over the epochs of a real job. Each job also runs with its fault mended."""

import os
import sys

import numpy as np
import pytest
import torch
from PIL import Image
from torch.utils.data import DataLoader, Subset

linux = pytest.mark.skipif(sys.platform != "linux", reason="needs forked workers")
CHANGED = "loading changes the stored data"
EPOCHS = """
import multiprocessing
faulty = sys.argv[1] == "faulty"

class Growing(Rows):
    def __init__(self):
        super().__init__(64)
        self.side = 2
        self.shared_side = multiprocessing.Value("i", 2)
        self.unused = 0
        self.calls = 0
    def __getitem__(self, index):
        self.calls += 1
        return torch.ones(self.current_side())
    def current_side(self):
        return self.side

class Mended(Growing):
    def current_side(self):
        return self.shared_side.value

data = Growing() if faulty else Mended()
sampler = DistributedSampler(data, 2, 0)
workers = {"num_workers": 1, "persistent_workers": True, "multiprocessing_context": "fork"}
train = DataLoader(data, 4, sampler=sampler, **workers)
valid = DataLoader(Rows(64), 16, sampler=DistributedSampler(data, 2, 0))  # never shuffled anew
ordered = DataLoader(Rows(64), 16)
time.sleep(4 if faulty else 0)  # building the model
for epoch in range(4):
    data.side = data.shared_side.value = data.unused = 2 + epoch
    data[0]  # a look at one sample
    if not faulty:
        sampler.set_epoch(epoch)
    for batch in train:
        time.sleep(0.01)
    list(valid), list(ordered)
"""


@linux
def test_an_order_that_never_changes_and_an_old_copy_of_the_dataset_are_found(job):
    job.write(EPOCHS)
    assert job.run(sys.executable, "train.py", "mended", seconds=99).faults == {}
    found = job.run(sys.executable, "train.py", "faulty", seconds=99)
    assert {each["lesson"] for each in found.report["findings"]} >= {"19", "12"}
    assert "for batch in train" in found.faults.pop("the shuffled order never changes")
    assert "self.side = 2" in found.faults.pop("workers keep an old copy of the dataset")
    assert found.faults == {} and "time.sleep(4 if faulty" in found.text


WASTEFUL = """
fork = {"num_workers": 1, "multiprocessing_context": "fork"}
train = DataLoader(Rows(delay=0.002), 4)
looked_at = DataLoader(Rows(delay=0.02), 4)
for number, batch in enumerate(train):
    if number < 90:
        continue
    time.sleep(0.01)
    next(iter(looked_at))
    if number % 5 == 0:
        slow_start = lambda worker: time.sleep(0.4)
        valid = DataLoader(Rows(8), 4, worker_init_fn=slow_start, persistent_workers=True, **fork)
        for batch in valid:
            time.sleep(0.01)
    if number == 110:
        break
"""


@linux
def test_each_way_of_wasting_a_loader_is_found_on_its_own_line(job):
    job.write(WASTEFUL)
    found = job.run(seconds=99)
    faults, lessons = found.faults, {f["fault"]: f["lesson"] for f in found.report["findings"]}
    assert lessons["batches loaded with no step"] == "20"
    assert lessons["passes dropped after one batch"] == "20"
    assert "enumerate(train)" in faults.pop("batches loaded with no step")
    assert "next(iter(looked_at))" in faults.pop("passes dropped after one batch")
    restarts = faults.pop("workers restarted every epoch")
    assert "valid = DataLoader(" in restarts and "started 5 times" in restarts and faults == {}


@linux
@pytest.mark.skipif((os.cpu_count() or 1) < 2, reason="needs two cores")
def test_workers_that_share_one_core_are_found(job):
    source = """
class Sorting(Rows):
    def __getitem__(self, index):
        return torch.rand(50_000).sort().values[0]

confine = lambda worker: os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
options = {"num_workers": 2, "multiprocessing_context": "fork", "worker_init_fn": confine}
for batch in DataLoader(Sorting(10**6), 8, **options):
    time.sleep(0.002)
"""
    job.write(source)
    assert "may use only 1" in job.run(seconds=2).faults["workers do not get the processor"]


class Stored:
    def __init__(self, store, load):
        self.store, self.load = store, load

    def __len__(self):
        return 16

    def __getitem__(self, index):
        return self.load(self.store, index)


def values():
    return np.random.default_rng(0).random((16, 9, 9), np.float32)


def in_place(store, index):
    row = store[index]
    row *= 0.5
    return row


def renumber(store, index):
    store[index]["label"] += 1
    return store[index]["label"]


def fill_once(store, index):
    if store[index] is None or isinstance(store[index], str) or not store[index].any():
        store[index] = values()[index]
    return store[index]


def remember(store, index):
    return store[index].setdefault("pixels", values()[index])


class Counting:
    def __init__(self):
        self.calls = 1

    def __call__(self):
        self.calls += 1
        return self.calls


def count_visits(store, index):
    store[index] += 1
    return index


@pytest.mark.parametrize(
    ("make", "load", "is_faulty"),
    [
        (values, in_place, True),
        (lambda: torch.from_numpy(values()), in_place, True),
        (lambda: list(values()), in_place, True),
        (lambda: dict(enumerate(values())), in_place, True),
        (lambda: [{"label": 3} for _ in range(16)], renumber, True),
        (values, lambda store, index: store[index] * 0.5, False),
        (lambda: 0 * values(), fill_once, False),
        (lambda: [None] * 16, fill_once, False),
        (lambda: ["a.npy"] * 16, fill_once, False),
        (lambda: [{"label": 3} for _ in range(16)], remember, False),
        (lambda: np.ones(16), count_visits, False),
        (lambda: [Counting(), Counting()], lambda store, index: store[index % 2](), False),
        (lambda: list(values()), lambda store, index: store.__setitem__(index, None) or 1, False),
    ],
)
def test_loading_that_changes_the_stored_data_is_told_from_a_cache(make, load, is_faulty, faults):
    found = faults(DataLoader(Subset(Stored(make(), load), range(8, 16)), 4), 0.05)
    assert list(found) == [CHANGED] * is_faulty and all("self.store" in p for p in found.values())


def test_images_that_are_decoded_on_first_use_have_not_changed(photos, faults):
    images = [Image.open(path) for path in photos * 2]
    assert faults(Stored(images, lambda store, index: store[index].getpixel((0, 0))), 0.05) == {}


@linux
def test_a_change_is_harmless_in_a_worker_that_ends_with_the_epoch(faults):
    options = {"num_workers": 1, "multiprocessing_context": "fork"}
    assert CHANGED not in faults(DataLoader(Stored(values(), in_place), 4, **options), 0.1)
    kept = DataLoader(Stored(values(), in_place), 4, persistent_workers=True, **options)
    assert CHANGED in faults(kept, 0.1)
