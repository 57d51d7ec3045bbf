"""The sample data. Each set is built on first use, into the user's cache folder."""

from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from loaderlab.course import mosaics
from loaderlab.course.model import resnet18_weights
from loaderlab.course.sample_sets import files_of

__all__ = ["camera", "large", "noise", "photo", "resnet18_weights", "slide", "web"]


def photo(name: str) -> np.ndarray:
    """One of astronaut, chelsea, coffee, hubble, retina, rocket and ihc, as uint8 RGB."""
    with Image.open(mosaics.photograph_path(name)) as image:
        return np.array(image.convert("RGB"))


def noise(*shape: int, below: int = 256) -> np.ndarray:
    """Random uint8 values, new on every call, for a check. Example: `noise(4, 4, 3)`."""
    return np.random.default_rng().integers(0, below, shape, np.uint8)


def corner(array: Any, most: int) -> np.ndarray:
    """Read the first corner of an array or HDF5 dataset, of at most `most` values.

    Example: `corner(np.load(path, mmap_mode="r"), 10**6)`.
    """
    shape = np.array(array.shape)
    while shape.prod(dtype=float) > most:
        shape[shape.argmax()] //= 2
    return np.array(array[tuple(map(slice, shape))])


def web() -> list[Path]:
    """1,000 web-size JPEGs, in a mix of sizes and settings modelled on ImageNet's."""
    return files_of("web")


def camera() -> list[Path]:
    """Six 12-megapixel JPEGs."""
    return files_of("camera")


def large(*, noise: bool = False) -> Path:
    """A 4000x4000 JPEG, of photographs or of noise."""
    of_noise, of_photographs = files_of("large")
    return of_noise if noise else of_photographs


def slide() -> Path:
    """A tiled, JPEG-compressed pyramidal TIFF with levels of 8192, 2048 and 512 pixels a side."""
    return files_of("slide")[0]


def web_at_least(side: int, count: int) -> list[Path]:
    def large_enough(path: Path) -> bool:
        with Image.open(path) as image:
            return min(image.size) >= side

    return list(islice(filter(large_enough, web()), count))
