"""Pipelines with one planted fault each, and sound ones that must not be blamed."""

from itertools import cycle

import cv2
import numpy as np
import pytest
import torch
from PIL import Image
from torch.utils.data import DataLoader, IterableDataset, get_worker_info
from torchvision import transforms

import loaderlab
from helpers import sample
from loaderlab import image_loader, read_rgb

CLOUD = np.random.default_rng(0).random((300_000, 3))
KEPT = np.random.default_rng(0).integers(0, 255, (8, 300, 300, 3), np.uint8)
USUAL = transforms.Compose(
    [transforms.Resize(256), transforms.CenterCrop(224), transforms.ToTensor()]
)


class Made:
    def __init__(self, load):
        self.load, self.rng = load, np.random.default_rng(0)

    def __len__(self):
        return 6

    def __getitem__(self, index):
        return self.load(self, index)


def lessons(data, step=None):
    return [finding.lesson for finding in loaderlab.diagnose(data, step, budget=0.4).findings]


def preprocess(cloud):
    return np.sort(cloud, axis=0)


def corner(path):
    with Image.open(path) as image:
        return np.asarray(image.crop((0, 0, 224, 224)))


@pytest.mark.parametrize(
    ("load", "lesson"),
    [
        (lambda path, i: read_rgb(path).astype(np.uint8), "01"),
        (lambda path, i: (read_rgb(path) / np.float32(2)).astype("float32"), "01"),
        (lambda path, i: np.array(read_rgb(path)), "01"),
        (lambda path, i: read_rgb(path).copy(), "01"),
        (lambda path, i: corner(sample.camera()[i]), "04"),
        (lambda path, i: cv2.imread(str(sample.camera()[i]))[:224, :224].copy(), "04"),
        (lambda path, i: torch.tensor(KEPT[i, :100].tolist()), "05"),
        (lambda path, i: preprocess(CLOUD)[i * 99 : (i + 1) * 99], "06"),
    ],
)
def test_a_planted_fault_is_named_and_nothing_else(load, lesson, photos):
    assert lessons(Made(lambda _, i: load(photos[i], i))) == [lesson]


@pytest.mark.parametrize(
    "load",
    [
        lambda path, i: USUAL(Image.open(path).convert("RGB")),
        lambda path, i: read_rgb(path).astype(np.float32),
        lambda path, i: read_rgb(path).astype(np.uint8, copy=False)[:224, :224].copy(),
        lambda path, i: KEPT[i].copy(),
        lambda path, i: (KEPT[i].astype(bool), (CLOUD[i::6] * 9).astype(dtype=np.int64)),
        lambda path, i: (torch.from_numpy(KEPT[i]), torch.tensor([i, i]), "name"),
        lambda path, i: preprocess(CLOUD[i::8] + i),
    ],
)
def test_a_sound_pipeline_is_not_blamed(load, photos):
    assert lessons(DataLoader(Made(lambda _, i: load(photos[i], i)), 4)) == []


def test_repeated_augmentations_are_found_and_a_remedy_is_recognised():
    def reseed(worker):
        get_worker_info().dataset.rng = np.random.default_rng(get_worker_info().seed)

    dataset = Made(lambda self, i: self.rng.random(3))
    assert lessons(DataLoader(dataset, num_workers=2)) == ["08"]
    assert lessons(DataLoader(dataset, num_workers=2, worker_init_fn=reseed)) == []
    assert lessons(DataLoader(dataset)) == []


def test_the_step_decides_whether_waste_matters():
    matrix = torch.rand(700, 700)
    slow = DataLoader(Made(lambda _, i: preprocess(CLOUD)[i : i + 99]), 2)
    waiting = loaderlab.diagnose(slow, torch.sum, budget=0.4)
    assert waiting.input_bound and waiting.max_gain.low > 10 and "Lesson 06" in str(waiting)
    assert "sort" in waiting.hotspots[0].function and waiting.hotspots[0].calls == 1
    wasteful = DataLoader(Made(lambda _, i: KEPT[i].astype(np.uint8)))
    busy = loaderlab.diagnose(wasteful, lambda batch: matrix @ matrix @ matrix, budget=2)
    assert busy.input_bound is False and busy.findings == []


def test_other_kinds_of_loader_are_accepted_and_left_as_they_were(photos):
    class Stream(IterableDataset):
        def __iter__(self):
            return (image.astype(np.uint8) for image in KEPT)

    array, state = np.array, torch.get_rng_state()
    assert lessons(DataLoader(Stream(), 2)) == ["01"]
    assert lessons(DataLoader(KEPT, sampler=cycle(range(8)))) == []
    examined, untouched = (image_loader(photos, train=True) for _ in range(2))
    assert lessons(examined, lambda batch: None) == []
    assert torch.equal(next(iter(examined))[0], next(iter(untouched))[0])
    lazy = Made(lambda self, i: vars(self).setdefault("handle", 1))
    assert lessons(lazy) == [] and not hasattr(lazy, "handle")
    assert np.array is array and torch.equal(state, torch.get_rng_state())


def test_misuse_is_explained():
    with pytest.raises(TypeError, match="Dataset or DataLoader"):
        loaderlab.diagnose("folder")
    with pytest.raises(ValueError, match="empty"):
        loaderlab.diagnose([])
