"""Notice random draws, by watching the state of each random generator."""

import pickle
import random
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from .attributes import Attribute, attributes
from .lines import Where

GENERATORS = random.Random, np.random.RandomState, np.random.Generator, torch.Generator


def generators_of(dataset: Any) -> list[Attribute]:
    """The three global generators, and those that the dataset and its transforms hold."""
    shared = random.seed.__self__, np.random.get_bit_generator(), torch.default_generator  # type: ignore
    return [Attribute(generator, "", "a global generator") for generator in shared] + [
        found for found in attributes(dataset) if type(found.value) in GENERATORS
    ]


def _state(generator: Any) -> int:
    """The tracer asks often, so each kind is read in its quickest way."""
    if isinstance(generator, torch.Generator):
        return zlib.crc32(generator.get_state().numpy().data)
    if isinstance(generator, random.Random):
        return hash(generator.getstate()[1])
    if isinstance(generator, np.random.RandomState):
        state = generator.get_state(legacy=False)["state"]
    else:
        state = getattr(generator, "bit_generator", generator).state["state"]
    return zlib.crc32(pickle.dumps(state))


class Draws:
    """Follows some generators through one batch.

    It adds (place, first state, later state) to `seen`. Two workers that have one of these in
    common drew the same numbers.
    """

    def __init__(self, generators: Sequence[Attribute], seen: set[tuple[Where, int, int]]) -> None:
        self.first = [(found.place, found.value, _state(found.value)) for found in generators]
        self.seen = seen
        self.last: set[tuple[Where, int, int]] = set()

    def happened(self) -> bool:
        """Whether any generator has been used since the last call."""
        previous = self.last
        self.last = {
            (place, first, now)
            for place, generator, first in self.first
            if (now := _state(generator)) != first
        }
        self.seen |= self.last
        return self.last != previous
