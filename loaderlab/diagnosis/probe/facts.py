"""What can be learnt about a loader or a batch, without loading anything."""

import inspect
from collections import UserDict
from contextlib import suppress
from typing import Any

import numpy as np
import torch
from torch.utils.data import DataLoader

SHUFFLES = {"randperm", "shuffle", "permutation", "choice", "sample", "multinomial", "randint"}


def length_of(value: Any) -> int:
    """0 if it has none."""
    with suppress(Exception):
        return len(value)
    return 0


def known_batches(loader: DataLoader) -> int:
    """0 unless PyTorch's own code can say. A user's sampler may work hard to learn its length."""
    sampler = loader.sampler if loader.batch_sampler is None else loader.batch_sampler
    samplers = sampler, getattr(sampler, "sampler", sampler)
    is_plain = all(type(each).__module__.startswith("torch.utils.data") for each in samplers)
    return length_of(sampler) if is_plain else 0


def shuffles(loader: DataLoader) -> bool:
    """Whether its sampler has code to do so. One that sorts by length also looks shuffled."""
    samplers = loader.sampler, loader.batch_sampler, getattr(loader.batch_sampler, "sampler", None)
    methods = (
        method for each in samplers for cls in type(each).__mro__ for method in vars(cls).values()
    )
    return any(SHUFFLES & set(m.__code__.co_names) for m in methods if inspect.isfunction(m))


def first_array(batch: Any) -> Any:
    for _ in range(4):
        if isinstance(batch, np.ndarray | torch.Tensor):
            return batch
        if not isinstance(batch, list | tuple | dict | UserDict) or not batch:
            break
        batch = next(iter(batch.values() if isinstance(batch, dict | UserDict) else batch))
    return None
