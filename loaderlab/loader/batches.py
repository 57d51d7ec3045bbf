"""image_loader: the usual ImageNet pipeline's batches, without its wasted work."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import torch
import torch.distributed
from torch.utils.data import BatchSampler, DataLoader, DistributedSampler, default_collate

from .cache import PixelCache
from .dataset import Crops


class EpochBatches:
    """This process's share of the indices, in batches that carry their epoch to the workers."""

    def __init__(self, dataset: Crops, batch_size: int, drop_last: bool, shard: bool) -> None:
        if not shard:
            processes, rank = 1, 0
        elif torch.distributed.is_available() and torch.distributed.is_initialized():
            processes, rank = torch.distributed.get_world_size(), torch.distributed.get_rank()
        elif "WORLD_SIZE" in os.environ and "RANK" in os.environ:
            processes, rank = int(os.environ["WORLD_SIZE"]), int(os.environ["RANK"])
        else:
            processes, rank = 1, 0
        # The sampler adds the epoch to its seed: spread the seeds, or they would share orders.
        seed = dataset.seed * 1_000_003 % 2**62
        self.shard: DistributedSampler[Any] = DistributedSampler(
            dataset, processes, rank, shuffle=dataset.train, seed=seed
        )
        self.batches = BatchSampler(self.shard, batch_size, drop_last)

    def __len__(self) -> int:
        return len(self.batches)

    def __iter__(self) -> Iterator[tuple[int, list[int]]]:
        epoch = self.shard.epoch
        return ((epoch, indices) for indices in self.batches)


class ImageLoader:
    """Each pass over it is one epoch. Workers send uint8; it becomes float32 here, once a batch."""

    def __init__(
        self, loader: DataLoader, labels: Any, mean: Sequence[float], std: Sequence[float]
    ) -> None:
        self.data_loader: Any = loader
        self._labels = labels
        self._epoch = 0
        deviation = torch.tensor(std, dtype=torch.float32).view(-1, 1, 1)
        self._scale = 1 / (255 * deviation)
        self._shift = -torch.tensor(mean, dtype=torch.float32).view(-1, 1, 1) / deviation

    def __len__(self) -> int:
        return len(self.data_loader)

    def set_epoch(self, epoch: int) -> None:
        """Choose the next pass's epoch, to resume a run. Otherwise epochs count up from 0."""
        self._epoch = epoch

    def __iter__(self) -> Iterator[tuple[torch.Tensor, Any]]:
        self.data_loader.sampler.shard.set_epoch(self._epoch)
        self._epoch += 1
        for crops, indices in self.data_loader:
            # NumPy asks for huge pages and torch does not, so this takes far fewer page faults.
            images = torch.from_numpy(np.empty(crops.shape, np.float32))
            for image, crop in zip(images, crops, strict=True):  # while it is in the CPU's cache
                image.copy_(crop).mul_(self._scale).add_(self._shift)
            if self._labels is None:
                yield images, indices
            else:
                yield images, default_collate([self._labels[index] for index in indices.tolist()])


def image_loader(
    paths: Iterable[str | os.PathLike[str]],
    labels: Sequence[Any] | np.ndarray | torch.Tensor | None = None,
    *,
    train: bool = False,
    size: int = 224,
    batch_size: int = 32,
    workers: int = 0,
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
    """Batches of (normalised float32 NCHW images, labels), or of indices if there are no labels.

    Stands in for Resize(size * 256 / 224) + CenterCrop(size), or with `train` for shuffling +
    RandomResizedCrop(size) + a flip. `transform` takes and returns a uint8 (3, height, width)
    tensor, or is an albumentations Compose. `cache_dir` keeps up to `cache_limit` bytes of
    decoded pixels. A file that read_rgb refuses raises its UnreadableImage.
    """
    if isinstance(paths, str | os.PathLike):
        raise TypeError(f"paths must be a list of image files, not the single path {paths}")
    names = np.array([os.fsencode(os.path.abspath(path)) for path in paths])
    if not len(names):
        raise ValueError("paths is empty")
    if labels is not None and len(labels) != len(names):
        raise ValueError(f"there are {len(names)} paths but {len(labels)} labels")
    if size < 1 or cache_limit < 0:
        raise ValueError(
            f"size must be positive and cache_limit not negative: {size}, {cache_limit}"
        )
    if len(mean) not in (1, 3) or len(std) not in (1, 3) or 0 in std:
        raise ValueError(f"mean and std need one or three values, and std no zero: {mean}, {std}")
    cache = None if cache_dir is None else PixelCache(cache_dir, int(cache_limit))
    dataset = Crops(names, train, size, round(size * 256 / 224), seed, cache, transform)
    loader = DataLoader(
        dataset,
        sampler=EpochBatches(dataset, batch_size, drop_last, shard),
        batch_size=None,
        num_workers=workers,
        persistent_workers=workers > 0,
        multiprocessing_context=start_method if workers else None,
        generator=torch.Generator(),  # or every epoch would draw on the caller's generator
    )
    # A pandas Series would look labels up by its own index, not by position.
    return ImageLoader(loader, getattr(labels, "iloc", labels), mean, std)
