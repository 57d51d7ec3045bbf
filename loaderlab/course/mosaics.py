"""Draw the sample data: seeded mosaics of the committed photographs.

Patches are only ever shrunk. Enlarged ones would have no fine detail, and so would make files
that are unrealistically small and quick to decode.
"""

from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

import numpy as np
import tifffile
from PIL import Image

from .locations import PHOTOGRAPHS

# How often each is drawn. The retina and the sky behind the rocket are unusually smooth.
SUBJECTS = {
    "astronaut": 0.27, "chelsea": 0.2, "coffee": 0.3, "hubble": 0.1, "rocket": 0.09, "retina": 0.04,
}  # fmt: skip
ZOOMS = (1.0, 0.8, 0.65, 0.5)
# Shares modelled on ImageNet's sizes and JPEG settings; docs/results.md has what they give.
WEB_SIZES = {
    (500, 375): 0.40, (500, 333): 0.16, (375, 500): 0.10, (333, 500): 0.06, (500, 500): 0.04,
    (400, 300): 0.05, (300, 225): 0.04, (240, 180): 0.03, (160, 120): 0.03, (640, 480): 0.035,
    (700, 525): 0.025, (800, 600): 0.015, (1024, 768): 0.01, (1600, 1200): 0.005,
}  # fmt: skip
WEB_ENCODINGS = {
    ("4:4:4", 96): 0.56, ("4:4:4", 97): 0.09, ("4:4:4", 99): 0.04, ("4:4:4", 100): 0.03,
    ("4:4:4", 90): 0.04, ("4:2:0", 75): 0.10, ("4:2:0", 85): 0.06, ("4:2:0", 95): 0.04,
    ("4:2:2", 90): 0.02, ("grey", 96): 0.02,
}  # fmt: skip


def photograph_path(name: str) -> Path:
    for path in (PHOTOGRAPHS / f"{name}.png", PHOTOGRAPHS / f"{name}.jpg"):
        if path.is_file():
            return path
    raise ValueError(f"There is no photograph named {name!r}; try {', '.join(SUBJECTS)} or ihc.")


@cache
def _source(name: str, zoom: float) -> np.ndarray:
    with Image.open(photograph_path(name)) as image:
        size = (round(image.width * zoom), round(image.height * zoom))
        return np.asarray(image.convert("RGB").resize(size, Image.Resampling.LANCZOS))


def _mosaic(height: int, width: int, draw: Callable[[int], np.ndarray]) -> np.ndarray:
    """Fill a canvas, shelf by shelf, with patches from `draw(most rows wanted)`."""
    canvas = np.empty((height, width, 3), np.uint8)
    top = 0
    while top < height:
        patch = draw(height - top)
        rows, left = min(len(patch), height - top), 0
        while left < width:
            columns = min(patch.shape[1], width - left)
            filler = patch[:rows, :columns]
            # A short patch is continued by its mirror image, which adds no seam.
            padding = ((0, rows - len(filler)), (0, 0), (0, 0))
            canvas[top : top + rows, left : left + columns] = np.pad(filler, padding, "reflect")
            left += columns
            patch = draw(rows)
        top += rows
    return canvas


def _photo_mosaic(
    height: int, width: int, rng: np.random.Generator, zooms: Sequence[float]
) -> np.ndarray:
    def draw(rows: int) -> np.ndarray:
        name = rng.choice(list(SUBJECTS), p=list(SUBJECTS.values()))
        source = _source(str(name), float(rng.choice(zooms)))
        top = rng.integers(max(len(source) - rows, len(source) // 8) + 1)
        left = rng.integers(source.shape[1] // 4)
        return source[top:, left:][:, :: rng.choice([1, -1])]

    return _mosaic(height, width, draw)


def _dealt(shares: dict, count: int, rng: np.random.Generator) -> list:
    """`count` keys in exactly these shares, shuffled."""
    deck = [key for key, share in shares.items() for _ in range(round(share * count))]
    return [deck[index] for index in rng.permutation(len(deck))]


def write_web(folder: Path) -> None:
    rng = np.random.default_rng(0)
    cards = zip(_dealt(WEB_SIZES, 1000, rng), _dealt(WEB_ENCODINGS, 1000, rng), strict=True)
    for number, ((width, height), (chroma, quality)) in enumerate(cards):
        if {width, height} != {500, 375}:  # cropped photographs come in every height
            height += int(rng.integers(-12, 13))
        image = Image.fromarray(_photo_mosaic(height, width, rng, ZOOMS))
        options = {} if chroma == "grey" else {"subsampling": chroma}
        image = image.convert("L") if chroma == "grey" else image
        image.save(folder / f"{number:04}.jpg", quality=quality, optimize=True, **options)


def write_camera(folder: Path) -> None:
    rng = np.random.default_rng(1)
    for number in range(6):
        image = Image.fromarray(_photo_mosaic(3000, 4000, rng, [1.0]))
        image.save(folder / f"{number}.jpg", quality=92, subsampling="4:2:0")


def write_large(folder: Path) -> None:
    rng = np.random.default_rng(2)
    Image.fromarray(_photo_mosaic(4000, 4000, rng, [1.0])).save(folder / "photo.jpg")
    Image.fromarray(rng.integers(0, 256, (4000, 4000, 3), np.uint8)).save(folder / "noise.jpg")


def write_slide(folder: Path) -> None:
    rng = np.random.default_rng(3)
    tissue = _source("ihc", 1.0)

    def draw(rows: int) -> np.ndarray:
        return np.rot90(tissue, int(rng.integers(4)))[:, rng.integers(128) :]

    pixels = _mosaic(8192, 8192, draw)
    with tifffile.TiffWriter(folder / "slide.tif") as slide:
        for level in range(3):
            if level:
                pixels = np.asarray(Image.fromarray(pixels).reduce(4))
            slide.write(
                pixels,
                photometric="rgb",
                tile=(256, 256),
                compression="jpeg",
                compressionargs={"level": 80},
                subifds=2 if level == 0 else None,
                subfiletype=int(level > 0),
                metadata=None,
            )
