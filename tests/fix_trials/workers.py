"""The fixes that are about the workers themselves."""

import os
import sys
from pathlib import Path

import numpy as np
import psutil
from torch.utils.data import DataLoader, DistributedSampler, IterableDataset

from .loading import Calls, Numbered, every_way, ways


def mark(worker_id):
    os.environ["STARTED_BY_THE_READER"] = "1"


def state():
    import cv2
    from threadpoolctl import threadpool_info

    threads = max(cv2.getNumThreads(), *(pool["num_threads"] for pool in threadpool_info()))
    return os.getpid(), threads, "STARTED_BY_THE_READER" in os.environ


class Stream(IterableDataset):
    def __iter__(self):
        return iter(range(3))


def settings(fix):
    dataset = Numbered(Calls(state, [[]] * 20))
    for workers in ways():
        loader = fix.training_loader(dataset, 1, workers, worker_init_fn=mark)
        epochs = [[(int(index), *map(int, rest)) for index, rest in loader] for _ in range(2)]
        first, second = ([sample[0] for sample in epoch] for epoch in epochs)
        assert sorted(first) == sorted(second) == list(range(20)) and first != second
        _, processes, threads, marked = map(set, zip(*epochs[0], *epochs[1], strict=True))
        assert not workers or (len(processes), threads, marked) == (2, {1}, {1})
    shares = [DistributedSampler(range(8), 2, rank) for rank in range(2)]
    ranks = [fix.training_loader(range(8), 1, 0, sampler=share) for share in shares]
    assert sorted(int(batch) for loader in ranks for batch in loader) == list(range(8))
    (batch,) = fix.training_loader(range(99), 99, 0, sampler=None)
    assert batch.tolist() != sorted(batch.tolist()) == list(range(99))
    assert [batch.tolist() for batch in fix.training_loader(Stream(), 2, 0)] == [[0, 1], [2]]


def private_megabytes(_batch):
    return psutil.Process().memory_full_info().uss / 1e6


def _last_memory(dataset, method):
    batches = np.array_split(np.random.default_rng(0).permutation(len(dataset))[:20_000], 4)
    options = {"num_workers": 1, "multiprocessing_context": method}
    return list(
        DataLoader(dataset, batch_sampler=batches, collate_fn=private_megabytes, **options)
    )[-1]


def paths(fix):
    names = ["a.jpg", "cafés/crème brûlée .JPG", "猫/" + "long" * 50, " padded ", Path("b/c.png")]
    names += [os.fsdecode(b"latin-\xe9.jpg")] if sys.platform == "linux" else []
    for index, (name,) in every_way(fix.Paths(names)):
        assert name == str(names[index])
    assert list(fix.Paths(iter(names))) == list(map(str, names))
    if sys.platform == "linux":
        many = [f"{'folder/' * 25}{number}.jpg" for number in range(200_000)]  # 37 MB of letters
        assert _last_memory(many, "fork") - _last_memory(fix.Paths(many), "fork") > 20
        one = _last_memory(fix.Paths(many[:4]), "spawn")
        assert _last_memory(fix.Paths(many), "spawn") - one < 15
