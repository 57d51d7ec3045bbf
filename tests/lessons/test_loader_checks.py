"""Lesson 18's two checks of a loader: the one that readers copy, and that of the exercises."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image, ImageOps
from torch.utils.data import DataLoader
from torchvision.transforms import v2

import helpers
from helpers import job, loaders
from loaderlab.course import catalogue

CROP, FLIP = v2.RandomResizedCrop(64, scale=(0.3, 1)), v2.RandomHorizontalFlip()
JITTER = v2.ColorJitter(brightness=0.2, contrast=0.2)
NORMALISE = v2.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
STEPS = {
    "read": lambda path: Image.open(path).convert("RGB"),
    "shrink": lambda image: ImageOps.cover(image, (128, 128)),
    "to tensor": v2.PILToTensor(),
    "crop": CROP,
    "flip": FLIP,
    "to float": lambda image: image / 255,
    "jitter": JITTER,
    "normalise": NORMALISE,
}


def loader_with(changes=None, labelling=list, wrap=lambda dataset: dataset, **options):
    """The repaired job, with some of its steps replaced."""
    read, *steps = (STEPS | (changes or {})).values()

    def make(folder):
        annotations = json.loads(Path(folder, "annotations.json").read_bytes())
        labels = labelling([entry["label"] for entry in annotations.values()])
        items = [
            (read(Path(folder, n)), label) for n, label in zip(annotations, labels, strict=True)
        ]
        dataset = loaders.Samples(lambda item: (v2.Compose(steps)(item[0]), item[1]), items)
        return DataLoader(wrap(dataset), 16, **{"shuffle": True} | options)

    return make


def nothing(image):
    return image


# Each has the words with which the exercises refuse it, and check_loader's if that can see it.
MISTAKES = {
    "divided twice": (loader_with({"to float": lambda x: x / 255 / 255}), "sharp", "range"),
    "not divided": (loader_with({"normalise": lambda x: NORMALISE(255 * x)}), "sharp", "range"),
    "from -1 to 1": (loader_with({"normalise": lambda x: 2 * x - 1}), "sharp", None),
    "not normalised": (loader_with({"normalise": nothing}), "sharp", "range"),
    "8 x 6": (loader_with({"shrink": lambda x: x.resize((8, 6))}), "sharp", None),
    "transposed": (loader_with({"flip": lambda x: FLIP(x).transpose(1, 2)}), "sharp", None),
    "upside down": (loader_with({"flip": lambda x: FLIP(x).flip(1)}), "sharp", None),
    "inverted": (loader_with({"to float": lambda x: 1 - x / 255}), "sharp", "wrong images|range"),
    "BGR": (loader_with({"to float": lambda x: x.flip(0) / 255}), "own label", "wrong images"),
    "no crop or flip": (loader_with({"crop": v2.Resize((64, 64)), "flip": nothing}), "crop", None),
    "a fixed crop": (
        loader_with({"crop": v2.Compose([v2.CenterCrop(99), v2.Resize(64)])}),
        "crop",
        None,
    ),
    "no flip": (loader_with({"flip": nothing}), "flip", None),
    "no jitter": (loader_with({"jitter": nothing}), "jitter|augment", None),
    "float64": (loader_with({"normalise": lambda x: NORMALISE(x).double()}), "float32", None),
    "shifted labels": (loader_with(labelling=lambda x: np.roll(x, 1)), "own label", "wrong images"),
    "last batch dropped": (loader_with(drop_last=True), "every sample", "missing"),
    "not shuffled": (loader_with(shuffle=False), "shuffle", "order"),
    "samples kept": (loader_with(wrap=list), "augment", "augmentations"),
}
RIGHT = {
    "as repaired": loader_with(),
    "at full size": loader_with({"shrink": nothing}),
    "from a short side of 96": loader_with({"shrink": lambda x: ImageOps.cover(x, (96, 96))}),
    "jittered first": loader_with(
        {"to tensor": v2.Compose([JITTER, v2.PILToTensor()]), "jitter": nothing}
    ),
}


@pytest.fixture(autouse=True)
def seeded(monkeypatch):
    torch.manual_seed(0)
    np.random.seed(0)
    monkeypatch.setattr(np.random, "default_rng", lambda: np.random.Generator(np.random.PCG64(0)))


@pytest.fixture
def verdict(tmp_path, capsys):
    def of(make_loader, **options):
        helpers.check(make_loader, job.requirements(tmp_path, **options))
        return capsys.readouterr().out

    return of


@pytest.fixture
def check_loader(tmp_path):
    """From its two cells alone, as a reader would copy them."""
    names = {}
    for cell in catalogue.read(catalogue.lessons(["18"])[0]).cells:
        if "def check_loader" in cell.source or "def write_test_photos" in cell.source:
            exec(cell.source, names)
    labels = names["write_test_photos"](tmp_path / "test")
    return lambda make_loader: names["check_loader"](make_loader(tmp_path / "test"), labels)


@pytest.mark.parametrize("name", RIGHT)
def test_a_right_loader_passes_both(name, verdict, check_loader):
    assert verdict(RIGHT[name], in_memory=True) == "Correct.\n"
    check_loader(RIGHT[name])


@pytest.mark.parametrize("name", MISTAKES)
def test_a_mistake_is_refused_for_its_own_reason(name, verdict, check_loader):
    make_loader, in_exercise, in_check_loader = MISTAKES[name]
    said = verdict(make_loader)
    assert said.startswith("Not yet") and "raised" not in said
    assert any(word in said for word in in_exercise.split("|")), said
    if in_check_loader:
        with pytest.raises(AssertionError, match=in_check_loader):
            check_loader(make_loader)


def test_a_copy_of_the_folder_is_not_a_cache(verdict, tmp_path):
    lazy = {"read": nothing, "shrink": lambda path: STEPS["shrink"](STEPS["read"](path))}

    def from_a_copy(folder):
        return loader_with(lazy)(shutil.copytree(folder, tmp_path / "copy"))

    assert (
        verdict(from_a_copy, in_memory=True) == "Not yet. It must read no file during training.\n"
    )
