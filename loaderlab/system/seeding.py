"""Seed the global random generators for a while, and then put them back."""

import random
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from . import devices


@contextmanager
def seeded_globals(seed: int, *, accelerator: bool = False) -> Iterator[None]:
    """Seed the generators of Python, NumPy and torch, which a user's transform may draw on.

    Args:
        seed: An integer from 0 to 2**32 - 1.
        accelerator: Whether to seed the generator of the current GPU too, if there is one.
            A DataLoader's forked worker must not touch the GPU.

    Example:
        >>> with seeded_globals(0):
        ...     crop = transform(image)
    """
    import torch  # on demand, so that importing loaderlab does not load it

    device = devices.accelerator() if accelerator else None
    if device and not hasattr(device, "manual_seed"):  # torch.accelerator has no generator
        device = torch.get_device_module()
    states = random.getstate(), np.random.get_state(), torch.get_rng_state()
    device_state = device and device.get_rng_state()
    try:
        np.random.seed(seed)  # first, since it has the clearest errors for a bad seed
        random.seed(int(seed))
        torch.default_generator.manual_seed(int(seed))
        if device:
            device.manual_seed(seed)
        yield
    finally:
        random.setstate(states[0])
        np.random.set_state(states[1])
        torch.set_rng_state(states[2])
        if device:
            device.set_rng_state(device_state)
