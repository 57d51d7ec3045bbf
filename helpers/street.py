"""Lesson 06's street, a way to cover it with patches, and a network to score them."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from matplotlib.figure import Figure

from loaderlab.display.style import BLUE, WIDTH, publish


def scene(count: int, file: str | Path | None = None) -> np.ndarray:
    """The first `count` points along x, of a file or of a street with walls, trees and cars."""
    if file is not None:
        points = np.load(Path(file).expanduser())
        fits = points.ndim == 2 and len(points) and points.shape[1] >= 3
        if not fits or not np.isfinite(points[:, :3]).all():
            raise ValueError(f"{file}: need rows of finite x, y, z; its shape is {points.shape}")
    else:
        rng = np.random.default_rng(0)
        x, y, z = rng.random((3, count)) * [[count / 2000], [1], [1]]
        side, (a, b, c) = rng.choice([-1, 1], count), rng.uniform(-1, 1, (3, count))
        road, wall, plot = (x, 16 * y - 8, 0 * z), (x, 8 * side, 6 * z), x // 10 * 10
        tree, car = (plot + 3 + a, 5.5 * side + b, 4 + c), (plot + 7 + 2 * a, 3 * side + b, z)
        kinds = rng.choice(4, count, p=[0.4, 0.35, 0.15, 0.1])
        points = np.array([road, wall, tree, car])[kinds, :, np.arange(count)]
        points[:, 0] %= count / 2000
    points = points[np.argsort(points[:, 0])[:count], :3]
    return (points - points.min(axis=0)).astype(np.float32)


class Cover:
    """RandLA-Net's sampler: each patch is centred on the point that has been seen least."""

    def __init__(self, prepared: Any, size: int) -> None:
        self.voxels, _, self.nearest = prepared
        self.size = min(size, len(self.voxels))
        self.seen = np.random.default_rng(0).random(len(self.voxels)) * 1e-3

    def next_patch(self, prepared: Any) -> tuple[np.ndarray, np.ndarray]:
        voxels, tree, _ = prepared
        centre = voxels[self.seen.argmin()]
        distances, members = tree.query(centre, np.arange(self.size) + 1)
        whole = self.size == len(voxels)
        self.seen[members] += 1 if whole else (1 - (distances / distances.max()) ** 2) ** 2
        return (voxels[members] - centre).astype(np.float32), members


def scores(batches: Iterable[Any], cover: Cover) -> np.ndarray:
    """Four class scores for every raw point, from a small network with seeded random weights."""
    seeded = torch.Generator().manual_seed(0)
    first, second = (torch.randn(shape, generator=seeded) / 4 for shape in [(3, 32), (32, 4)])
    total = torch.zeros(len(cover.voxels), 4)
    for (patch,), (members,) in batches:
        features = (patch @ first).relu()
        total[members] += ((features - features.mean(dim=0)) @ second).softmax(dim=1)
    return total.numpy()[cover.nearest]


def draw(voxels: np.ndarray, patches: Sequence[np.ndarray], title: str) -> None:
    """The street from above, once for each of the first 28 patches."""
    figure = Figure(figsize=(WIDTH, 5.4), layout="constrained")
    figure.suptitle(title)
    figure.supxlabel("The street from above. Orange: preprocessed again. Blue: used.", size=9.5)
    for number, members in enumerate(patches[:28], 1):
        axes = figure.add_subplot(4, 7, number, title=number)
        for points, colour in ((voxels, "#F2C66D"), (voxels[members], BLUE)):
            axes.plot(*points.T[:2], ".", ms=1.5, mew=0, color=colour)
        axes.set_axis_off()
    publish(figure, photographic=True)
