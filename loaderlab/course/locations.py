"""Where the course's files are, in a checkout or in an installed package."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs

_HERE = Path(__file__).resolve().parent
INSTALLED = (_HERE / "material").is_dir()  # where a wheel has the three folders below
_COURSE = _HERE / "material" if INSTALLED else _HERE.parents[1]
NOTEBOOKS = _COURSE / "notebooks"
DOCS = _COURSE / "docs"
PHOTOGRAPHS = _COURSE / "data"
SAMPLE_EDITION = "sample-1"  # raise it when mosaics.py draws something else


@contextmanager
def writing_to_cache() -> Iterator[None]:
    """Add the way out to any OSError in the block."""
    try:
        yield
    except OSError as error:
        advice = "set the environment variable LOADERLAB_CACHE to a folder that you can write to"
        raise OSError(error.errno, f"{error.strerror or error}; {advice}", error.filename) from None


def cache_folder() -> Path:
    """The folder for everything that can be rebuilt. Once it is filled, it may be read-only."""
    folder = Path(os.environ.get("LOADERLAB_CACHE") or platformdirs.user_cache_dir("loaderlab"))
    with writing_to_cache():
        (folder / SAMPLE_EDITION).mkdir(parents=True, exist_ok=True)
    return folder.resolve()
