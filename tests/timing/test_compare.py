"""Is the answer the same, and is the table right?"""

import dataclasses
import sys

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import loaderlab
from loaderlab.timing.sameness import Tally

ZEROS = np.zeros(4, np.uint8)


def race(old, new, **options):
    return loaderlab.compare({"old": lambda: old, "new": lambda: new}, budget=0.005, **options)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (ZEROS, ZEROS + 1),
        (ZEROS, ZEROS[:1]),
        (ZEROS, ZEROS.astype(np.float32)),
        (ZEROS, None),
        ([ZEROS, ZEROS], [ZEROS]),
        ({"a": 1}, {"b": 1}),
        (np.array([np.nan]), np.array([0.0])),
        (np.array([2**62]), np.array([2**62 + 1])),
        (2**80, 2**80 + 1),
        ("cat", "dog"),
        (torch.zeros(2), torch.ones(2)),
        (Image.new("L", (2, 2), 0), Image.new("L", (2, 2), 1)),
    ],
)
def test_different_answers_are_refused(old, new):
    with pytest.raises(ValueError, match="'new' is not the same"):
        race(old, new)


@pytest.mark.parametrize(
    "answer", [np.array([np.nan, np.inf]), {"a": [1, "b", None]}, torch.ones(2).bfloat16(), 1.5, []]
)
def test_equal_answers_are_identical(answer):
    assert "identical" in str(race(answer, answer))


def test_nothing_is_timed_after_a_refusal():
    calls = []
    with pytest.raises(ValueError):
        loaderlab.compare({"old": lambda: calls.append(1), "new": lambda: 0})
    assert calls == [1]


def test_arms_that_share_a_buffer_cannot_hide_a_difference():
    shared = np.zeros(3)
    arms = {name: lambda v=v: shared.fill(v) or shared for v, name in enumerate("ab")}
    with pytest.raises(ValueError, match="not the same"):
        loaderlab.compare(arms)


def test_tolerances_show_the_error_without_wrapping_round():
    assert "close, largest error 3 (limit 3)" in str(
        race(ZEROS, ZEROS + 3, same=loaderlab.within(3))
    )
    assert "PSNR 48 dB (limit 48 dB)" in str(race(ZEROS, ZEROS + 1, same=loaderlab.within(psnr=48)))
    assert "differs (why), mean error 9" in str(
        race(ZEROS, ZEROS + 9, same=loaderlab.different("why"))
    )
    for rule in (
        loaderlab.within(2),
        loaderlab.within(mean=2),
        loaderlab.within(psnr=40),
        np.array_equal,
    ):
        with pytest.raises(ValueError):
            race(ZEROS, ZEROS + 3, same=rule)


def test_a_generator_is_timed_to_its_end():
    now = [0.0]

    def lazy():
        for _ in range(4):
            now[0] += 0.01
            yield 1

    result = loaderlab.compare({"list": lambda: list(lazy()), "lazy": lazy}, clock=lambda: now[0])
    assert result.speedup("lazy").mid == pytest.approx(1)


def test_every_input_is_checked():
    with pytest.raises(ValueError, match="not the same"):
        loaderlab.compare({"abs": abs, "same": lambda x: x}, over=[1, 2, -3, 4])


def test_misuse_is_explained():
    with pytest.raises(TypeError, match="uncalled"):
        loaderlab.compare({"a": 1, "b": 2})
    with pytest.raises(ValueError, match="two arms"):
        loaderlab.compare({"a": int})
    with pytest.raises(KeyError, match="no arm named"):
        race(1, 1).speedup("other")


@dataclasses.dataclass
class Record:
    pixels: np.ndarray


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (Record(ZEROS), Record(ZEROS + 1)),
        (np.ma.array([1, 2], mask=[0, 1]), np.array([1, 2])),
        (np.zeros((600, 900)), np.eye(900, 600, -899).T),
    ],
)
def test_a_difference_is_found_in_any_corner(old, new):
    assert "identical" in str(race(old, old))
    with pytest.raises(ValueError, match="not the same"):
        race(old, new)


@given(st.integers(0, 99), st.integers(1, 3000), st.sampled_from(["u1", ">i4", "f4"]))
def test_errors_tallied_in_pieces_match_the_whole(seed, rows, dtype):
    one, other = np.random.default_rng(seed).integers(0, 200, (2, rows, 200)).astype(dtype)
    tally = Tally(loaderlab.within(999))
    tally.add(one, np.asfortranarray(other))
    errors = np.abs(one.astype(float) - other)
    assert (tally.largest, tally.total, tally.values) == (errors.max(), errors.sum(), errors.size)


def test_work_that_is_put_off_inside_an_output_is_timed(photos):
    now = [0.0]

    def lazy():
        now[0] += 0.01
        yield 1

    arms = {"list": lambda: {"a": (list(lazy()), 0)}, "lazy": lambda: {"a": (lazy(), 0)}}
    assert loaderlab.compare(arms, clock=lambda: now[0]).speedup("lazy").mid == pytest.approx(1)

    opened = []
    arms = {
        "read": loaderlab.read_rgb,
        "open": lambda p: opened.append(Image.open(p)) or opened[-1],
    }
    loaderlab.compare(arms, over=photos[:1], budget=0.01)
    assert len(opened) > 3 and not any(image.tile for image in opened)


@pytest.mark.parametrize("over", [None, [1], [1, 2]])
def test_nothing_is_called_between_the_loop_and_the_arm(over):
    def arm(*item):
        callers.append(sys._getframe(2).f_code.co_name)

    callers = []
    loaderlab.compare({"a": arm, "b": arm}, over=over, budget=0.005)
    assert callers[-1] == "_timed"


def test_arms_that_are_too_short_are_named():
    arms = {"sum": lambda: sum(range(9000)) * 0, "nothing": lambda: 0}
    assert "Too short to time well: nothing. " in str(loaderlab.compare(arms, budget=0.1))
