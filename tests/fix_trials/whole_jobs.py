"""Jobs on several ranks, and jobs that are resumed.

Run under torchrun, this file is one rank's job.
"""

import io
import json
import os
import subprocess
import sys
from itertools import islice
from pathlib import Path
from unittest import mock

import torch
import torch.distributed as dist
from torch import nn
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import ConcatDataset, IterableDataset, Subset, TensorDataset

from fix_trials.loading import refused, ways


class Stream(IterableDataset):
    def __iter__(self):
        return iter(range(9))


def torchrun(count):
    """What each rank's `one_rank` returned."""
    loopback = {"linux": "lo", "darwin": "lo0"}.get(sys.platform)
    environment = os.environ | ({"GLOO_SOCKET_IFNAME": loopback} if loopback else {})
    command = [sys.executable, "-m", "torch.distributed.run", f"--nproc-per-node={count}"]
    command += ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    subprocess.run([*command, "-m", __name__], env=environment, check=True, timeout=200)
    return [json.loads(Path(f"{rank}.json").read_bytes()) for rank in range(count)]


def _numbered(count):
    """Two features, of which the larger is at the label's place in all but every third row."""
    numbers = torch.arange(count)
    features = nn.functional.one_hot(numbers % 2, 2) + numbers[:, None] / 1000
    return TensorDataset(features, (numbers + (numbers % 3 == 0)) % 2)


def _training(fix):
    workers = 1 if dist.get_world_size() == 2 else 0
    loader, _ = fix.make_loaders(range(23), range(5), 4, workers)
    next(iter(loader))  # a peek must not move one rank on
    epochs = [[batch.tolist() for batch in loader] for _ in range(2)]
    loader.sampler.set_epoch(0)
    return {"epochs": epochs, "again": [batch.tolist() for batch in loader]}


def _validation(fix):
    """The ranks end training with different BatchNorm statistics, of which rank 0's are right."""
    model = DistributedDataParallel(nn.BatchNorm1d(2))
    model(torch.rand(4, 2)).sum().backward()
    model.module.running_mean = torch.tensor([9.0 * dist.get_rank(), 0])
    model.module.running_var = torch.ones(2)
    refused("model.eval()", fix.accuracy, model, [])
    sets = [_numbered(count) for count in (1, 2, 7, 22)]  # some ranks get fewer batches, or none
    loaders = [fix.make_loaders(each, each, 3, 0, drop_last=True)[1] for each in sets]
    scores, ignored = torch.eye(2), torch.tensor([0, -100])
    assert fix.accuracy(nn.Identity().eval(), [(scores, ignored)]) == 1
    refused("two or more classes", fix.accuracy, nn.Identity().eval(), [(scores[:, :1], ignored)])
    wrapped = nn.Sequential(model).eval()  # as by torch.compile
    return {"accuracies": [fix.accuracy(wrapped, loader) for loader in loaders]}


def _resuming(fix):
    first, state = _steps(fix.Resumable(range(23), 4, 0), 4)
    return {"parts": first + _steps(_restored(fix, state, range(23), 4, 0), 5)[0]} | {
        "whole": _steps(fix.Resumable(range(23), 4, 0), 9)[0]
    }


def one_rank():
    import fix

    dist.init_process_group("gloo")
    found = _resuming(fix) if hasattr(fix, "Resumable") else _training(fix) | _validation(fix)
    Path(f"{dist.get_rank()}.json").write_text(json.dumps(found), "utf-8")
    dist.barrier()
    dist.destroy_process_group()


def several_ranks(fix):
    refused("IterableDataset", fix.make_loaders, Stream(), range(5), 2)
    for count in (1, 2, 3):
        ranks = torchrun(count)
        for rank in ranks:
            assert rank["accuracies"] == [0 / 1, 1 / 2, 4 / 7, 14 / 22]
            assert rank["epochs"][0] != rank["epochs"][1] and rank["again"] == rank["epochs"][0]
        for epoch in zip(*(rank["epochs"] for rank in ranks), strict=True):
            assert len({len(batches) for batches in epoch}) == 1  # or training would hang
            samples = [number for batches in epoch for batch in batches for number in batch]
            assert set(samples) == set(range(23)) and len(samples) < 23 + count


def _steps(loader, count):
    batches = (batch.tolist() for n in range(loader.first_epoch, 99) for batch in loader.epoch(n))
    return list(islice(batches, count)), loader.state_dict()


def _restored(fix, state, *arguments):
    torch.save(state, file := io.BytesIO())
    loader = fix.Resumable(*arguments)
    loader.load_state_dict(torch.load(io.BytesIO(file.getvalue())))
    return loader


class Recorded:
    def __init__(self):
        self.loaded = []

    def __len__(self):
        return 18

    def __getitem__(self, index):
        self.loaded.append(index)
        return index


def resuming(fix):
    dataset = ConcatDataset([range(10), Subset(range(10, 30), range(8))])  # 5 batches, one short
    whole, _ = _steps(fix.Resumable(dataset, 4, 0), 15)
    epochs = [sum(whole[start : start + 5], []) for start in (0, 5, 10)]
    assert all(sorted(epoch) == list(range(18)) for epoch in epochs) and epochs[0] != epochs[1]
    peeked = fix.Resumable(dataset, 4, 0)
    next(peeked.epoch(0))  # neither a peek nor an epoch that is cut short may use up batches
    assert [len(list(islice(peeked.epoch(n), cap))) for n, cap in enumerate((5, 3, 9))] == [5, 3, 5]
    assert _restored(fix, peeked.state_dict(), dataset, 4).first_epoch == 3  # no empty epoch
    assert len(list(fix.Resumable(dataset, 4, 0, drop_last=True).epoch(0))) == 4
    for workers in ways():
        stops = [(7, 3)] if workers else [(a, b) for a in range(7) for b in range(7)]
        for one, two in stops:  # at the start, middle and end of an epoch
            first, state = _steps(fix.Resumable(dataset, 4, workers), one)
            second, state = _steps(_restored(fix, state, dataset, 4, workers), two)
            third, _ = _steps(_restored(fix, state, dataset, 4, workers), 15 - one - two)
            assert first + second + third == whole

    recorded, (_, state) = Recorded(), _steps(fix.Resumable(dataset, 4, 0), 8)
    assert _steps(_restored(fix, state, recorded, 4, 0), 1)[0] == [recorded.loaded] == whole[8:9]
    refused("'samples': 18", _restored, fix, state, range(19), 4)
    refused("'batch': 4", _restored, fix, state, dataset, 8)
    refused("StatefulDataLoader", fix.Resumable, Stream(), 4)

    with mock.patch.dict(os.environ, WORLD_SIZE="2"):
        refused("init_process_group", fix.Resumable, dataset, 4)

    ranks = torchrun(2)
    assert all(rank["parts"] == rank["whole"] for rank in ranks)
    assert {n for rank in ranks for batch in rank["whole"][:3] for n in batch} == set(range(23))


if __name__ == "__main__":
    one_rank()
