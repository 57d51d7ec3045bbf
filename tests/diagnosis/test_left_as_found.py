"""diagnose leaves no mark, whatever it is given and however it ends."""

import cProfile
import functools
import multiprocessing
import pstats
import random
import sys
import time
import tracemalloc
from collections import Counter
from itertools import count, cycle

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader, IterableDataset, get_worker_info

from loaderlab import diagnose, image_loader

forked = pytest.mark.skipif(sys.platform != "linux", reason="needs forked workers")
FORK = {"num_workers": 2, "multiprocessing_context": "fork"}
loads = 0


@functools.cache
def square(number):
    return number**2


class Stateful:
    shared = {}

    def __init__(self, path):
        self.path, self.file = path, open(path, "rb")  # noqa: SIM115
        self.calls, self.seen, self.order = 0, Counter({"before": 2}), [1]
        self.filled, self.visits = np.zeros(8, bool), torch.zeros(8)
        self.counter, self.rng = multiprocessing.Value("i"), np.random.default_rng(0)

    def __len__(self):
        return 8

    def __getitem__(self, index):
        global loads
        loads, self.calls, self.last = loads + 1, self.calls + 1, index
        self.seen[index] += 1
        self.order.append(index)
        self.filled[index] = self.visits[index] = self.shared[index] = 1
        self.counter.value += 1
        self.file.read(1)
        return self.rng.random() + np.random.rand() + random.random() + square(index)


def test_the_dataset_and_the_random_state_are_as_they_were(tmp_path):
    (tmp_path / "file").write_bytes(bytes(100))
    dataset, generator = Stateful(tmp_path / "file"), torch.Generator().manual_seed(1)

    def states():
        torch_states = torch.get_rng_state().tolist(), generator.get_state().tolist()
        return torch_states, random.getstate(), np.random.get_state()[1].tolist()

    before = states()
    diagnose(DataLoader(dataset, 2, shuffle=True, generator=generator), torch.sum, budget=0.2)
    assert states() == before
    assert (dataset.calls, dataset.seen, dataset.order) == (0, {"before": 2}, [1])
    assert not (hasattr(dataset, "last") or dataset.filled.any() or dataset.visits.any())
    assert (loads, Stateful.shared, square.cache_info().currsize) == (0, {}, 0)
    assert (dataset.file.tell(), dataset.counter.value) == (0, 0)
    assert dataset.rng.random() == np.random.default_rng(0).random()
    assert dataset.visits.resize_(100).shape == (100,)
    dataset.file.close()


def test_hooks_are_put_back_and_libraries_are_never_patched(made):
    def hook(*_):
        return None

    def load(index):
        assert (np.array, torch.tensor) == functions
        return index

    functions, previous = (np.array, torch.tensor), sys.gettrace()
    sys.settrace(hook), sys.setprofile(hook)
    try:
        diagnose(made(load), budget=0.05)
        assert sys.gettrace() is sys.getprofile() is hook and not tracemalloc.is_tracing()
    finally:
        sys.settrace(previous), sys.setprofile(None)
    with cProfile.Profile() as profiler:
        diagnose(made(load), budget=0.05)
        hook()
    assert "hook" in pstats.Stats(profiler).get_stats_profile().func_profiles


def test_an_image_loader_keeps_its_epoch(photos, blamed):
    examined, untouched = (image_loader(photos, train=True) for _ in range(2))
    assert blamed(examined, lambda batch: None) == {}
    assert torch.equal(next(iter(examined))[0], next(iter(untouched))[0])


@forked
def test_persistent_workers_are_neither_left_behind_nor_disturbed(made):
    loader = DataLoader(made(int), persistent_workers=True, **FORK)
    diagnose(loader, torch.sum, budget=0.2)
    assert multiprocessing.active_children() == []
    epoch = iter(loader)
    assert next(epoch) == 0
    workers = set(multiprocessing.active_children())
    diagnose(loader, torch.sum, budget=0.2)
    assert set(multiprocessing.active_children()) == workers
    assert torch.cat(list(epoch)).tolist() == [1, 2, 3, 4, 5, 6, 7]


@forked
@pytest.mark.parametrize("place", ["dataset", "worker", "collate", "step"])
def test_the_readers_error_comes_through_and_leaves_nothing(place, made):
    def failing(where):
        def function(value):
            if where == place or (place, where) == ("worker", "dataset") and get_worker_info():
                raise KeyError("no such label")
            return value

        return function

    loader = DataLoader(made(failing("dataset")), collate_fn=failing("collate"), **FORK)
    hooks = sys.gettrace(), sys.getprofile()
    with pytest.raises(KeyError, match="no such label") as caught:
        diagnose(loader, failing("step"), budget=0.2)
    assert caught.value and multiprocessing.active_children() == []
    assert (sys.gettrace(), sys.getprofile()) == hooks and not tracemalloc.is_tracing()


def test_a_one_shot_iterator_is_told_what_it_lost():
    batches = (np.full(3, number) for number in count())
    said = str(diagnose(batches, np.sum, budget=0.2))
    assert f"{next(batches)[0]} of its batches are now gone" in said
    short = diagnose(iter([np.ones(3)] * 3), np.sum, budget=0.2)
    assert short.max_gain is None and "ran out" in str(short) and "3 of its" in str(short)


@forked
def test_an_epoch_that_is_under_way_goes_on_from_where_diagnose_left_it(made):
    epoch = iter(DataLoader(made(int, 20), **FORK))
    said = str(diagnose(epoch, budget=0.2))
    rest = torch.cat(list(epoch)).tolist()
    assert f"{rest[0]} of its batches are now gone" in said and rest == list(range(rest[0], 20))


def test_the_work_is_cut_to_the_budget(made):
    class Endless(IterableDataset):
        def __iter__(self):
            return count()

    def slow(index):
        time.sleep(0.1)  # a slow network
        calls.put(index)
        return index

    calls = multiprocessing.SimpleQueue()
    diagnose(DataLoader(made(slow, 1000), 256), budget=0.3)
    calls.put(None)
    assert len(list(iter(calls.get, None))) <= 6
    for endless in (DataLoader(Endless(), 8), DataLoader(made(int), sampler=cycle(range(8)))):
        assert diagnose(endless, torch.sum, budget=0.2).findings == []
