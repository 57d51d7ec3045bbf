"""diagnose leaves a loader as a training loop would, however it ends."""

import multiprocessing
import random
import sys
import time
from itertools import count
from pathlib import Path

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader, IterableDataset, get_worker_info

from loaderlab import diagnose, image_loader

forked = pytest.mark.skipif(sys.platform != "linux", reason="needs forked workers")
FORK = {"num_workers": 2, "multiprocessing_context": "fork"}


def test_a_cache_file_and_its_offsets_still_agree(tmp_path):
    class Appending:
        def __init__(self, file):
            self.file, self.offsets = file, {}

        def __len__(self):
            return 200

        def __getitem__(self, index):
            if index not in self.offsets:
                self.offsets[index] = len(self.offsets)
                self.file.write(bytes([index]))
            self.file.seek(self.offsets[index])
            return self.file.read(1)[0]

    with open(tmp_path / "cache", "a+b", buffering=0) as file:
        dataset = Appending(file)
        diagnose(DataLoader(dataset, 8, shuffle=True), budget=0.1)
        assert [dataset[index] for index in range(200)] == list(range(200))


def test_the_one_shard_that_a_dataset_keeps_open_stays_open(tmp_path):
    class Sharded:
        shard = file = None

        def __len__(self):
            return 40

        def __getitem__(self, index):
            if self.shard != index // 10:
                self.file and self.file.close()
                self.shard, self.file = index // 10, open(tmp_path / str(index // 10), "rb")  # noqa: SIM115
            self.file.seek(index % 10)
            return self.file.read(1)[0]

    for shard in range(4):
        (tmp_path / str(shard)).write_bytes(bytes(range(10 * shard, 10 * shard + 10)))
    dataset = Sharded()
    dataset[0]
    diagnose(dataset, budget=0.1)
    assert [dataset[index] for index in range(40)] == list(range(40))
    dataset.file.close()


@forked
def test_with_workers_the_main_process_loads_nothing(made):
    loaded = []
    diagnose(DataLoader(made(lambda i: loaded.append(i) or i), 4, **FORK), torch.sum, budget=0.2)
    assert loaded == []


def test_global_generators_hooks_and_dataloader_are_put_back(made):
    def state():
        generators = random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state()
        return *generators[:2], generators[2].tolist(), DataLoader.__iter__

    def hook(*_):
        return None

    dataset = made(lambda i: random.random() + np.random.rand() + torch.rand(1))
    before, previous = state(), sys.gettrace()
    sys.settrace(hook), sys.setprofile(hook)
    try:
        diagnose(DataLoader(dataset, 2, shuffle=True), torch.sum, budget=0.1)
        assert sys.gettrace() is sys.getprofile() is hook
    finally:
        sys.settrace(previous), sys.setprofile(None)
    assert state() == before


@pytest.mark.parametrize("workers", [0, pytest.param(2, marks=forked)])
def test_an_image_loader_keeps_its_epoch(photos, workers):
    options = {"train": True, "size": 32, "batch_size": 4}
    examined = image_loader(photos, workers=workers, start_method="fork", **options)
    untouched = image_loader(photos, **options)
    examined.set_epoch(3), untouched.set_epoch(3)
    assert diagnose(examined, lambda batch: None, budget=0.3).findings == []
    assert torch.equal(next(iter(examined))[0], next(iter(untouched))[0])


def test_the_step_gets_the_batches_that_the_loader_gives(made):
    seen = set()
    loader = DataLoader(made(int, 10), 4, drop_last=True, collate_fn=tuple)
    diagnose(loader, seen.add, budget=0.3)
    assert (0, 1, 2, 3) in seen and seen <= {(0, 1, 2, 3), (4, 5, 6, 7)}


@forked
def test_persistent_workers_are_neither_left_behind_nor_disturbed(made):
    others = set(multiprocessing.active_children())
    loader = DataLoader(made(int, 8), persistent_workers=True, **FORK)
    diagnose(loader, torch.sum, budget=0.1)
    assert set(multiprocessing.active_children()) <= others
    epoch = iter(loader)
    assert next(epoch) == 0
    diagnose(loader, torch.sum, budget=0.1)
    assert torch.cat(list(epoch)).tolist() == [1, 2, 3, 4, 5, 6, 7]


@pytest.mark.parametrize("workers", [{}, pytest.param(FORK, marks=forked)])
@pytest.mark.parametrize("place", ["dataset", "collate", "step"])
def test_the_users_error_comes_through_and_leaves_nothing(place, workers, made):
    def failing(where):
        def function(value):
            if where == place:
                raise KeyError("no such label")
            return value

        return function

    loader = DataLoader(made(failing("dataset")), collate_fn=failing("collate"), **workers)
    hooks, others = (sys.gettrace(), sys.getprofile()), set(multiprocessing.active_children())
    with pytest.raises(KeyError, match="no such label") as caught:
        diagnose(loader, failing("step"), budget=0.1)
    assert caught.value and set(multiprocessing.active_children()) <= others
    assert (sys.gettrace(), sys.getprofile()) == hooks


def test_objects_that_refuse_to_be_inspected_do_no_harm(made):
    class Lazy:
        __slots__ = ()

        def __getattribute__(self, name):
            raise RuntimeError("not loaded yet")

    lazy = Lazy()
    assert diagnose(made(lambda i: (lazy, i)[1]), budget=0.05).seconds_per_sample > 0


@forked
def test_a_worker_init_fn_reaches_the_dataset_itself(made):
    def prepare(worker):
        assert type(get_worker_info().dataset) is made
        get_worker_info().dataset.load = int

    assert diagnose(DataLoader(made(None), worker_init_fn=prepare, **FORK), budget=0.1).hotspots


def test_an_iterator_is_told_what_it_lost_and_goes_on():
    batches = (np.full(3, number) for number in count())
    said = " ".join(str(diagnose(batches, np.sum, budget=0.1)).split())
    assert f"and {next(batches)[0]} of its batches are gone" in said


@forked
def test_a_generator_round_a_loader_goes_on_from_where_it_was_left(made):
    def batches():
        yield from DataLoader(made(int, 80), **FORK)

    epoch = batches()
    said = " ".join(str(diagnose(epoch, budget=0.2)).split())
    rest = torch.cat(list(epoch)).tolist()
    assert f"and {rest[0]} of its batches are gone" in said and rest == list(range(rest[0], 80))


@pytest.mark.parametrize("workers", [{}, pytest.param(FORK, marks=forked)])
def test_a_loader_with_an_iterator_of_its_own_gives_its_own_batches(workers, made):
    class Negating(DataLoader):
        def _get_iterator(self):
            return (-batch for batch in super()._get_iterator())

    loader, seen = Negating(made(lambda i: i + 1, 10**6), **workers), []
    assert "loading samples" in diagnose(loader, seen.append, budget=0.3).parts
    assert seen and all(batch < 0 for batch in seen)


@forked
def test_workers_that_were_started_earlier_are_admitted_to_be_unseen(made):
    class Infinite(DataLoader):
        def __init__(self, *arguments, **options):
            super().__init__(*arguments, **options)
            self.iterator = super().__iter__()

        def __iter__(self):
            yield from self.iterator

    text = str(diagnose(Infinite(made(lambda i: time.sleep(0.01) or i, 9999), **FORK), budget=0.2))
    assert "could not see inside the workers" in text and "network" not in text


@pytest.mark.parametrize("workers", [{}, pytest.param(FORK, marks=forked)])
def test_a_stream_of_label_and_image_works_on_a_system_that_counts_nothing(workers, monkeypatch):
    class Stream(IterableDataset):
        def __iter__(self):
            return ([label, torch.ones(3, 9, 9)] for label in range(99))

    monkeypatch.setattr("loaderlab.diagnosis.probe.counters.SELF", Path("absent"))
    monkeypatch.delattr("psutil.Process.io_counters", raising=False)
    assert "returns 980 bytes" in str(diagnose(DataLoader(Stream(), 3, **workers), budget=0.1))
