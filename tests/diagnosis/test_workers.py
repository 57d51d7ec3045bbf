"""Faults of the loader's settings and of its workers."""

import multiprocessing
import random
import sys
import time
from collections import defaultdict

import h5py
import numpy as np
import pytest
import torch
from torch.utils.data import (
    BatchSampler,
    DataLoader,
    IterableDataset,
    SequentialSampler,
    TensorDataset,
    get_worker_info,
)

from loaderlab import diagnose, image_loader

forked = pytest.mark.skipif(sys.platform != "linux", reason="needs forked workers")
FORK = {"num_workers": 2, "multiprocessing_context": "fork"}
REPEATS, DUPLICATES = "repeated augmentations", "every worker repeats the dataset"
TABLE = np.random.default_rng(0).random((4000, 12), np.float32)
DICE = random.Random(0)


class Noisy:
    def __init__(self):
        self.rng = np.random.default_rng(0)

    def __len__(self):
        return 8

    def __getitem__(self, index):
        return self.rng.random(3)


def reseed(worker):
    get_worker_info().dataset.rng = np.random.default_rng(get_worker_info().seed)


@forked
def test_repeated_augmentations_are_traced_to_their_generator(made, blamed):
    assert "self.rng = np.random.default_rng(0)" in blamed(DataLoader(Noisy(), **FORK))[REPEATS]
    assert list(blamed(Noisy())) == [REPEATS]
    assert blamed(DataLoader(Noisy(), worker_init_fn=reseed, **FORK)) == {}
    assert blamed(DataLoader(Noisy())) == {}
    assert "DICE" in blamed(DataLoader(made(lambda i: DICE.random() < 0.5), **FORK))[REPEATS]
    assert blamed(DataLoader(made(lambda i: torch.rand(1) < 0.5), **FORK)) == {}


@forked
def test_a_seed_that_is_the_same_in_every_epoch_is_found(made):
    loader = DataLoader(made(lambda i: np.random.rand()), worker_init_fn=np.random.seed, **FORK)
    (found,) = diagnose(loader, budget=0.4).findings
    assert "in every epoch" in found.evidence


@forked
def test_a_loader_without_a_worker_init_fn_is_not_told_to_use_one(photos):
    def dim(crop):
        return crop // DICE.randint(1, 99)

    loader = image_loader(photos, size=32, transform=dim, workers=2, start_method="fork")
    (found,) = diagnose(loader, budget=1).findings
    assert found.fault == REPEATS and "worker_init_fn" not in found.evidence


class Stream(IterableDataset):
    def __init__(self, length, make, sharded=False):
        self.length, self.make, self.sharded = length, make, sharded

    def __iter__(self):
        me = get_worker_info() if self.sharded else None
        for index in range(me.id if me else 0, self.length, me.num_workers if me else 1):
            yield self.make(index)


@forked
@pytest.mark.parametrize(
    ("length", "make"),
    [
        (10**12, lambda i: TABLE[i % 4000] + i),
        (10**12, lambda i: (torch.rand(3), f"{i}.jpg")),
        (100, lambda i: torch.rand(3)),
        (100, lambda i: i // 2 % 2),
    ],
)
def test_a_stream_that_every_worker_repeats_is_found(length, make, blamed):
    assert (
        "for index in" in blamed(DataLoader(Stream(length, make), 4, **FORK), budget=1)[DUPLICATES]
    )
    assert blamed(DataLoader(Stream(length, make, sharded=True), 4, **FORK)) == {}
    assert blamed(DataLoader(Stream(length, make), 4), budget=0.1) == {}


def test_a_stream_that_yields_all_of_a_shard_is_not_blamed(tmp_path, blamed):
    np.save(tmp_path / "shard.npy", np.tile(TABLE, 8))

    class Rows(IterableDataset):
        def __iter__(self):
            rows = np.load(tmp_path / "shard.npy")
            for row in range(len(rows)):
                yield rows[row]

    assert blamed(DataLoader(Rows(), 64)) == {}


def test_restarted_workers_are_found_and_more_are_not_advised(blamed):
    rows, spawn = TensorDataset(torch.ones(40, 3)), {"multiprocessing_context": "spawn"}
    slow = diagnose(DataLoader(rows, 4, num_workers=1, **spawn), budget=0.4)
    assert [found.fault for found in slow.findings] == ["workers restarted every epoch"]
    assert "persistent_workers=True" in str(slow) and "more workers" not in str(slow).lower()
    assert blamed(DataLoader(rows, 4, num_workers=1, persistent_workers=True, **spawn)) == {}
    assert multiprocessing.active_children() == []


@forked
def test_a_slow_worker_init_fn_matters_only_beside_a_short_epoch(made, blamed):
    def connect(worker):
        time.sleep(0.4)

    assert list(blamed(DataLoader(made(int), worker_init_fn=connect, **FORK))) == [
        "workers restarted every epoch"
    ]
    assert blamed(DataLoader(made(int, 10**9), worker_init_fn=connect, **FORK)) == {}


class Names:
    def __init__(self, pack):
        self.names = pack([f"/photographs/of/things/{number:060}.jpg" for number in range(150_000)])

    def __len__(self):
        return len(self.names)

    def __getitem__(self, index):
        return len(self.names[index])


@forked
@pytest.mark.parametrize("pack", [list, lambda names: np.array(names, object)])
def test_python_objects_that_workers_copy_are_found(pack, blamed):
    found = blamed(DataLoader(Names(pack), 16, shuffle=True, **FORK), budget=1)
    assert list(found) == ["workers copy the dataset"] and "self.names = pack(" in str(found)


@forked
def test_arrays_and_mapped_files_do_not_count_as_growth(tmp_path, made, blamed):
    packed = Names(lambda names: np.array(names, "S"))
    assert blamed(DataLoader(packed, 16, shuffle=True, **FORK)) == {}
    mapped = np.memmap(tmp_path / "rows", np.uint8, "w+", shape=(2000, 20_000))
    assert blamed(DataLoader(made(lambda i: np.array(mapped[i]), 2000), 16, **FORK)) == {}


@pytest.mark.parametrize("start", ["fork", "spawn"] if sys.platform == "linux" else ["spawn"])
def test_a_cache_that_each_worker_fills_is_found(start, blamed):
    workers = {"num_workers": 2, "multiprocessing_context": start, "persistent_workers": True}

    class Caching:
        def __init__(self, limit):
            self.cache, self.limit = defaultdict(lambda: np.ones(10_000)), limit

        def __len__(self):
            return 4000

        def __getitem__(self, index):
            return self.cache[index % self.limit][:2000] + index

    found = blamed(DataLoader(Caching(4000), 16, **workers), budget=1)
    assert "self.cache" in found["memory grows in each worker"]
    assert blamed(DataLoader(Caching(20), 16, **workers)) == {}


def test_small_rows_fetched_singly_are_found(tmp_path, made, blamed):
    class AtOnce(TensorDataset):
        def __getitems__(self, indices):
            return self[indices]

    rows = made(lambda i: (torch.from_numpy(TABLE[i, 1:]), TABLE[i, 0]), len(TABLE))
    assert "batch_size=128" in blamed(DataLoader(rows, 128))["a row at a time"]
    with h5py.File(tmp_path / "rows.h5", "w") as file:
        stored = file.create_dataset("rows", data=TABLE)
        assert list(blamed(DataLoader(made(lambda i: stored[i], 4000), 64))) == ["a row at a time"]
    batches = BatchSampler(SequentialSampler(rows), 128, False)
    assert blamed(DataLoader(rows, None, sampler=batches)) == {}
    assert blamed(DataLoader(AtOnce(torch.from_numpy(TABLE)), 128, collate_fn=tuple)) == {}
    assert blamed(DataLoader(TensorDataset(torch.ones(256, 3, 64, 64)), 128)) == {}


@forked
def test_a_dataset_that_needs_its_worker_init_fn_is_examined_in_a_worker(tmp_path, blamed):
    class Opened:
        def __len__(self):
            return 64

        def __getitem__(self, index):
            return self.file["x"][:][index]

    def open_file(worker):
        get_worker_info().dataset.file = h5py.File(tmp_path / "x.h5")

    with h5py.File(tmp_path / "x.h5", "w") as file:
        file["x"] = np.random.default_rng(0).random((64, 4000))
    found = blamed(DataLoader(Opened(), 4, worker_init_fn=open_file, **FORK))
    assert 'self.file["x"][:][index]' in found["full decode for a small crop"]
