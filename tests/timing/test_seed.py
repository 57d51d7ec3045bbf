"""Versions that draw random numbers."""

import random
from itertools import count
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader, TensorDataset

from loaderlab import different, within
from loaderlab.system.seeding import seeded_globals
from loaderlab.timing.checking import check
from loaderlab.timing.sameness import exact

DATASET = TensorDataset(torch.arange(16.0), torch.arange(16))
DRAWS = [
    lambda: torch.rand(3),
    lambda: np.random.rand(3),
    random.random,
    lambda: (torch.rand(1) for _ in range(3)),
    lambda: iter(DataLoader(DATASET, 4, shuffle=True)),
]


@pytest.mark.parametrize("draw", DRAWS)
def test_a_random_baseline_needs_a_seed(draw, answer):
    with pytest.raises(ValueError, match="baseline 'old' differs from itself.*`seed=0`"):
        answer(draw, draw)
    assert answer(draw, draw, seed=0) == "identical"
    assert answer(draw, draw, same=different("random")).startswith("differs (random)")


def test_a_seed_does_not_hide_a_real_difference(answer):
    with pytest.raises(ValueError, match="'new' is not the same"):
        answer(lambda: torch.rand(3), lambda: torch.rand(3) * 2, seed=0)


def test_a_baseline_that_repeats_itself_by_chance_is_still_found_to_be_random(answer):
    flips = iter([0, 0, 0, 1])
    with pytest.raises(ValueError, match="differs from itself"):
        answer(lambda: next(flips), lambda: 1)


def test_a_generator_that_the_seed_cannot_reach_is_mentioned(answer):
    draw = np.random.default_rng(0).random
    with pytest.raises(ValueError, match="generator of its own"):
        answer(draw, draw, seed=0)


def test_a_baseline_may_vary_as_far_as_the_rule_allows(answer):
    calls = count()

    def noisy():
        return np.ones((2, 3)) + 1e-9 * next(calls)

    assert answer(noisy, noisy, same=within(1e-6)).startswith("close")
    assert answer(noisy, lambda: "2 rows", same=lambda old, new: new.startswith(str(len(old))))


def test_each_input_gets_other_numbers_and_the_generators_are_put_back():
    def draw(*_):
        drawn.append((random.random(), np.random.rand(), torch.rand(1).item()))

    drawn = []
    with seeded_globals(5):
        check({"a": draw, "b": draw}, {"b": exact}, [(), ()], 2, seed=7, strict=True, clock=float)
        draw()
    for seed in (7, 8, 5):
        with seeded_globals(seed):
            draw()
    first, second, undisturbed = drawn[-3:]
    assert drawn[:-3] == [first] * 3 + [second] * 3 + [undisturbed] and first != second


@pytest.mark.skipif(not hasattr(torch, "accelerator"), reason="needs torch 2.6")
def test_the_generator_of_an_accelerator_is_seeded_only_on_request(monkeypatch):
    generator = torch.Generator().manual_seed(99)
    device = SimpleNamespace(
        manual_seed=generator.manual_seed,
        get_rng_state=generator.get_state,
        set_rng_state=generator.set_state,
    )
    monkeypatch.setattr("torch.accelerator.is_available", lambda: True)
    monkeypatch.setattr("torch.accelerator.synchronize", lambda: None)
    monkeypatch.setattr("torch.get_device_module", lambda: device)
    with seeded_globals(1):
        assert generator.initial_seed() == 99

    versions = dict.fromkeys("ab", lambda: torch.rand(3, generator=generator))
    answers, *_ = check(versions, {"b": exact}, [()], 1, seed=0, strict=True, clock=float)
    assert answers["b"].kind == "identical" and generator.initial_seed() == 99
