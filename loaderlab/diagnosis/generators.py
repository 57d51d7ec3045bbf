"""Notice random draws, by watching the state of each random generator."""

import pickle
import random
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
    """Follows some generators through one batch."""

    def __init__(self, generators: list[Attribute]) -> None:
        self.generators = generators
        self.first = self.last = self.states()
        # (place, state at the start, a later state). Two workers that share one drew the same.
        self.seen: set[tuple[Any, int, int]] = set()

    def states(self) -> list[int]:
        return [_state(generator.value) for generator in self.generators]

    def happened(self) -> bool:
        """Whether any generator has been used since the last call."""
        previous, self.last = self.last, self.states()
        for generator, first, last in zip(self.generators, self.first, self.last, strict=True):
            if last != first:
                self.seen.add((generator.place, first, last))
        return self.last != previous
