"""What happens in workers, and the faults that are found there."""

import random
import sys
import time
import zipfile
from collections import defaultdict

import albumentations
import h5py
import numpy as np
import pandas as pd
import pytest
import torch
from torch.utils.data import DataLoader, Dataset, IterableDataset, TensorDataset, get_worker_info

from loaderlab import diagnose

forked = pytest.mark.skipif(sys.platform != "linux", reason="needs forked workers")
FORK = {"num_workers": 2, "multiprocessing_context": "fork"}
KEPT = {**FORK, "persistent_workers": True}  # so that a busy machine's slow start is no finding
REPEATS, DUPLICATES = "repeated augmentations", "every worker repeats the dataset"
RESTARTS, SHARED = "workers restarted every epoch", "workers share an open file"
TABLE = np.random.default_rng(0).random((4000, 12), np.float32)
LABELS = np.random.default_rng(0).integers(0, 10, 4000)
DICE = random.Random(0)


@forked
def test_lines_that_run_in_workers_are_shown(made):
    values = np.random.default_rng(0).random(800_000)
    found = diagnose(DataLoader(made(lambda i: np.sort(values)[0]), 4, **KEPT), budget=0.4)
    assert "np.sort(values)" in found.hotspots[0].function and "2 workers" in str(found)


@forked
def test_the_tensors_and_bytes_that_a_batch_passes_are_counted(made):
    def as_it_is(samples):
        return samples

    dataset = made(lambda i: {"boxes": torch.ones(2, 4), "label": torch.tensor(i)})
    found = diagnose(DataLoader(dataset, 16, collate_fn=as_it_is, **KEPT), budget=0.4)
    assert "passes 32 tensors and 640 bytes" in str(found)
    assert found.hotspots[0].kind == "passing batches between processes"
    assert "return samples" in found.hotspots[0].function


class Noisy:
    def __init__(self):
        self.rng = np.random.default_rng(0)

    def __len__(self):
        return 8

    def __getitem__(self, index):
        return self.rng.random(3)


@forked
def test_repeated_augmentations_are_traced_to_their_generator(made, faults):
    def reseed(worker):
        get_worker_info().dataset.rng = np.random.default_rng(get_worker_info().seed)

    def by_index(index):
        DICE.seed(index)
        return DICE.random()

    assert "self.rng = np.random.default_rng(0)" in faults(DataLoader(Noisy(), **KEPT))[REPEATS]
    assert "DICE" in faults(DataLoader(made(lambda i: DICE.random() < 0.5), **KEPT))[REPEATS]
    assert faults(DataLoader(Noisy(), worker_init_fn=reseed, **KEPT)) == {}
    assert faults(DataLoader(Noisy()), 0.05) == {}
    assert faults(DataLoader(made(lambda i: torch.rand(1) < 0.5), **KEPT)) == {}
    assert faults(DataLoader(made(by_index), **KEPT)) == {}


@forked
def test_albumentations_is_blamed_exactly_when_its_workers_repeat_each_other(made, faults):
    noise = albumentations.Compose([albumentations.GaussNoise(p=1)])
    dataset = made(lambda i: noise(image=np.full((8, 8, 3), 128, np.uint8))["image"], 2)
    for prepare in None, lambda worker: noise.set_random_seed(get_worker_info().seed % 2**32):
        loader = DataLoader(dataset, worker_init_fn=prepare, **FORK)
        assert (REPEATS in faults(loader)) == torch.equal(*loader)


@forked
def test_a_seed_that_is_the_same_in_every_epoch_is_found(made, faults):
    dataset = made(lambda i: np.random.rand(), 10**6)
    assert REPEATS in faults(DataLoader(dataset, worker_init_fn=np.random.seed, **FORK), 2)


class Stream(IterableDataset):
    def __init__(self, make, sharded=False):
        self.make, self.sharded = make, sharded

    def __iter__(self):
        for index in range(4000):
            if not self.sharded or index % 2 == get_worker_info().id:
                yield self.make(index)


@forked
@pytest.mark.parametrize(
    "make",
    [
        int,
        lambda i: TABLE[i],
        lambda i: (torch.rand(3), f"{i}.jpg"),
        lambda i: (torch.rand(3), LABELS[i]),
    ],
)
def test_a_stream_that_every_worker_repeats_is_found(make, faults):
    assert "for index in" in faults(DataLoader(Stream(make), 64, **KEPT), 0.1)[DUPLICATES]
    assert faults(DataLoader(Stream(make, sharded=True), 64, **KEPT), 0.1) == {}


@forked
def test_a_counter_or_regular_labels_do_not_make_a_stream_repeated(faults):
    stream = Stream(lambda i: (torch.rand(3), i // 2, torch.tensor(i // 2 % 10)), sharded=True)
    assert faults(DataLoader(stream, 64, **KEPT), 0.1) == {}


def test_spawned_workers_that_start_in_every_epoch_are_found():
    rows = TensorDataset(torch.ones(40, 3))
    loader = DataLoader(rows, 4, num_workers=1, multiprocessing_context="spawn")
    found = diagnose(loader, budget=0.2)
    assert [finding.fault for finding in found.findings] == [RESTARTS]
    assert "persistent_workers=True" in str(found) and "passes 1 tensor and 48 bytes" in str(found)


@forked
def test_a_slow_start_matters_only_beside_a_short_epoch(made, faults):
    def connect(worker):
        time.sleep(0.4)

    assert list(faults(DataLoader(made(int, 4), worker_init_fn=connect, **FORK), 0.1)) == [RESTARTS]
    assert faults(DataLoader(made(int, 4), worker_init_fn=connect, **KEPT), 0.1) == {}
    assert faults(DataLoader(made(int, 10**9), worker_init_fn=connect, **FORK), 0.1) == {}


class Names(Dataset):
    def __init__(self, pack):
        self.names = pack([f"/photographs/of/things/{number:060}.jpg" for number in range(150_000)])

    def __len__(self):
        return len(self.names)

    def __getitem__(self, index):
        return len(self.names[index])


@forked
@pytest.mark.parametrize("pack", [list, lambda names: pd.Series(names, dtype=object)])
def test_python_objects_that_workers_copy_are_found(pack, faults):
    found = faults(DataLoader(Names(pack), 256, shuffle=True, **KEPT), 2)
    assert list(found) == ["workers copy the dataset"] and "self.names = pack(" in str(found)


@forked
def test_arrays_and_mapped_files_do_not_count_as_growth(tmp_path, made, faults):
    packed = Names(lambda names: np.array(names, "S"))
    assert faults(DataLoader(packed, 256, shuffle=True, **KEPT)) == {}
    images = [np.ones(100_000, np.uint8) for _ in range(500)]
    assert faults(DataLoader(made(lambda i: images[i].mean(), 500), 16, **KEPT)) == {}
    mapped = np.memmap(tmp_path / "rows", np.uint8, "w+", shape=(2000, 40_000))
    assert faults(DataLoader(made(lambda i: float(mapped[i].mean()), 2000), 64, **KEPT)) == {}


@forked
def test_a_cache_that_each_worker_fills_is_found(faults):
    class Caching:
        def __init__(self, limit):
            self.cache, self.limit = defaultdict(lambda: np.ones(100_000)), limit

        def __len__(self):
            return 400

        def __getitem__(self, index):
            return self.cache[index % self.limit][0]

    found = faults(DataLoader(Caching(400), 32, **KEPT), 1.5)
    assert "self.cache" in found["memory grows in each worker"]
    assert faults(DataLoader(Caching(20), 32, **KEPT)) == {}


class Archive(Dataset):
    def __init__(self, path):
        self.path, self.archive = path, zipfile.ZipFile(path)

    def __len__(self):
        return 500

    def __getitem__(self, index):
        return len(self.archive.read(str(index)))


@forked
def test_an_archive_that_workers_share_is_found_even_if_reading_it_fails(tmp_path, faults):
    def reopen(worker):
        dataset = get_worker_info().dataset
        dataset.archive = zipfile.ZipFile(dataset.path)

    with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
        for number in range(500):
            archive.writestr(str(number), DICE.randbytes(20_000))
    dataset = Archive(tmp_path / "all.zip")
    with dataset.archive:
        assert faults(DataLoader(dataset, 32, worker_init_fn=reopen, **KEPT)) == {}
        assert faults(DataLoader(dataset, 32), 0.05) == {}
        assert "zipfile.ZipFile(path)" in faults(DataLoader(dataset, 32, True, **KEPT))[SHARED]


@forked
def test_a_file_that_is_read_without_a_position_may_be_shared(tmp_path, made, faults):
    with h5py.File(tmp_path / "x.h5", "w") as file:
        file["x"] = TABLE
    with h5py.File(tmp_path / "x.h5") as file:
        assert faults(DataLoader(made(file["x"].__getitem__), 8, **KEPT)) == {}
