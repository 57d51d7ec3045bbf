"""Build each set of sample data on first use, into the user's cache folder."""

import shutil
import zlib
from pathlib import Path

from filelock import FileLock

from . import mosaics
from .locations import SAMPLE_EDITION, cache_folder, writing_to_cache

SETS = {
    "web": mosaics.write_web,
    "camera": mosaics.write_camera,
    "large": mosaics.write_large,
    "slide": mosaics.write_slide,
}


def files_of(name: str) -> list[Path]:
    """The files of one set, rebuilt unless each is as the list beside the folder describes it."""
    folder = cache_folder() / SAMPLE_EDITION / name
    listing = folder.with_suffix(".sizes")

    def files() -> list[Path]:
        return sorted(folder.glob("[!.]*.jpg")) + sorted(folder.glob("[!.]*.tif"))

    def sizes() -> bytes:
        return ascii({path.name: path.stat().st_size for path in files()}).encode()

    def whole() -> bool:
        return listing.is_file() and listing.read_bytes() == sizes()

    if not whole():
        with writing_to_cache(), FileLock(folder.with_suffix(".lock")):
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


def build_all() -> None:
    """Also reads every byte, to find damage that leaves a file its size."""
    for name in SETS:
        paths = files_of(name)
        stored = paths[0].parent.with_suffix(".crc")
        if not stored.is_file() or stored.read_bytes() != _checksum(paths):
            with writing_to_cache():
                stored.with_suffix(".sizes").unlink()
            files_of(name)
