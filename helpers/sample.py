"""The sample data. Each set is built on first use, into the user's cache folder."""

import shutil
import warnings
from collections.abc import Callable
from itertools import islice
from pathlib import Path

import numpy as np
from filelock import FileLock
from PIL import Image

from loaderlab.locations import SAMPLE_EDITION, cache_folder

from . import mosaics

__all__ = ["camera", "large", "photo", "resnet18_weights", "slide", "web"]


def _built(name: str, write: Callable[[Path], None], count: int) -> list[Path]:
    """The files of one set. A folder appears under its real name only when it is whole."""
    folder = cache_folder() / SAMPLE_EDITION / name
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
    with Image.open(mosaics.photograph_path(name)) as image:
        return np.array(image.convert("RGB"))


def web() -> list[Path]:
    """1,000 web-size JPEGs, in a mix of sizes and settings modelled on ImageNet's."""
    return _built("web", mosaics.write_web, 1000)


def camera() -> list[Path]:
    """Six 12-megapixel JPEGs."""
    return _built("camera", mosaics.write_camera, 6)


def large(*, noise: bool = False) -> Path:
    """A 4000x4000 JPEG, of photographs or of noise."""
    of_noise, of_photographs = _built("large", mosaics.write_large, 2)
    return of_noise if noise else of_photographs


def slide() -> Path:
    """A tiled, JPEG-compressed pyramidal TIFF with levels of 8192, 2048 and 512 pixels a side."""
    return _built("slide", mosaics.write_slide, 1)[0]


def resnet18_weights() -> Path | None:
    """timm's pretrained ResNet-18 (47 MB), downloaded once. None if it cannot be had."""
    import huggingface_hub

    def fetch(*, offline: bool) -> Path | None:
        repository, name = "timm/resnet18.a1_in1k", "model.safetensors"
        try:
            if not offline:  # one short try: the download itself would retry for a long while
                url = huggingface_hub.hf_hub_url(repository, name)
                huggingface_hub.get_hf_file_metadata(url, timeout=8)
            return Path(huggingface_hub.hf_hub_download(repository, name, local_files_only=offline))
        except Exception:  # each HTTP client that the hub has used raises errors of its own
            return None

    verbosity = huggingface_hub.logging.get_verbosity()
    huggingface_hub.logging.set_verbosity_error()
    try:
        with (
            warnings.catch_warnings(action="ignore"),
            huggingface_hub.utils.disable_progress_bars(),
        ):
            return fetch(offline=True) or fetch(offline=False)
    finally:
        huggingface_hub.logging.set_verbosity(verbosity)


def web_at_least(side: int, count: int) -> list[Path]:
    def large_enough(path: Path) -> bool:
        with Image.open(path) as image:
            return min(image.size) >= side

    return list(islice(filter(large_enough, web()), count))


def build_all() -> None:
    for build in (web, camera, large, slide):
        build()
