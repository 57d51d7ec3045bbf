"""Where the course's files are, in a checkout or in an installed package."""

import os
from pathlib import Path

import platformdirs

_PACKAGE = Path(__file__).resolve().parent.parent
INSTALLED = (_PACKAGE / "_course").is_dir()
_COURSE = _PACKAGE / "_course" if INSTALLED else _PACKAGE.parent
NOTEBOOKS = _COURSE / "notebooks"
DOCS = _COURSE / "docs"
PHOTOGRAPHS = _COURSE / "data"
SAMPLE_EDITION = "sample-1"  # raise it when helpers/mosaics.py draws something else


def cache_folder() -> Path:
    """The folder for everything that can be rebuilt."""
    folder = Path(os.environ.get("LOADERLAB_CACHE") or platformdirs.user_cache_dir("loaderlab"))
    folder.mkdir(parents=True, exist_ok=True)
    return folder.resolve()
