"""Resize a decoded region to the output's size, with the filters of Pillow and torchvision."""

import platform

import cv2
import numpy as np
import torch
from PIL import Image

from ..images.orientation import upright
from ..images.picture import Region
from .crop import Crop

# torch has vector code for resizing uint8 with AVX2, and on Arm from its release 2.12. Without
# that code it is slower than Pillow.
HAS_AVX2 = torch.backends.cpu.get_cpu_capability().startswith("AVX")
USE_TORCH = HAS_AVX2 or (platform.machine() in ("arm64", "aarch64") and torch.__version__ >= "2.12")


def resize(region: Region, crop: Crop, out: np.ndarray) -> None:
    """Finish a crop into `out`, which is upright uint8 of shape (3, height, width)."""
    rows, columns = spans = crop.rows, crop.columns
    # Take the pixels from the corner of the box to the last that are needed.
    top, left = rows.start - region.top, columns.start - region.left
    bottom, right = crop.needed[0].stop - region.top, crop.needed[1].stop - region.left
    pixels = region.pixels[max(top, 0) : bottom, max(left, 0) : right]
    if top < 0 or left < 0:  # what was not decoded is not kept either, so black will do
        pixels = cv2.copyMakeBorder(pixels, max(-top, 0), 0, max(-left, 0), 0, cv2.BORDER_CONSTANT)
    # torch resizes from the corner, which on a long, thin image would waste most of its work.
    if USE_TORCH and all(span.resized <= 4 * span.keep for span in spans):
        if HAS_AVX2:  # that code works on four channels, and OpenCV adds the fourth faster
            pixels = cv2.cvtColor(pixels, cv2.COLOR_RGB2RGBA)
        # Giving the scale, not the size, puts every pixel where resizing the whole image would.
        resized = torch.nn.functional.interpolate(
            torch.from_numpy(pixels)[None].permute(0, 3, 1, 2),
            scale_factor=[span.resized / span.length * (1 + 1e-12) for span in spans],
            mode=crop.interpolation,
            antialias=True,
        )
        kept = resized.numpy()[0, :, rows.skip :, columns.skip :].transpose(1, 2, 0)
        kept = kept[: rows.keep, : columns.keep]
    else:
        y0, x0 = (span.skip * span.length / span.resized for span in spans)
        y1, x1 = ((span.skip + span.keep) * span.length / span.resized for span in spans)
        size, kind = (columns.keep, rows.keep), Image.Resampling[crop.interpolation.upper()]
        kept = np.asarray(Image.fromarray(pixels).resize(size, kind, (x0, y0, x1, y1)))
    kept = upright(kept, crop.orientation)
    assert kept.shape[:2] == out.shape[1:]  # or OpenCV would silently leave `out` unfilled
    cv2.split(kept, list(out))  # many times as fast as NumPy's transpose. It drops a fourth channel
