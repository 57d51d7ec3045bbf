"""Run the user's transform with every random generator that it may use seeded."""

import gc
import random
import sys
import zlib
from collections.abc import Callable, Iterator
from functools import cached_property
from types import CodeType, FunctionType, ModuleType
from typing import Any

import cv2
import numpy as np
import torch

from ..system.seeding import seeded_globals


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)


def _albumentations_in(thing: Any, seen: set[int], depth: int = 12) -> Iterator[Any]:
    """The albumentations pipelines that a function or an object holds, or that it is."""
    if not depth or id(thing) in seen or isinstance(thing, ModuleType | type):
        return
    seen.add(id(thing))
    if hasattr(type(thing), "set_random_seed"):
        yield thing
        return
    held = gc.get_referents(thing)
    if isinstance(thing, FunctionType):  # of its module's variables, only those that it names
        named = map(thing.__globals__.get, _names_in(thing.__code__))
        held = [thing.__closure__, thing.__defaults__, thing.__kwdefaults__, *named]
    for inner in held:
        yield from _albumentations_in(inner, seen, depth - 1)


class SeededTransform:
    """Transforms a batch of crops, each under a seed of its own."""

    def __init__(self, transform: Callable[..., Any]) -> None:
        self.transform = transform

    @cached_property
    def _pipelines(self) -> list[Any]:
        """Each has a generator of its own, of which every worker would get the same copy."""
        in_use = "albumentations" in sys.modules
        return list(_albumentations_in(self.transform, set())) if in_use else []

    def __call__(self, crops: np.ndarray, requests: list[tuple[int, str]]) -> np.ndarray:
        with seeded_globals(0):  # which puts the generators back afterwards
            batch = np.stack(list(map(self._apply, crops, requests)))
        if batch.dtype != np.uint8 or batch.ndim != 4 or batch.shape[1] != 3:
            raise TypeError(
                f"transform must return uint8 of shape (3, height, width), not {batch.dtype} of "
                f"shape {batch.shape[1:]}. The loader scales and normalises afterwards."
            )
        return np.ascontiguousarray(batch)

    def _apply(self, crop: Any, request: tuple[int, str]) -> Any:
        seed = zlib.crc32(request[1].encode())
        random.seed(seed)
        np.random.seed(seed)
        torch.default_generator.manual_seed(seed)
        for pipeline in self._pipelines:
            pipeline.set_random_seed(random.getrandbits(32))
        if not hasattr(self.transform, "set_random_seed"):
            return self.transform(torch.from_numpy(crop))
        # albumentations has its channels last.
        crop = self.transform(image=cv2.merge(list(crop)))["image"]
        return crop if torch.is_tensor(crop) else np.moveaxis(crop, -1, 0)
