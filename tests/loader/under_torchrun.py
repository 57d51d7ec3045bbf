"""Run by test_ranks.py, as three processes that each seed torch differently."""

import json
import sys
from pathlib import Path

import torch
import torch.distributed as dist
from torch.utils.data import SubsetRandomSampler, WeightedRandomSampler

from loaderlab import image_loader

out, paths = Path(sys.argv[1]), sys.argv[2:]


def loader(**options):
    return image_loader(paths, size=16, batch_size=3, **options)


torch.manual_seed(5)
early = loader(sampler=SubsetRandomSampler(range(7)))  # before there is a group
dist.init_process_group("gloo")
rank = dist.get_rank()
torch.manual_seed(10 + rank)
loaders = {
    "training": loader(train=True),
    "own seed": loader(train=True, seed=rank),
    "evaluation": loader(),
    "early": early,
    "subset": loader(train=True, sampler=SubsetRandomSampler(range(1, 10))),
    "own generator": loader(
        sampler=SubsetRandomSampler(range(8), torch.Generator().manual_seed(rank))
    ),
    "same generator": loader(
        sampler=SubsetRandomSampler(range(8), torch.Generator().manual_seed(0))
    ),
    "weighted": loader(train=True, sampler=WeightedRandomSampler([1] * 10, 9, replacement=False)),
    "already shared": loader(sampler=range(rank, 10, 3)),
    "whole": loader(sampler=[4, 2], shard=False),
}
torch.manual_seed(20 + rank)
loaders["seeded again"] = loader(train=True)
loaders["subset again"] = loader(train=True, sampler=SubsetRandomSampler(range(1, 10)))
if rank == 1:  # one process alone may look
    next(iter(loaders["training"]))
    next(iter(loaders["subset"]))
    next(iter(loaders["same generator"]))
dist.barrier()
seen = {}
for name, one in loaders.items():
    seen[name] = [[indices.tolist() for _, indices in one] for _ in range(2)]
    assert len(one) == len(seen[name][0]), name
(out / f"{rank}.json").write_text(json.dumps(seen), encoding="utf-8")
dist.barrier()
dist.destroy_process_group()
