"""image_loader: check the arguments, and build the DataLoader from its parts."""

import math
import os
from collections.abc import Callable, Iterable, Iterator
from numbers import Integral
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike

from ..system.pickling import by_value
from .cache import PixelCache
from .crop import FILTER_RADIUS, CropSettings
from .dataloader import ImageLoader
from .dataset import ImageDataset
from .decoding import BatchDecoder
from .given_sampler import names_its_rank
from .labels import check_labels, refuse_masks_and_boxes
from .sampler import EpochSampler, UnsharedSampler
from .sources import Sources
from .transforms import SeededTransform


def _require(valid: object, name: str, value: object, wanted: str) -> None:
    if not valid:
        raise ValueError(f"{name} must be {wanted}, not {value!r:.80}")


def _require_count(name: str, value: object, least: int) -> None:
    valid = isinstance(value, int | np.integer) and value >= least
    _require(valid, name, value, f"a whole number, at least {least}")


def _are_numbers(values: Any, *counts: int, kinds: str = "iuf") -> bool:
    """Whether there are this many, of these kinds: "i" and "u" are integers, and "f" floats."""
    array = np.asarray(values)
    return array.size in counts and array.dtype.kind in kinds


def _crop_settings(size: Any, crop_pct: Any, scale: Any, interpolation: Any) -> CropSettings:
    sides = (size, size) if isinstance(size, int | np.integer) else size
    valid = _are_numbers(sides, 2, kinds="iu") and min(sides) > 0
    _require(valid, "size", size, "a positive whole number, or (height, width)")
    valid = crop_pct is None or (_are_numbers(crop_pct, 1) and 0 < crop_pct <= 1)
    _require(valid, "crop_pct", crop_pct, "above 0 and at most 1")
    valid = _are_numbers(scale, 2) and 0 < scale[0] <= scale[1] <= 1
    _require(valid, "scale", scale, "(least, most) of the area, above 0 and at most 1")
    name = str(getattr(interpolation, "name", interpolation)).lower()  # or either library's enum
    _require(name in FILTER_RADIUS, "interpolation", interpolation, '"bilinear" or "bicubic"')
    sides = tuple(map(int, sides))
    frame = (math.floor(side / crop_pct) if crop_pct else round(side * 256 / 224) for side in sides)
    return CropSettings(sides, tuple(frame), tuple(scale), name)


def image_loader(
    paths: Iterable[Any],
    labels: object = None,
    *,
    train: bool = False,
    flip: bool = True,
    size: int | tuple[int, int] = 224,
    crop_pct: float | None = None,
    scale: tuple[float, float] = (0.08, 1.0),
    interpolation: str = "bilinear",
    batch_size: int = 32,
    sampler: Iterable[int] | None = None,
    workers: int = 0,
    threads: int = 0,
    pin_memory: bool = False,
    skip_unreadable: bool = False,
    cache_dir: str | os.PathLike[str] | None = None,
    seed: int | None = None,
    mean: ArrayLike = (0.485, 0.456, 0.406),
    std: ArrayLike = (0.229, 0.224, 0.225),
    transform: Callable[..., Any] | None = None,
    collate_fn: Callable[[list[Any]], Any] | None = None,
    cache_limit: int = 10 * 2**30,
    drop_last: bool = False,
    shard: bool = True,
    start_method: str | None = None,
) -> ImageLoader:
    """Make a fast DataLoader for image classification.

    It gives the batches of the usual ImageNet pipeline: Resize(256) and CenterCrop(224), or for
    training RandomResizedCrop(224) and a random flip, and then ToTensor and Normalize. Unlike
    that pipeline, it turns images upright by their EXIF orientation.

    Args:
        paths: Image files, or any sequence of encoded images, such as `Shards`.
        labels: One for each image, by position: a list, an array, a tensor, a pandas Series, or
            a dictionary with the keys 0, 1, 2 and so on. For several numbers to an image, pass
            a 2-D array, tensor or DataFrame. Without labels, the batches hold indices.
        train: Whether to shuffle, crop at random and flip.
        flip: Whether training flips half of the images left to right. Turn it off for text,
            and for medical images.
        size: The side of the output, or its (height, width).
        crop_pct: Evaluation first resizes to cover `size / crop_pct`. The default is 224 / 256.
        scale: The least and the most of an image's area that a training crop takes.
        interpolation: "bilinear" or "bicubic". Both are antialiased.
        batch_size: The number of images in a batch.
        sampler: Gives the indices of each epoch, in place of the loader's own order.
        workers: The number of worker processes. They persist between epochs.
        threads: The number of threads that decode, in place of workers.
        pin_memory: Whether to put batches in pinned memory, for a faster copy to a CUDA device.
        skip_unreadable: Whether to leave bad files out of their batches, with a warning.
        cache_dir: A folder in which to keep decoded pixels, so that later epochs need no decoding.
        seed: With the epoch and the index, it fixes every crop, for any number of workers.
            The default is torch's seed at the time of this call.
        mean: What to subtract from pixels on a scale of 0 to 1: one value, or three.
        std: What to divide them by afterwards: one value, or three.
        transform: A function that takes and returns a uint8 tensor of shape (3, height, width),
            or an albumentations Compose. It runs after the crop and before normalising.
        collate_fn: Makes a batch from a list of (normalised image, label), as in a DataLoader.
            Use it for MixUp and CutMix.
        cache_limit: The most bytes that the cache may hold.
        drop_last: Whether to drop the last batch if it is short.
        shard: Whether to share each epoch among distributed processes.
        start_method: How workers start: "fork", "forkserver" or "spawn".

    Returns:
        A DataLoader of (images, labels), where images is float32 of shape (N, 3, height, width).
        Each pass over it is a new epoch. It also has `set_epoch(n)`, `epoch` and `skipped`.

    Example:
        loader = image_loader(paths, labels, train=True, workers=4)
        for epoch in range(90):
            for images, targets in loader:
                loss = criterion(model(images), targets)
    """
    sources, settings = Sources(paths), _crop_settings(size, crop_pct, scale, interpolation)
    given = range(len(sources)) if labels is None else labels
    labels = check_labels(given, len(sources))
    refuse_masks_and_boxes(given, labels, lambda index: sources[index][1])
    _require_count("batch_size", batch_size, least=1)
    _require_count("workers", workers, least=0)
    _require_count("threads", threads, least=0)
    _require(not (workers and threads), "threads", threads, "0 when there are workers")
    seed = torch.initial_seed() if seed is None else seed
    _require(isinstance(seed, Integral), "seed", seed, "a whole number")
    valid = _are_numbers(cache_limit, 1) and cache_limit >= 0
    _require(valid, "cache_limit", cache_limit, "a number of bytes")
    _require(_are_numbers(mean, 1, 3), "mean", mean, "one or three numbers")
    _require(
        _are_numbers(std, 1, 3) and 0 not in np.ravel(std),
        "std",
        std,
        "one or three numbers, not 0",
    )
    for name, function in (("transform", transform), ("collate_fn", collate_fn)):
        _require(function is None or callable(function), name, function, "a function")
    valid = sampler is None or (isinstance(sampler, Iterable) and not isinstance(sampler, Iterator))
    _require(valid, "sampler", sampler, "a sampler or a list, which can be read in every epoch")

    cache = None if cache_dir is None else PixelCache(cache_dir, int(cache_limit))
    # By value, so that a lambda or a function from a notebook reaches spawned workers.
    seeded = None if transform is None else by_value(SeededTransform(transform))
    decoder = BatchDecoder(sources, train, flip, settings, cache, seeded, skip_unreadable)
    means, stds = np.resize(mean, 3).tolist(), np.resize(std, 3).tolist()
    sampler_class = EpochSampler if shard and not names_its_rank(sampler) else UnsharedSampler
    order = sampler_class(len(sources), sampler, train, int(seed))
    dataset = ImageDataset(decoder, labels, means, stds, threads, order)
    return ImageLoader(
        dataset,
        int(batch_size),
        sampler=order,
        collate_fn=collate_fn and by_value(collate_fn),
        drop_last=bool(drop_last),
        num_workers=workers,
        persistent_workers=workers > 0,
        multiprocessing_context=start_method if workers else None,
        pin_memory=pin_memory,
        generator=torch.Generator(),  # or a trainer's copy would draw on the global generator
    )
