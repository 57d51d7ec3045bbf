"""Say what to install when loaderlab-slim lacks a package."""

from collections.abc import Iterator
from contextlib import contextmanager

IMAGES_EXTRA = ("filelock", "imagecodecs", "simplejpeg", "tifffile", "tqdm")
ADVICE = {
    "loaderlab.course": (
        "This command needs the whole course, and loaderlab-slim is the library alone. "
        "In a clone of loaderlab, run it through `python start.py`, which installs the course apart"
    ),
    "torch": "This needs PyTorch: pip install torch",
    "cv2": "This needs OpenCV, in any build: pip install opencv-python-headless",
    **dict.fromkeys(
        IMAGES_EXTRA, f"This needs the `images` extra: pip install {' '.join(IMAGES_EXTRA)}"
    ),
}


class NotInstalled(ModuleNotFoundError):
    """Its message is one line, which says what to install."""


@contextmanager
def advice_on_missing_packages() -> Iterator[None]:
    """Turn a failed import of an optional package, inside the block, into `NotInstalled`."""
    try:
        yield
    except ModuleNotFoundError as error:
        if error.name not in ADVICE:
            raise
        raise NotInstalled(ADVICE[error.name], name=error.name) from None
