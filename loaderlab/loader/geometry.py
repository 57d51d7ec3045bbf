"""Choose a crop from an image's size alone, then resample just that much."""

import math
import random
from typing import NamedTuple

import cv2
import numpy as np
import torch
from PIL import Image

from ..images.orientation import turns, upright

# A reduced decode must keep this many pixels per output pixel. With fewer, its aliasing shows.
HEADROOM = 2.5


class Span(NamedTuple):
    """One axis of a crop: resize `length` pixels from `start` to `resized`, then keep a window."""

    start: int
    length: float
    resized: int
    skip: int
    keep: int

    @property
    def stop(self) -> int:
        """One past the last source pixel that the window depends on."""
        step = self.length / self.resized
        needed = (self.skip + self.keep + 1) * step + 1 if step > 1 else self.length
        return self.start + math.ceil(min(needed, self.length))

    def mirrored(self, extent: int) -> "Span":
        start = extent - self.start - int(self.length)
        return self._replace(start=start, skip=self.resized - self.skip - self.keep)


class Plan(NamedTuple):
    """A crop in the coordinates of the stored image, decoded at 1/`reduction` scale."""

    rows: Span
    columns: Span
    reduction: int
    orientation: int


def centre_crop(height: int, width: int, size: int, short_side: int) -> tuple[Span, Span]:
    """Resize(short_side) then CenterCrop(size), rounded as torchvision rounds them."""

    def span(length: int) -> Span:
        resized = int(short_side * length / min(height, width))
        return Span(0, length, resized, round((resized - size) / 2), size)

    return span(height), span(width)


def random_crop(height: int, width: int, size: int, rng: random.Random) -> tuple[Span, Span]:
    """A box from the distribution of RandomResizedCrop(size)."""
    for _ in range(10):
        area = height * width * rng.uniform(0.08, 1)
        aspect = (4 / 3) ** rng.uniform(-1, 1)
        rows, columns = round(math.sqrt(area / aspect)), round(math.sqrt(area * aspect))
        if 0 < rows <= height and 0 < columns <= width:
            top, left = rng.randint(0, height - rows), rng.randint(0, width - columns)
            break
    else:
        rows, columns = min(height, round(width * 4 / 3)), min(width, round(height * 4 / 3))
        top, left = (height - rows) // 2, (width - columns) // 2
    return Span(top, rows, size, 0, size), Span(left, columns, size, 0, size)


def plan(
    spans: tuple[Span, Span], shape: tuple[int, int], orientation: int, scalable: bool
) -> Plan:
    """Carry a crop of the upright image, which has this `shape`, over to the stored one."""
    rows, columns = spans
    swap, reverse_rows, reverse_columns = turns(orientation)
    rows = rows.mirrored(shape[0]) if reverse_rows else rows
    columns = columns.mirrored(shape[1]) if reverse_columns else columns
    rows, columns = (columns, rows) if swap else (rows, columns)
    spare = min(rows.length / rows.resized, columns.length / columns.resized) / HEADROOM
    reduction = next(n for n in (8, 4, 2, 1) if n == 1 or (scalable and n <= spare))
    if reduction > 1:  # the corner moves to a whole reduced pixel: under half an output pixel
        rows, columns = (
            span._replace(start=span.start // reduction, length=span.length / reduction)
            for span in (rows, columns)
        )
    return Plan(rows, columns, reduction, orientation)


def resample(band: np.ndarray, crop: Plan) -> np.ndarray:
    """Finish a crop, given the rows from `crop.rows.start` on. Returns upright uint8 CHW."""
    rows, columns = spans = crop.rows, crop.columns
    region = band[: rows.stop - rows.start, columns.start : columns.stop]
    if max(span.resized / span.keep for span in spans) > 4:
        # torch starts from the corner, which wastes most of the work on a long thin image.
        top, left = (span.skip * span.length / span.resized for span in spans)
        bottom, right = ((span.skip + span.keep) * span.length / span.resized for span in spans)
        image, box = Image.fromarray(region), (left, top, right, bottom)
        window = np.asarray(image.resize((columns.keep, rows.keep), Image.Resampling.BILINEAR, box))
    else:
        # Giving the scale, not the size, puts every pixel where resizing the whole image would.
        resized = torch.nn.functional.interpolate(
            torch.from_numpy(np.ascontiguousarray(region))[None].permute(0, 3, 1, 2),
            scale_factor=[span.resized / span.length * (1 + 1e-12) for span in spans],
            mode="bilinear",
            antialias=True,
        )
        window = resized.numpy()[0].transpose(1, 2, 0)
        window = window[rows.skip :, columns.skip :][: rows.keep, : columns.keep]
    return np.array(cv2.split(upright(window, crop.orientation)))  # thrice NumPy's transpose speed
