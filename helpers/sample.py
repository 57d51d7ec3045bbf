"""The sample data. Each set is built on first use, into the user's cache folder."""

import shutil
from collections.abc import Callable
from pathlib import Path

import numpy as np
from filelock import FileLock
from PIL import Image

from . import _mosaics
from ._locations import cache_folder

__all__ = ["camera", "large", "photo", "slide", "web"]

_EDITION = "sample-1"  # raise it when _mosaics draws something else


def _built(name: str, write: Callable[[Path], None], count: int) -> list[Path]:
    """The files of one set. A folder appears under its real name only when it is whole."""
    folder = cache_folder() / _EDITION / name
    folder.parent.mkdir(exist_ok=True)

    def files() -> list[Path]:
        return sorted(folder.glob("[!.]*.jpg")) + sorted(folder.glob("[!.]*.tif"))

    if len(files()) != count:
        with FileLock(folder.with_suffix(".lock")):
            if len(files()) != count:
                partial = folder.with_suffix(".partial")
                shutil.rmtree(partial, ignore_errors=True)
                partial.mkdir()
                write(partial)
                shutil.rmtree(folder, ignore_errors=True)
                partial.rename(folder)
    return files()


def photo(name: str) -> np.ndarray:
    """One of astronaut, chelsea, coffee, hubble, retina, rocket and ihc, as uint8 RGB."""
    with Image.open(_mosaics.photograph_path(name)) as image:
        return np.array(image.convert("RGB"))


def web() -> list[Path]:
    """1,000 JPEGs with the sizes and settings of ImageNet's."""
    return _built("web", _mosaics.write_web, 1000)


def camera() -> list[Path]:
    """Six 12-megapixel JPEGs."""
    return _built("camera", _mosaics.write_camera, 6)


def large(*, noise: bool = False) -> Path:
    """A 4000x4000 JPEG, of photographs or of noise."""
    of_noise, of_photographs = _built("large", _mosaics.write_large, 2)
    return of_noise if noise else of_photographs


def slide() -> Path:
    """A tiled, JPEG-compressed pyramidal TIFF with levels of 8192, 2048 and 512 pixels a side."""
    return _built("slide", _mosaics.write_slide, 1)[0]


def _build_all() -> None:
    for build in (web, camera, large, slide):
        build()
