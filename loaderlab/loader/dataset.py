"""The Dataset behind image_loader: normalised images with their labels."""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
import torch
from torch.utils.data import Dataset

from ..images.reader import UnreadableImage
from .decoding import Batch, BatchDecoder, Request
from .sampler import EpochSampler


@dataclass(eq=False, repr=False)
class ImageDataset(Dataset):
    """A sample is (float32 image of shape (3, height, width), label).

    `ImageLoader` takes a shorter way to the same batches. The methods that torch calls serve
    any other DataLoader, such as the one that Accelerate builds.
    """

    decoder: BatchDecoder
    labels: Sequence[object]
    mean: list[float]  # for each channel
    std: list[float]
    threads: int
    sampler: EpochSampler  # kept here too, because a trainer hides it inside a sampler of its own

    def set_epoch(self, epoch: int) -> None:
        """A trainer calls this before each pass."""
        self.sampler.set_epoch(epoch)

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, index: int) -> tuple[torch.Tensor, Any]:
        return self.__getitems__([index])[0]

    def __getitems__(self, indices: Iterable[int]) -> list[tuple[torch.Tensor, Any]]:
        batch = self.decoder.decode(self.requests(indices), self.threads)
        images, labels = self.finish(self.decoder.transformed(batch))
        for cause in batch.skipped.values():
            warnings.warn(f"Skipped {cause}", stacklevel=2)
        return list(zip(images, labels, strict=True))

    def requests(self, indices: Iterable[int]) -> list[Request]:
        """An index from our sampler carries its epoch. A plain one gets a new crop every time."""
        requests = []
        for index in indices:
            position = range(len(self))[index]
            draw = getattr(index, "draw", None)
            if draw is None:  # torch's generator differs in each worker and each epoch
                draw = torch.randint(2**62, ()).item() if self.decoder.train else position
            requests.append((position, f"{self.sampler.own_seed} {draw}"))
        return requests

    def finish(self, batch: Batch, pinned: bool = False) -> tuple[torch.Tensor, list[Any]]:
        """The normalised images as one tensor, and their labels."""
        if not batch.requests:
            raise UnreadableImage(
                f"{min(batch.skipped.values())}. Its whole batch is unreadable, and to skip "
                "it would put a trainer's processes out of step; filter with scan_images"
            )
        crops = np.asarray(batch.crops)
        if pinned:
            images = torch.empty(crops.shape, dtype=torch.float32, pin_memory=True)
        else:  # NumPy asks for huge pages and torch does not, so this takes far fewer page faults
            images = torch.from_numpy(np.empty(crops.shape, np.float32))
        for crop, image in zip(crops, images.numpy(), strict=True):
            for plane, out, mean, std in zip(crop, image, self.mean, self.std, strict=True):
                # This converts, multiplies and adds in one pass.
                cv2.addWeighted(plane, 1 / 255 / std, plane, 0, -mean / std, out, cv2.CV_32F)
        return images, [self.labels[index] for index, _ in batch.requests]
