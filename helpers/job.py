"""The check of lesson 18's exercises: is a loader still the script's, whatever made it fast?"""

import shutil
import sys
import tempfile
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from .exercises import Outcome, expect
from .tartans import COUNT, Match, Tartans

MEAN, STD = np.reshape([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], (2, 3, 1, 1))
EPOCHS = 3
_watchers: list[list[str]] = []


def _note_opened(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "open" and _watchers:
        _watchers[-1].append(str(arguments[0]))


@cache
def _watch_opening() -> None:
    sys.addaudithook(_note_opened)  # once, because a hook cannot be removed


def _bytes_read() -> int:
    """By C libraries too, which the hook does not see. It is 0 where the system does not say."""
    return psutil.Process().io_counters().read_chars if Path("/proc/self/io").exists() else 0


def _reads_no_files(loader: Any) -> bool:
    dataset = getattr(loader, "dataset", loader)  # here, since what workers read cannot be seen
    list(dataset)  # libraries may import more of themselves on first use
    _watch_opening()
    before = _bytes_read()
    _watchers.append([])
    try:
        list(dataset)
    finally:
        opened = _watchers.pop()
    return not opened and _bytes_read() - before < 500 * COUNT


class _Trial:
    """Some epochs of an answer, on new pictures, with each sample traced to its picture."""

    def __init__(self, scratch: Path, in_memory: bool) -> None:
        self.scratch, self.in_memory = scratch, in_memory
        self.pictures = Tartans()
        self.loader: Iterable[Any] = ()
        self.images: list[np.ndarray] = []  # for each epoch, on a scale of 0 to 1
        self.labels: list[list[int]] = []
        self.matches: list[list[Match]] = []

    def run(self, make_loader: Callable[[Path], Any]) -> Outcome:
        folder = Path(tempfile.mkdtemp(dir=self.scratch))
        self.pictures.write(folder)
        self.loader = make_loader(folder)
        if self.in_memory:
            shutil.rmtree(folder)
        for _ in range(EPOCHS):
            images, labels = map(np.concatenate, zip(*self.loader, strict=True))
            form = expect((images.shape[1:], images.dtype.name), ((3, 64, 64), "float32"))
            if not form:
                break
            self.images.append(images * STD + MEAN)
            self.labels.append(labels.tolist())
            self.matches.append(self.pictures.match(self.images[-1]))
        return form

    def each(self, field: str) -> np.ndarray:
        return np.array([getattr(match, field) for epoch in self.matches for match in epoch])

    def orders(self) -> list[list[int]]:
        return [[match.number for match in epoch] for epoch in self.matches]

    def shows_the_pictures(self) -> bool:
        # The jitter changes each by up to a fifth, and resizing takes a little more contrast.
        changes = abs(np.append(self.each("brightness"), self.each("contrast")) - 1)
        return bool(self.each("error").max() < 0.3 and changes.max() < 0.3)

    def crops(self) -> bool:
        return bool(0.25 < self.each("area").min() < 0.5 < self.each("area").max())

    def jitters(self) -> bool:
        return all(np.ptp(self.each(field)) > 0.2 for field in ("brightness", "contrast"))


def requirements(scratch: Path, in_memory: bool = False) -> dict[str, Callable[..., Any]]:
    """For `helpers.check`, on new images. The answer is a function from a folder to a loader.

    With `in_memory`, the loader may read no file once it has been made.
    Example: `helpers.check(my_loader, requirements(lesson.scratch))`.
    """
    trial = _Trial(scratch, in_memory)
    found: dict[str, Callable[..., Any]] = {
        "give float32 images of 3 x 64 x 64": trial.run,
        "show a sharp, upright part of each photograph, normalised as in the script": (
            trial.shows_the_pictures
        ),
        "give every sample once in each epoch": lambda: all(
            sorted(order) == list(range(COUNT)) for order in trial.orders()
        ),
        "give each image its own label": lambda: (
            np.take(trial.pictures.labels, trial.orders()).tolist() == trial.labels
        ),
        "shuffle again in each epoch": lambda: len(set(map(tuple, trial.orders()))) == EPOCHS,
        "augment again in each epoch": lambda: (
            len({image.tobytes() for epoch in trial.images for image in epoch}) == EPOCHS * COUNT
        ),
        "keep the script's random crop": trial.crops,
        "keep the random flip": lambda: 0.1 < trial.each("flipped").mean() < 0.9,
        "keep the colour jitter": trial.jitters,
    }
    if in_memory:
        found["read no file during training"] = lambda: _reads_no_files(trial.loader)
    return found
