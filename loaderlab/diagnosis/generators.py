"""Notice random draws, by watching the state of each random generator."""

import pickle
import random
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import xxhash

from .attributes import Attribute, attributes

GENERATORS = random.Random, np.random.RandomState, np.random.Generator, torch.Generator


def generators_of(dataset: Any) -> list[Attribute]:
    """The three global generators, and those that the dataset and its transforms hold."""
    shared = random.seed.__self__, np.random.get_bit_generator(), torch.default_generator  # type: ignore
    return [Attribute(generator, "", "a global generator") for generator in shared] + [
        found for found in attributes(dataset) if type(found.value) in GENERATORS
    ]


def _state(generator: Any) -> int:
    if isinstance(generator, torch.Generator):
        generator = generator.get_state().numpy()
    return xxhash.xxh3_64_intdigest(pickle.dumps(generator))


class Draws:
    """Follows some generators through one batch.

    It adds (place, first state, later state) to `seen`. Two workers that have one of these in
    common drew the same numbers.
    """

    def __init__(self, generators: Sequence[Attribute], seen: set[tuple[Any, int, int]]) -> None:
        self.first = [(found.place, found.value, _state(found.value)) for found in generators]
        self.seen = seen
        self.last: set[Any] = set()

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
