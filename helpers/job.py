"""Lesson 18's check that a loader is still right, whatever was done to make it fast."""

import json
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from . import sample
from .exercises import expect

COUNT = 24
# Each image has a hue of its own, which survives cropping and changes of brightness and contrast.
CHANNELS = np.exp(2j * np.pi * np.arange(3) / 3)


def requirements(scratch: Path, then_delete: bool = False) -> dict[str, Callable[..., Any]]:
    """For `helpers.check`, on new images. The answer is a function from a folder to a loader.

    With `then_delete`, the images are deleted once the loader has been made.
    Example: `helpers.check(my_loader, requirements(lesson.scratch))`.
    """
    folder, labels = Path(tempfile.mkdtemp(dir=scratch)), sample.noise(COUNT, below=4).tolist()
    annotations = {f"{number}.jpg": {"label": label} for number, label in enumerate(labels)}
    (folder / "annotations.json").write_text(json.dumps(annotations), "utf-8")
    for number, name in enumerate(annotations):
        colour = 80 + 50 * (CHANNELS.conj() * np.exp(2j * np.pi * number / COUNT)).real
        pixels = np.uint8(colour + sample.noise(6, 8, 1, below=60))
        Image.fromarray(pixels).resize((640, 480)).save(folder / name)  # type: ignore[arg-type]
    epochs: list[Any] = []  # each is its images, their labels, and the number of each image

    def run(make_loader: Callable[[Path], Any]) -> Any:
        loader = make_loader(folder)
        if then_delete:
            shutil.rmtree(folder)
        for _ in range(3):
            images, given = map(np.concatenate, zip(*loader, strict=True))
            turns = np.angle(images.mean(axis=(2, 3)) @ CHANNELS) / (2 * np.pi)
            epochs.append((images, given, np.rint(COUNT * turns).astype(int) % COUNT))
        return expect((images.shape[1:], images.dtype.name), ((3, 64, 64), "float32"))

    return {
        "give float32 images of 3 x 64 x 64": run,
        "give values from 0 to 1": lambda: expect(epochs[0][0].max().item(), 0.5, within=0.5),
        "give every sample once in each epoch": lambda: all(
            sorted(numbers) == list(range(COUNT)) for _, _, numbers in epochs
        ),
        "give each image its own label": lambda: all(
            (np.take(labels, numbers) == given).all() for _, given, numbers in epochs
        ),
        "shuffle again in each epoch": lambda: len({tuple(epoch[2]) for epoch in epochs}) == 3,
        "augment again in each epoch": lambda: (
            len({image.tobytes() for images, _, _ in epochs for image in images}) == 3 * COUNT
        ),
    }
