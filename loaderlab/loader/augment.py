"""Run the caller's transform with every generator that it may use seeded."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import cloudpickle
import numpy as np
import torch

from ..system.seeding import seeded_globals
from ..timing.guards import captured_by


def _has_generator(thing: Any) -> bool:
    return callable(getattr(type(thing), "set_random_seed", None))


class Augment:
    def __init__(self, transform: Callable[..., Any]) -> None:
        self.transform = transform

    def __reduce__(self) -> tuple[Any, ...]:
        # By value, so that a lambda or a function from a notebook reaches spawned workers.
        return _unpickled, (cloudpickle.dumps(self.transform),)

    def __call__(self, batch: np.ndarray, seed: int) -> np.ndarray:
        transform: Any = self.transform
        with seeded_globals(seed):
            if hasattr(transform, "set_random_seed"):  # albumentations, which takes HWC
                transform.set_random_seed(seed)
                images = np.ascontiguousarray(batch.transpose(0, 2, 3, 1))
                crops = [transform(image=image)["image"] for image in images]
                crops = [c if torch.is_tensor(c) else np.moveaxis(c, 2, 0) for c in crops]
            else:
                for number, inner in enumerate(self._wrapped):
                    inner.set_random_seed((seed + number) % 2**32)
                crops = [transform(crop) for crop in torch.from_numpy(batch)]
        for crop in crops:
            dtype, shape = getattr(crop, "dtype", type(crop).__name__), getattr(crop, "shape", ())
            if dtype not in (torch.uint8, np.uint8) or len(shape) != 3 or len(crop) != 3:
                raise TypeError(
                    f"transform must return uint8 of shape (3, height, width), not {dtype} of "
                    f"shape {tuple(shape)}. The loader scales and normalises afterwards."
                )
        return np.ascontiguousarray(np.stack(crops))

    @cached_property
    def _wrapped(self) -> list[Any]:
        """albumentations inside a function or an object, whose generator every worker copies."""
        found: dict[int, Any] = {}
        newest = [self.transform]
        for _ in range(4):  # wrappers of wrappers
            held = {id(x): x for outer in newest for x in captured_by(outer, set()) if callable(x)}
            newest = [x for key, x in held.items() if key not in found and not _has_generator(x)]
            found |= held
        return list(filter(_has_generator, found.values()))


def _unpickled(data: bytes) -> Augment:
    return Augment(cloudpickle.loads(data))
