"""The sample data. Each set is built on first use, into the user's cache folder."""

import shutil
import warnings
import zlib
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock
from PIL import Image

from loaderlab.system.locations import SAMPLE_EDITION, cache_folder

from . import mosaics

__all__ = ["camera", "large", "noise", "photo", "resnet18_weights", "slide", "web"]
SETS = {
    "web": mosaics.write_web,
    "camera": mosaics.write_camera,
    "large": mosaics.write_large,
    "slide": mosaics.write_slide,
}


def _built(name: str) -> list[Path]:
    """The files of one set, rebuilt unless each is as the list beside the folder describes it."""
    folder = cache_folder() / SAMPLE_EDITION / name
    folder.parent.mkdir(exist_ok=True)
    listing = folder.with_suffix(".sizes")

    def files() -> list[Path]:
        return sorted(folder.glob("[!.]*.jpg")) + sorted(folder.glob("[!.]*.tif"))

    def sizes() -> bytes:
        return ascii({path.name: path.stat().st_size for path in files()}).encode()

    def whole() -> bool:
        return listing.is_file() and listing.read_bytes() == sizes()

    if not whole():
        with FileLock(folder.with_suffix(".lock")):
            if not whole():
                listing.unlink(missing_ok=True)
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir(exist_ok=True)
                SETS[name](folder)
                folder.with_suffix(".crc").write_bytes(_checksum(files()))
                listing.write_bytes(sizes())  # last, since it vouches for the rest
    return files()


def _checksum(paths: list[Path]) -> bytes:
    return ascii([zlib.crc32(path.read_bytes()) for path in paths]).encode()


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
    return _built("web")


def camera() -> list[Path]:
    """Six 12-megapixel JPEGs."""
    return _built("camera")


def large(*, noise: bool = False) -> Path:
    """A 4000x4000 JPEG, of photographs or of noise."""
    of_noise, of_photographs = _built("large")
    return of_noise if noise else of_photographs


def slide() -> Path:
    """A tiled, JPEG-compressed pyramidal TIFF with levels of 8192, 2048 and 512 pixels a side."""
    return _built("slide")[0]


def resnet18_weights() -> Path | None:
    """timm's pretrained ResNet-18 (47 MB), downloaded once. None if it cannot be had."""
    import huggingface_hub.utils

    def fetch(*, offline: bool) -> Path | None:
        repository, name = "timm/resnet18.a1_in1k", "model.safetensors"
        try:
            if not offline:  # one short try: the download itself would retry for a long while
                url = huggingface_hub.hf_hub_url(repository, name)
                huggingface_hub.get_hf_file_metadata(url, timeout=8)
            return Path(huggingface_hub.hf_hub_download(repository, name, local_files_only=offline))
        except Exception:  # each HTTP client that the hub has used raises errors of its own
            return None

    utils = huggingface_hub.utils
    verbosity, quiet = utils.logging.get_verbosity(), utils.are_progress_bars_disabled()
    with warnings.catch_warnings(action="ignore"):
        utils.logging.set_verbosity_error()
        utils.disable_progress_bars()  # only recent releases let `with` undo it
        try:
            return fetch(offline=True) or fetch(offline=False)
        finally:
            utils.logging.set_verbosity(verbosity)
            if not quiet:
                utils.enable_progress_bars()


def web_at_least(side: int, count: int) -> list[Path]:
    def large_enough(path: Path) -> bool:
        with Image.open(path) as image:
            return min(image.size) >= side

    return list(islice(filter(large_enough, web()), count))


def build_all() -> None:
    """Also reads every byte, to find damage that leaves a file its size."""
    for name in SETS:
        paths = _built(name)
        stored = paths[0].parent.with_suffix(".crc")
        if not stored.is_file() or stored.read_bytes() != _checksum(paths):
            stored.with_suffix(".sizes").unlink()
            _built(name)
