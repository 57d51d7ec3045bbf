"""Measure the library itself. docs/results.md holds the figures.

.venv/bin/python tools/benchmark.py [PART...]

The parts are timer, checking, scan, memory, fidelity, loader, portable, packing, profile, workers,
watching, verdicts and specialists. The last two need libraries of the `peers` extra.
To run loader, packing or specialists on one kind of file, add ":web" or ":camera" to its name.
"""

import os
import shutil
import sys
import tempfile
import time
import timeit
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path

import diagnose_benchmarks
import loader_benchmarks
import numpy as np
import psutil
import torch

import loaderlab
from helpers import sample
from loaderlab import read_rgb


def timer(folder: Path) -> None:
    """False winners between identical versions, and how often a planted 1.25x is found."""
    numbers = np.random.default_rng(0).random(5000)

    def sorts(count: int) -> None:
        for _ in range(count):
            np.sort(numbers)

    for name, baseline, runs in (("identical", 4, 60), ("planted 1.25x", 5, 30)):
        versions = {"a": partial(sorts, baseline), "b": partial(sorts, 4)}
        print(
            name, Counter(loaderlab.compare(versions, budget=0.6).verdict("b") for _ in range(runs))
        )


def checking(folder: Path) -> None:
    """The memory that comparing 200 MB outputs takes, and a short version against a bare loop."""

    def check() -> None:
        versions = {
            name: partial(np.full, 50_000_000, v, np.float32) for v, name in enumerate("ab")
        }
        loaderlab.compare(versions, same=loaderlab.within(1), budget=0.01)

    print(loaderlab.peak_memory({"two versions, 200 MB each": check}))
    few = (1, 2, 3) * 10
    versions = {"sum": lambda: sum(few), "constant": lambda: 60}
    bare = [min(timeit.repeat(call, number=10**5, repeat=20)) for call in versions.values()]
    print(f"{loaderlab.compare(versions)}\ntimeit: {bare[0] / bare[1]:.2f}x")


def scan(folder: Path) -> None:
    """Time and memory on folders of hard links to the web sample."""
    originals = [Path(shutil.copy(path, folder)) for path in sample.web()]
    for count in (10_000, 100_000):
        for number in range(count):
            link = folder / str(count) / str(number // 500) / f"{number}.jpg"
            link.parent.mkdir(parents=True, exist_ok=True)
            os.link(originals[number % 1000], link)
        for limit in (1000, 10_000):
            call = partial(loaderlab.scan_images, folder / str(count), limit=limit)
            peak = loaderlab.peak_memory({"scan": call})["scan"]
            start = time.perf_counter()
            call()
            seconds = time.perf_counter() - start
            print(f"{count:,} files, limit {limit:,}: {seconds:.1f} s, {peak / 1e6:.0f} MB")


def memory(folder: Path) -> None:
    """Resident memory through epochs of ten times the sample."""
    torch.set_num_threads(1)
    for cache in (None, folder):
        loader = loaderlab.image_loader(sample.web() * 10, train=True, cache_dir=cache)
        for epoch in range(2):
            start = time.perf_counter()
            sizes = [psutil.Process().memory_info().rss / 1e6 for _ in loader]
            seconds, tenth = time.perf_counter() - start, len(sizes) // 10
            peaks = f"first tenth {max(sizes[:tenth]):.0f} MB, last {max(sizes[-tenth:]):.0f} MB"
            print(f"{'cached' if cache else 'uncached'}, epoch {epoch}: {peaks}, {seconds:.1f} s")


def fidelity(folder: Path) -> None:
    """PSNR of every sample image against the usual evaluation pipeline."""
    from PIL import Image
    from torchvision.transforms import functional

    loaderlab.pack(sample.camera(), folder, short_side=512)
    sizes = [sum(map(os.path.getsize, files)) for files in (folder.iterdir(), sample.camera())]
    print(f"short_side=512 takes {sizes[0] / sizes[1]:.1%} of the space")
    for name, paths, source in (
        ("web", sample.web(), sample.web()),
        ("camera", sample.camera(), sample.camera()),
        ("camera, short_side=512", sample.camera(), loaderlab.Shards(folder)),
    ):
        scores = []
        loader = loaderlab.image_loader(source, batch_size=1, mean=0, std=1)
        for path, (ours, _) in zip(paths, loader, strict=True):
            resized = functional.resize(Image.fromarray(read_rgb(path)), 256)
            usual = functional.to_tensor(functional.center_crop(resized, 224))
            scores.append(-10 * np.log10(float((ours - usual).square().mean()) + 1e-10))
        print(name, "median, 5th percentile, worst:", np.percentile(scores, [50, 5, 0]).round(1))


if __name__ == "__main__":
    own = timer, checking, scan, memory, fidelity
    parts: dict[str, Callable[..., None]] = {
        part.__name__: part for part in (*own, *loader_benchmarks.PARTS, *diagnose_benchmarks.PARTS)
    }
    for argument in sys.argv[1:] or parts:
        name, *kinds = argument.split(":")
        with tempfile.TemporaryDirectory() as scratch:
            parts[name](Path(scratch), **{"kinds": kinds} if kinds else {})
