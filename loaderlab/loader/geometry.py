"""Choose a crop from an image's size alone, then resample just that much."""

import math
import random
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
import torch
from PIL import Image

from ..images.orientation import turns, upright
from ..images.picture import Part

# A reduced decode must keep this many pixels per output pixel. With fewer, its aliasing shows.
HEADROOM = 2.5
REACH = {"bilinear": 1, "bicubic": 2}  # of each filter, in output pixels each way


class Span(NamedTuple):
    """One axis of a crop: resize `length` pixels from `start` to `resized`, then keep a window."""

    start: int
    length: float
    resized: int
    skip: int
    keep: int

    def needs(self, reach: int) -> range:
        """The source pixels that the window depends on."""
        step = self.length / self.resized
        first = math.floor(self.skip * step - reach * max(step, 1)) - 1
        stop = (self.skip + self.keep + reach) * step + 1 if step > 1 else self.length
        return range(self.start + max(first, 0), self.start + math.ceil(min(stop, self.length)))

    def mirrored(self, extent: int) -> "Span":
        start = extent - self.start - int(self.length)
        return self._replace(start=start, skip=self.resized - self.skip - self.keep)


class Plan(NamedTuple):
    """A crop in the coordinates of the stored image, decoded at 1/`reduction` scale."""

    rows: Span
    columns: Span
    reduction: int
    orientation: int
    interpolation: str
    needs: tuple[range, range]  # the rows and columns to decode


@dataclass(frozen=True)
class Cropping:
    """Pairs are (height, width). Evaluation resizes to cover `frame`, then keeps the centre."""

    size: tuple[int, int]
    frame: tuple[int, int]
    scale: tuple[float, float]
    interpolation: str

    def centre(self, height: int, width: int) -> tuple[Span, Span]:
        """Rounded as torchvision rounds a square frame, and timm any other."""
        if self.frame[0] == self.frame[1]:
            down, across = (int(self.frame[0] * n / min(height, width)) for n in (height, width))
        else:
            step = min(height / self.frame[0], width / self.frame[1])
            down, across = round(height / step), round(width / step)
        high, wide = self.size
        return (
            Span(0, height, down, round((down - high) / 2), high),
            Span(0, width, across, round((across - wide) / 2), wide),
        )

    def at_random(self, height: int, width: int, rng: random.Random) -> tuple[Span, Span]:
        """A box from the distribution of RandomResizedCrop(size, scale)."""
        for _ in range(10):
            area = height * width * rng.uniform(*self.scale)
            aspect = (4 / 3) ** rng.uniform(-1, 1)
            rows, columns = round(math.sqrt(area / aspect)), round(math.sqrt(area * aspect))
            if 0 < rows <= height and 0 < columns <= width:
                top, left = rng.randint(0, height - rows), rng.randint(0, width - columns)
                break
        else:
            rows, columns = min(height, round(width * 4 / 3)), min(width, round(height * 4 / 3))
            top, left = (height - rows) // 2, (width - columns) // 2
        high, wide = self.size
        return Span(top, rows, high, 0, high), Span(left, columns, wide, 0, wide)

    def plan(
        self, height: int, width: int, orientation: int, scalable: int, rng: random.Random | None
    ) -> Plan:
        """Crop the upright image, at random or else centrally, and carry that to the stored one."""
        swap, reverse_rows, reverse_columns = turns(orientation)
        shape = (width, height) if swap else (height, width)
        rows, columns = self.centre(*shape) if rng is None else self.at_random(*shape, rng)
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
        reach = REACH[self.interpolation]
        needs = rows.needs(reach), columns.needs(reach)
        return Plan(rows, columns, reduction, orientation, self.interpolation, needs)


def _from_the_corner(part: Part, crop: Plan) -> np.ndarray:
    """torch resizes from the corner of the box, so anything there that was not decoded is black."""
    rows, columns = crop.needs
    top, left = crop.rows.start - part.top, crop.columns.start - part.left
    held = part.pixels[max(top, 0) : rows.stop - part.top, max(left, 0) : columns.stop - part.left]
    if top >= 0 and left >= 0:
        return np.ascontiguousarray(held)
    return cv2.copyMakeBorder(held, max(-top, 0), 0, max(-left, 0), 0, cv2.BORDER_CONSTANT)


def resample(part: Part, crop: Plan, out: np.ndarray) -> None:
    """Finish a crop into `out`, which is upright uint8 CHW. `part` covers what the crop needs."""
    rows, columns = spans = crop.rows, crop.columns
    region = _from_the_corner(part, crop)
    if max(span.resized / span.keep for span in spans) > 4:
        # Starting from the corner would waste most of the work on a long thin image.
        top, left = (span.skip * span.length / span.resized for span in spans)
        bottom, right = ((span.skip + span.keep) * span.length / span.resized for span in spans)
        kind, box = Image.Resampling[crop.interpolation.upper()], (left, top, right, bottom)
        window = np.asarray(Image.fromarray(region).resize((columns.keep, rows.keep), kind, box))
    else:
        # Giving the scale, not the size, puts every pixel where resizing the whole image would.
        resized = torch.nn.functional.interpolate(
            # These strides, and not those of NumPy's own new axis, take torch's fast path.
            torch.from_numpy(region.reshape(1, *region.shape).transpose(0, 3, 1, 2)),
            scale_factor=[span.resized / span.length * (1 + 1e-12) for span in spans],
            mode=crop.interpolation,
            antialias=True,
        )
        window = resized.numpy()[0].transpose(1, 2, 0)
        window = window[rows.skip :, columns.skip :][: rows.keep, : columns.keep]
    if (turned := upright(window, crop.orientation)).shape[:2] != out.shape[1:]:
        raise RuntimeError(f"a crop came out as {turned.shape}: {crop}")  # OpenCV would not say
    cv2.split(turned, list(out))  # many times the speed of NumPy's transpose
