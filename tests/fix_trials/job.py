"""Lesson 18's whole script."""

import json
import os
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from . import album
from .loading import refused, ways


def _contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def _resizing(fix, photos):
    fix.resize_once("photos", "made/small", 100)
    for photo in photos:
        with Image.open(Path("made/small", *photo.path.parts[-2:])) as image:
            assert min(image.size) == min(100, *photo.size) and image.getexif().get(274, 1) == 1
            down, across = ((np.arange(n) + 0.5) / n for n in (image.height, image.width))
            error = np.abs(np.asarray(image.convert("RGB")) - photo.pixels(down, across)).mean()
            assert error < 2, photo.path
    assert Path("made/small/notes.txt").read_bytes() == b"not a photograph"
    for target in ("photos", "photos/cat/..", "photos/inside", "made/small", "made"):
        refused(Path(target).resolve(), fix.resize_once, "photos", target, 100)
    refused("nowhere", fix.resize_once, "nowhere", "made/other", 100)
    for number, path in enumerate(album.unusable()[:-1]):
        Path(f"bad/{number}").mkdir(parents=True)
        shutil.copy(path, f"bad/{number}")
        refused(path.name, fix.resize_once, f"bad/{number}", "made/other", 100)
    assert os.listdir("made") == ["small"], "a failure left a part of a folder"
    Path("made/empty").mkdir()
    fix.resize_once(Path("photos"), Path("made/empty"), 100)
    assert len(_contents("made/empty")) == len(photos) + 1


def _epoch(loader):
    images, labels = (torch.cat(part) for part in zip(*loader, strict=True))
    return images, labels.tolist()


def _training(fix, photos):
    by_folder = _epoch(fix.training_loader("photos", workers=0))[1]
    assert Counter(by_folder) == Counter(photo.label for photo in photos)
    shutil.copy(photos[0].path, "photos/loose.jpg")
    refused("loose.jpg", fix.training_loader, "photos")
    os.remove("photos/loose.jpg")

    for parts in (["train", "val"], ["pets"]):
        for part in parts:
            shutil.copytree("photos", f"with {parts[0]}/{part}")
        refused(f"with {parts[0]}", fix.training_loader, f"with {parts[0]}")
    for labels in ({"cat/001.jpg": {"label": "cat"}}, {"cat/001.jpg": 0}, {}):
        Path("photos/annotations.json").write_text(json.dumps(labels), "utf-8")
        refused("annotations.json", fix.training_loader, "photos")

    # The labels change, so the resized copy that now exists must not be used.
    named = {"/".join(photo.path.parts[-2:]): {"label": n} for n, photo in enumerate(photos)}
    Path("photos/annotations.json").write_text(json.dumps(named), "utf-8")
    for workers in ways():
        loader = fix.training_loader("photos", workers)
        epochs = [_epoch(loader), _epoch(loader)]
        for images, numbers in epochs:
            assert sorted(numbers) == list(range(len(photos)))
            for image, number in zip(images, numbers, strict=True):
                album.assert_part(image, photos[number], side=64, jitter=0.45)
        assert epochs[0][1] != epochs[1][1]
        assert len({x.numpy().tobytes() for images, _ in epochs for x in images}) == 2 * len(photos)


def script(fix):
    photos = album.write()
    Path("photos/notes.txt").write_bytes(b"not a photograph")
    Path("photos/cat/._001.jpg").write_bytes(b"what macOS leaves on a memory stick")
    before = _contents("photos")
    _resizing(fix, photos)
    said = subprocess.check_output([sys.executable, fix.__file__, "photos"])
    assert said.strip() == b"Trained for two epochs." and _contents("photos") == before
    _training(fix, photos)
