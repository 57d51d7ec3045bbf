"""Resize a decoded region to the output's size, with the filters of Pillow and torchvision."""

import cv2
import numpy as np
import torch
from PIL import Image

from ..images.orientation import upright
from ..images.picture import Region
from .crop import Crop


def _from_the_corner(region: Region, crop: Crop) -> np.ndarray:
    """torch resizes from the corner of the box, so anything there that was not decoded is black."""
    rows, columns = crop.needed
    top, left = crop.rows.start - region.top, crop.columns.start - region.left
    held = region.pixels[
        max(top, 0) : rows.stop - region.top, max(left, 0) : columns.stop - region.left
    ]
    return cv2.copyMakeBorder(held, max(-top, 0), 0, max(-left, 0), 0, cv2.BORDER_CONSTANT)


def resize(region: Region, crop: Crop, out: np.ndarray) -> None:
    """Finish a crop into `out`, which is upright uint8 of shape (3, height, width)."""
    rows, columns = spans = crop.rows, crop.columns
    pixels = _from_the_corner(region, crop)
    if max(span.resized / span.keep for span in spans) > 4:
        # Starting from the corner would waste most of the work on a long, thin image.
        top, left = (span.skip * span.length / span.resized for span in spans)
        bottom, right = ((span.skip + span.keep) * span.length / span.resized for span in spans)
        kind, box = Image.Resampling[crop.interpolation.upper()], (left, top, right, bottom)
        kept = np.asarray(Image.fromarray(pixels).resize((columns.keep, rows.keep), kind, box))
    else:
        # Giving the scale, not the size, puts every pixel where resizing the whole image would.
        resized = torch.nn.functional.interpolate(
            # These strides, and not those of NumPy's own new axis, take torch's fast path.
            torch.from_numpy(pixels.reshape(1, *pixels.shape).transpose(0, 3, 1, 2)),
            scale_factor=[span.resized / span.length * (1 + 1e-12) for span in spans],
            mode=crop.interpolation,
            antialias=True,
        )
        kept = resized.numpy()[0].transpose(1, 2, 0)
        kept = kept[rows.skip :, columns.skip :][: rows.keep, : columns.keep]
    kept = upright(kept, crop.orientation)
    if kept.shape[:2] != out.shape[1:]:  # OpenCV would leave `out` unfilled, and not say so
        raise RuntimeError(f"a crop came out as {kept.shape}: {crop}")
    cv2.split(kept, list(out))  # many times as fast as NumPy's transpose
