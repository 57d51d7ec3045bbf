"""Choose a crop from an image's size alone, so that only its pixels need to be decoded."""

import math
import random
from typing import NamedTuple

from ..images.orientation import steps_to_upright

# A reduced decode must keep this many pixels per output pixel. With fewer, its aliasing shows.
OVERSAMPLING = 2.5
FILTER_RADIUS = {"bilinear": 1, "bicubic": 2}  # in output pixels


class Span(NamedTuple):
    """One axis of a crop.

    Resize the `length` pixels from `start` to `resized` pixels. Then `skip` some, and `keep` some.
    """

    start: int
    length: float
    resized: int
    skip: int
    keep: int

    def needed(self, radius: int) -> range:
        """The source pixels on which the kept ones depend."""
        step = self.length / self.resized
        first = math.floor(self.skip * step - radius * max(step, 1)) - 1
        stop = (self.skip + self.keep + radius) * step + 1 if step > 1 else self.length
        return range(self.start + max(first, 0), self.start + math.ceil(min(stop, self.length)))

    def mirrored(self, extent: int) -> "Span":
        start = extent - self.start - int(self.length)
        return self._replace(start=start, skip=self.resized - self.skip - self.keep)


class Crop(NamedTuple):
    """A crop in the coordinates of the stored image, decoded at 1/`reduction` scale."""

    rows: Span
    columns: Span
    reduction: int
    orientation: int
    interpolation: str
    needed: tuple[range, range]  # the rows and columns to decode


class CropSettings(NamedTuple):
    """Pairs are (height, width). Evaluation resizes to cover `frame`, then keeps the centre."""

    size: tuple[int, ...]
    frame: tuple[int, ...]
    scale: tuple[float, ...]
    interpolation: str

    def centre_box(self, height: int, width: int) -> tuple[Span, Span]:
        """Rounded as torchvision rounds a square frame, and as timm rounds any other."""
        tall, broad = self.frame
        if tall == broad:
            down, across = (int(tall * side / min(height, width)) for side in (height, width))
        else:
            step = min(height / tall, width / broad)
            down, across = round(height / step), round(width / step)
        high, wide = self.size
        return (
            Span(0, height, down, round((down - high) / 2), high),
            Span(0, width, across, round((across - wide) / 2), wide),
        )

    def random_box(self, height: int, width: int, rng: random.Random) -> tuple[Span, Span]:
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

    def choose(
        self, height: int, width: int, orientation: int, scalable: int, rng: random.Random | None
    ) -> Crop:
        """Crop the upright image, at random or else centrally, and map that to the stored one."""
        swap, reverse_rows, reverse_columns = steps_to_upright(orientation)
        if swap:
            height, width = width, height
        rows, columns = (
            self.random_box(height, width, rng) if rng else self.centre_box(height, width)
        )
        if reverse_rows:
            rows = rows.mirrored(height)
        if reverse_columns:
            columns = columns.mirrored(width)
        if swap:
            rows, columns = columns, rows
        most = min(rows.length / rows.resized, columns.length / columns.resized) / OVERSAMPLING
        reduction = 1
        if scalable and most >= 2:
            reduction = max(option for option in (2, 4, 8) if option <= most)
            rows, columns = (  # the corner moves to a reduced pixel: under half an output pixel
                span._replace(start=span.start // reduction, length=span.length / reduction)
                for span in (rows, columns)
            )
        radius = FILTER_RADIUS[self.interpolation]
        needed = rows.needed(radius), columns.needed(radius)
        return Crop(rows, columns, reduction, orientation, self.interpolation, needed)
