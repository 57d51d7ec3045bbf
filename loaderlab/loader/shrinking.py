"""Shrink a large image once, for `pack(short_side=...)`."""

import io
import math

import numpy as np
from PIL import Image

from ..images.reader import Source, read_rgb


def shrink(source: Source, short_side: int) -> bytes:
    """An upright JPEG of high quality, whose size is rounded as by torchvision's Resize."""
    image, file = Image.fromarray(read_rgb(source)), io.BytesIO()
    width, height = (short_side * side // min(image.size) for side in image.size)
    smaller = image.resize((width, height), Image.Resampling.LANCZOS, reducing_gap=3)
    smaller.save(file, "JPEG", quality=95, subsampling="4:4:4")
    return file.getvalue()


def psnr_after_shrinking(path: str, short_side: int) -> float:
    """The PSNR in decibels against the original, when both are resized to 256 x 256."""
    before, after = (
        np.asarray(Image.fromarray(read_rgb(source)).resize((256, 256), Image.Resampling.BILINEAR))
        for source in (path, shrink(path, short_side))
    )
    error = np.mean((before.astype(float) - after) ** 2)
    return 10 * math.log10(255**2 / error) if error else math.inf
