"""Test pictures that can be recognised after a random crop, a flip and a colour jitter.

The hue says which picture it is. The brightness is a random wave across plus another one down, so
the place of a crop can be found along each axis separately.
"""

import json
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

COUNT, WIDTH, HEIGHT = 24, 640, 480
KNOT_SPACING = 20  # pixels; wide enough to survive shrinking to a short side of 128
CHANNELS = np.exp(2j * np.pi * np.arange(3) / 3)  # red, green and blue on the colour wheel


class Match(NamedTuple):
    """Where a sample comes from. `brightness` and `contrast` are 1 if they are unchanged."""

    number: int
    area: float  # the crop's share of the picture
    flipped: bool
    brightness: float
    contrast: float
    error: float  # what all of that leaves unexplained, as a share of the pattern's strength


class _Wave:
    def __init__(self, length: int, rng: np.random.Generator) -> None:
        self.length = length
        self.knots = rng.uniform(-0.09, 0.09, length // KNOT_SPACING + 1)

    def at(self, places: np.ndarray) -> np.ndarray:
        return np.interp(places / KNOT_SPACING, np.arange(len(self.knots)), self.knots)

    def find(self, profiles: np.ndarray, mirrored: bool) -> list[tuple[np.ndarray, float]]:
        """For each profile: the most similar stretch, and its share, negative if reversed."""
        ends = np.arange(0, self.length + 1, 2)
        starts, stops = (grid.ravel() for grid in np.meshgrid(ends, ends))
        shares = (stops - starts) / self.length
        possible = (abs(shares) if mirrored else shares) >= 0.3
        steps = (np.arange(profiles.shape[1]) + 0.5) / profiles.shape[1]
        stretches = self.at(starts[possible, None] + np.outer((stops - starts)[possible], steps))
        centred = stretches - stretches.mean(axis=1, keepdims=True)
        similarity = profiles @ (centred / np.linalg.norm(centred, axis=1, keepdims=True)).T
        return [(stretches[best], shares[possible][best]) for best in similarity.argmax(axis=1)]


def _picture(number: int, across: np.ndarray, down: np.ndarray) -> np.ndarray:
    colour = 0.42 + 0.12 * (CHANNELS.conj() * np.exp(2j * np.pi * number / COUNT)).real
    return colour[:, None, None] + down[:, None] + across


class Tartans:
    """New pictures and labels. Example: `pictures.write(folder)`, then `pictures.match(images)`."""

    def __init__(self) -> None:
        rng = np.random.default_rng()
        self.across, self.down = _Wave(WIDTH, rng), _Wave(HEIGHT, rng)
        self.labels = rng.integers(4, size=COUNT).tolist()

    def write(self, folder: Path) -> None:
        """Save them as lesson 18's script expects them."""
        across, down = (wave.at(np.arange(wave.length) + 0.5) for wave in (self.across, self.down))
        for number in range(COUNT):
            pixels = (255 * _picture(number, across, down)).round().astype(np.uint8)
            Image.fromarray(pixels.transpose(1, 2, 0)).save(folder / f"{number}.jpg", quality=95)
        annotations = {f"{n}.jpg": {"label": label} for n, label in enumerate(self.labels)}
        (folder / "annotations.json").write_text(json.dumps(annotations), "utf-8")

    def match(self, images: np.ndarray) -> list[Match]:
        """Compare each of (N, 3, height, width), from 0 to 1, with the most similar crop."""
        turns = np.angle(images.mean(axis=(2, 3)) @ CHANNELS) / (2 * np.pi)
        columns = self.across.find(images.mean(axis=(1, 2)), mirrored=True)
        rows = self.down.find(images.mean(axis=(1, 3)), mirrored=False)
        matches = []
        for image, turn, (across, width), (down, height) in zip(
            images, turns, columns, rows, strict=True
        ):
            number = round(COUNT * turn) % COUNT
            crop = _picture(number, across, down)
            gain, offset = np.polyfit(crop.ravel(), image.ravel(), 1)
            error = (image - (gain * crop + offset)).std() / (image.mean(axis=0).std() + 1e-9)
            brightness = image.mean() / crop.mean()
            area = abs(width) * height
            matches.append(Match(number, area, width < 0, brightness, gain / brightness, error))
        return matches
