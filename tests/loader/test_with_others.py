"""image_loader and pack with Lightning, Accelerate, timm and WebDataset. Needs the `real` extra."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from ranks import TORCHRUN, use_loopback

from loaderlab import image_loader, pack, read_rgb


def two_processes(launcher, script, paths, folder):
    command = [*launcher, Path(__file__).with_name(script), folder, *paths]
    subprocess.run(command, check=True, timeout=400, cwd=folder)
    return [json.loads((folder / f"{rank}.json").read_bytes()) for rank in (0, 1)]


def alone(paths, epoch=0, **options):
    """Each index with the sum of its crop, from a plain loop in one process."""
    loader = image_loader(paths, size=16, seed=0, **options)
    loader.set_epoch(epoch)
    return sorted([int(i), float(image.sum())] for b in loader for image, i in zip(*b, strict=True))


def test_lightning_shares_each_epoch_and_resumes_at_the_right_one(photos, tmp_path, monkeypatch):
    pytest.importorskip("lightning")
    use_loopback(monkeypatch)
    zero, one = two_processes([sys.executable], "under_lightning.py", photos, tmp_path)

    def both(model, key):
        return sorted(zero[model][key] + one[model][key])

    for epoch in range(3):
        for model in ("before", "reloaded"):
            assert both(model, str(epoch)) == alone(photos, epoch, train=True), (model, epoch)
        assert both("before", f"validation {epoch}") == alone(photos[:5])
    assert len({str([index for index, _ in epoch]) for epoch in zero["reloaded"].values()}) == 3
    assert zero["resumed"] == {"2": zero["reloaded"]["2"]}
    assert both("before", "predicted") == alone(photos[:7])
    assert [index for index, _ in both("sampler", "0")] == [0, 1, 2, 3]
    assert [index for index, _ in both("share", "0")] == list(range(8))
    assert zero["whole"] == one["whole"] and len(zero["whole"]["0"]) == 8
    for epoch in (30, 31):
        assert sorted(zero["whole"][f"fabric {epoch}"]) == alone(photos, epoch, train=True)


def test_accelerate_gathers_accumulates_and_skips(web, tmp_path, monkeypatch):
    pytest.importorskip("accelerate")
    use_loopback(monkeypatch)
    paths = web[:11]
    zero, one = two_processes(TORCHRUN, "under_accelerate.py", paths, tmp_path)
    assert zero["gathered"] == one["gathered"] == alone(paths)
    assert zero["steps"] == one["steps"] == [False, True, True]
    assert {index for index, _ in zero["own seeds"] + one["own seeds"]} == set(range(11))
    passes = (rank["epochs"] + rank["late"] for rank in (zero, one))
    for epoch, ours, theirs in zip((1, 2, 30, 31), *passes, strict=True):
        assert sorted(map(list, {*map(tuple, ours + theirs)})) == alone(paths, epoch, train=True)
        assert len(ours) == len(theirs) == 6
    assert [rank["resumed"] == rank["epochs"][0][2:] for rank in (zero, one)] == [True, True]


@pytest.mark.parametrize(
    ("size", "crop_pct", "interpolation"),
    [
        (224, 0.95, "bicubic"),
        (288, 1.0, "bicubic"),
        ((160, 240), 0.9, "bicubic"),
        (299, 0.875, "bilinear"),
    ],
)
def test_evaluation_is_timms(size, crop_pct, interpolation, web):
    timm = pytest.importorskip("timm")
    settings = {"crop_pct": crop_pct, "interpolation": interpolation, "mean": [0], "std": [1]}
    theirs = timm.data.create_transform(size if isinstance(size, int) else (3, *size), **settings)
    ((ours, _),) = image_loader(web[:32], size=size, **settings)
    for image, path in zip(ours, web, strict=False):
        error = (image - theirs(Image.fromarray(read_rgb(path)))).abs() * 255
        assert error.max() < 2.5 and error.mean() < 0.02


def test_webdataset_reads_the_shards(photos, tmp_path):
    webdataset = pytest.importorskip("webdataset")
    pack(photos, tmp_path / "out", torch.arange(8) % 3)
    shards = [str(path) for path in (tmp_path / "out").iterdir()]
    samples = list(webdataset.WebDataset(shards, shardshuffle=False).decode("rgb8"))
    assert [sample["cls"] for sample in samples] == [0, 1, 2, 0, 1, 2, 0, 1]
    for sample, path in zip(samples, photos, strict=True):
        assert np.array_equal(sample["jpg"], read_rgb(path))
