"""How an epoch is shared among distributed processes."""

import json
import subprocess
from datetime import timedelta
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from ranks import TORCHRUN, be_rank, use_loopback

from loaderlab import image_loader
from loaderlab.loader import given_sampler
from loaderlab.loader.shares import Share


@given(st.integers(1, 60), st.integers(1, 8), st.integers(1, 9), st.booleans(), st.booleans())
def test_shares_cover_the_epoch_in_equally_many_batches(total, processes, size, train, drop_last):
    shares = [Share(total, processes, rank, train, size, drop_last) for rank in range(processes)]
    batches = [share.batches(share.of(list(range(total)))) for share in shares]
    found = sorted(index for own in batches for batch in own for index in batch)
    assert all(0 < len(batch) <= size for own in batches for batch in own)
    if not drop_last:
        assert sorted(set(found)) == list(range(total)) and len(found) < total + processes
    assert train or len(found) == len(set(found))
    possible = any(n * processes <= total <= n * processes * size for n in range(1, 61))
    assert len(set(map(len, batches))) == 1 or not (possible or train or drop_last)


def test_three_real_processes(web, tmp_path, monkeypatch):
    use_loopback(monkeypatch)
    script = Path(__file__).with_name("under_torchrun.py")
    command = [*TORCHRUN, "--nproc-per-node=3", script, tmp_path, *web[:10]]
    subprocess.run(command, check=True, timeout=240)
    seen = [json.loads((tmp_path / f"{rank}.json").read_bytes()) for rank in range(3)]

    def epoch(name, number):
        return [index for rank in seen for batch in rank[name][number] for index in batch]

    for number in range(2):
        for name, wanted in {
            "evaluation": range(10),
            "early": range(7),
            "subset": range(1, 10),
            "own generator": range(8),
            "same generator": range(8),
            "already shared": range(10),
            "whole": [2, 2, 2, 4, 4, 4],
        }.items():
            assert sorted(epoch(name, number)) == list(wanted), name
        for name in ("training", "own seed", "seeded again"):
            assert len(epoch(name, number)) == 12 and len(set(epoch(name, number))) == 10, name
        assert len(set(epoch("weighted", number))) == len(epoch("weighted", number)) == 9
    assert [len(rank["evaluation"][0]) for rank in seen] == [2, 2, 2]
    for name in ("training", "subset", "own generator"):
        assert epoch(name, 0) != epoch(name, 1)
    assert epoch("training", 0) != epoch("seeded again", 0)
    assert epoch("subset", 0) != epoch("subset again", 0)


def test_a_sampler_that_cannot_be_shared_is_refused(photos, monkeypatch):
    class Endless:
        def __iter__(self):
            while True:
                yield 0

    assert next(iter(image_loader(photos, sampler=Endless(), batch_size=2)))[1].tolist() == [0, 0]
    be_rank(0, monkeypatch)
    with pytest.raises(ValueError, match="no length.*shard=False"):
        image_loader(photos, sampler=Endless())
    monkeypatch.setattr(given_sampler, "PATIENCE", timedelta(seconds=0.05))
    with pytest.raises(RuntimeError, match="one process alone, pass shard=False"):
        list(image_loader(photos, sampler=[0, 1]))
