"""image_loader: the usual ImageNet pipeline's batches, without its wasted work."""

import math
import multiprocessing
import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from numbers import Integral, Real
from typing import Any, cast

import numpy as np
import torch
from torch.utils.data import DistributedSampler

from .augment import Augment
from .cache import PixelCache
from .collate import Collate, looks_like_a_mask
from .dataset import Crops
from .geometry import REACH, Cropping
from .order import FinalOrder, Order
from .passes import ImageLoader
from .sources import Images


def _require(holds: object, name: str, value: object, wanted: str) -> None:
    if not holds:
        raise ValueError(f"{name} must be {wanted}, not {value!r:.80}")


def _numbers(values: Any, *counts: int, whole: bool = False) -> bool:
    array = np.asarray(values)
    return (
        array.ndim > 0 and array.size in counts and array.dtype.kind in ("iu" if whole else "iuf")
    )


def _cropping(size: Any, crop_pct: Any, scale: Any, interpolation: Any) -> Cropping:
    sides: Any = (size, size) if isinstance(size, Integral) else size
    valid = _numbers(sides, 2, whole=True) and min(sides) > 0
    _require(valid, "size", size, "a positive whole number, or (height, width)")
    valid = crop_pct is None or (isinstance(crop_pct, Real) and 0 < float(crop_pct) <= 1)
    _require(valid, "crop_pct", crop_pct, "above 0 and at most 1")
    valid = _numbers(scale, 2) and 0 < scale[0] <= scale[1] <= 1
    _require(valid, "scale", scale, "(least, most) of the area, above 0 and at most 1")
    name = str(getattr(interpolation, "name", interpolation)).lower()  # or either library's enum
    _require(name in REACH, "interpolation", interpolation, '"bilinear" or "bicubic"')
    high, wide = map(int, sides)
    down, across = (
        math.floor(n / crop_pct) if crop_pct else round(n * 256 / 224) for n in (high, wide)
    )
    return Cropping((high, wide), (down, across), (scale[0], scale[1]), name)


def _by_position(labels: Any, count: int) -> Any:
    _require(hasattr(labels, "__len__"), "labels", labels, "a sequence")
    if len(labels) != count:
        raise ValueError(f"there are {count} paths but {len(labels)} labels")
    labels = getattr(labels, "iloc", labels)  # a pandas Series would go by its own index
    if looks_like_a_mask(labels[0]):
        warnings.warn(
            "labels look like masks or boxes. image_loader is for classification: it crops and "
            "flips the images, and passes labels on unchanged, so they will not line up.",
            stacklevel=3,
        )
    return labels


def image_loader(
    paths: Iterable[Any],
    labels: Sequence[Any] | np.ndarray | torch.Tensor | None = None,
    *,
    train: bool = False,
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
    seed: int = 0,
    mean: Sequence[float] = (0.485, 0.456, 0.406),
    std: Sequence[float] = (0.229, 0.224, 0.225),
    transform: Callable[..., Any] | None = None,
    cache_limit: int = 10 * 2**30,
    drop_last: bool = False,
    shard: bool = True,
    start_method: str | None = None,
) -> ImageLoader:
    """A DataLoader of (normalised float32 NCHW images, labels), or of indices without labels.

    `paths` holds files or encoded images. It stands in for Resize(size / crop_pct) +
    CenterCrop(size), or with `train` for shuffling + RandomResizedCrop(size, scale) + a flip.
    `transform` takes and returns a uint8 (3, height, width) tensor, or is an albumentations
    Compose. `cache_dir` keeps up to `cache_limit` bytes of decoded pixels. A file that read_rgb
    refuses raises its UnreadableImage, unless `skip_unreadable`. docs/loader.md has the rest.
    """
    images, cropping = Images(paths), _cropping(size, crop_pct, scale, interpolation)
    labels = None if labels is None else _by_position(labels, len(images))
    counts = (("batch_size", batch_size, 1), ("workers", workers, 0), ("threads", threads, 0))
    for name, count, least in counts:
        valid = isinstance(count, Integral) and count >= least
        _require(valid, name, count, f"a whole number, at least {least}")
    _require(not (workers and threads), "threads", threads, "0 when there are workers")
    _require(isinstance(seed, Integral), "seed", seed, "a whole number")
    valid = isinstance(cache_limit, Real) and float(cache_limit) >= 0
    _require(valid, "cache_limit", cache_limit, "a number of bytes")
    _require(_numbers(mean, 1, 3), "mean", mean, "one or three numbers")
    _require(_numbers(std, 1, 3) and 0 not in std, "std", std, "one or three numbers, not 0")
    _require(transform is None or callable(transform), "transform", transform, "a function")
    valid = sampler is None or (isinstance(sampler, Iterable) and not isinstance(sampler, Iterator))
    _require(valid, "sampler", sampler, "indices that can be gone through in every epoch")
    methods = multiprocessing.get_all_start_methods()
    valid = not (workers and isinstance(start_method, str)) or start_method in methods
    _require(valid, "start_method", start_method, f"one of {methods}")

    cache = None if cache_dir is None else PixelCache(cache_dir, int(cache_limit))
    augment = None if transform is None else Augment(transform)
    dataset = Crops(images, train, cropping, int(seed), cache, augment, skip_unreadable, threads)
    final = not shard or isinstance(sampler, DistributedSampler)
    return ImageLoader(
        dataset,
        int(batch_size),
        sampler=(FinalOrder if final else Order)(dataset, sampler),
        collate_fn=cast(Any, Collate(labels, mean, std)),  # it is given a Batch, not a list
        drop_last=bool(drop_last),
        num_workers=workers,
        persistent_workers=workers > 0,
        multiprocessing_context=start_method if workers else None,
        pin_memory=pin_memory,
        generator=torch.Generator(),  # or a rebuilt loader would draw on the caller's generator
    )
