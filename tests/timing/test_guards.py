"""Arms that would win, or seem to agree, by changing what they are given."""

import array
import copy
from functools import partial
from itertools import count
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from PIL import Image

from loaderlab import compare, different, within
from loaderlab.timing.outputs import digest

race = partial(compare, budget=0.005)
SHARED = np.zeros(50)


@pytest.fixture
def x():
    values = np.random.default_rng(0).random(50)
    before = values.copy()
    yield values
    assert np.array_equal(values, before)


def sorted_in_place(x):
    x.sort()
    return x


def divided_in_place(x):
    x /= 255
    return x


TRICKS = {
    "sort": ({"bad": sorted_in_place, "good": lambda x: x}),
    "clip": ({"bad": lambda x: x.clip(0, 0.5, out=x), "good": lambda x: x.clip(0, 0.9, out=x)}),
    "divide": ({"good": lambda x: x / 255, "bad": divided_in_place}),
    "divide and copy": ({"good": lambda x: x / 255, "bad": lambda x: divided_in_place(x).copy()}),
    "lazily": ({"good": lambda x: [np.sort(x)], "bad": lambda x: map(sorted_in_place, [x])}),
}


@pytest.mark.parametrize("same", [within(9), np.allclose, different("why", measure=False)])
@pytest.mark.parametrize("trick", TRICKS)
def test_an_arm_that_changes_its_input_is_named(trick, same, x):
    with pytest.raises(ValueError, match=r"Arm 'bad' changes its input.*x\.copy\(\)"):
        race(TRICKS[trick], over=[np.zeros(50), x], same=same)


@pytest.mark.parametrize(
    "bind", [partial, lambda f, x: lambda: f(x), lambda f, x: lambda y=x: f(y)]
)
@pytest.mark.parametrize("trick", TRICKS)
def test_so_is_one_that_reaches_its_input_by_closure(trick, bind, x):
    with pytest.raises(ValueError, match="Arm 'bad' changes an array that it also reads"):
        race({name: bind(arm, x) for name, arm in TRICKS[trick].items()})


def test_a_private_copy_that_is_sorted_only_once_is_no_way_round(x):
    mine = x.copy()
    with pytest.raises(ValueError, match="Arm 'bad'"):
        race({"good": lambda: np.sort(x), "bad": lambda: sorted_in_place(mine)})


def read_only():
    return np.frombuffer(bytes(bytearray([1, 2, 3])), np.uint8)


@pytest.mark.filterwarnings("ignore:The given NumPy array")
@pytest.mark.parametrize(
    ("make", "change"),
    [
        (lambda: torch.ones(3), lambda x: x.mul_(2)),
        (lambda: torch.ones(3).bfloat16(), lambda x: x.mul_(2)),
        (lambda: torch.ones(3), lambda x: x.unsqueeze_(0)),
        (lambda: np.ones((4, 4))[::2].T, lambda x: x.fill(0)),
        (read_only, lambda x: torch.from_numpy(x).zero_()),
        (lambda: Image.new("L", (8, 8), 9), lambda x: x.thumbnail((2, 2))),
        (lambda: Image.new("L", (8, 8), 9), lambda x: x.putpixel((0, 0), 1)),
        (lambda: [3, 1, 2], list.sort),
        (lambda: bytearray(b"abc"), bytearray.reverse),
        (lambda: array.array("i", [1, 2]), array.array.reverse),
        (lambda: {"a": np.ones(2)}, lambda x: x.update(a=x["a"] * 2)),
        (lambda: ({"a": [np.ones(2)]}, 1), lambda x: x[0]["a"][0].fill(0)),
    ],
)
def test_any_kind_of_input_is_put_back(make, change):
    item = make()
    with pytest.raises(ValueError, match="Arm 'bad' changes its input"):
        race({"good": lambda x: 0, "bad": lambda x: [change(x), 0][1]}, over=[item])
    assert digest(item) == digest(make()) and getattr(item, "shape", 0) == getattr(
        make(), "shape", 0
    )


def test_an_objects_arrays_are_watched_and_its_counters_are_not(x):
    def counting(sample):
        sample.calls += 1
        return np.sort(sample.pixels)

    item = SimpleNamespace(pixels=x, calls=0)
    assert "identical" in str(race({"a": counting, "b": counting}, over=[item]))
    with pytest.raises(ValueError, match="Arm 'b'"):
        race({"a": counting, "b": lambda sample: sorted_in_place(sample.pixels)}, over=[item])


def test_a_failure_or_a_late_change_also_leaves_the_input_intact(x):
    with pytest.raises(ZeroDivisionError):
        race({"a": np.sort, "b": lambda x: x.sort() or 1 / 0}, over=[x])
    calls = count()
    with pytest.raises(ValueError, match="On some calls"):
        race({"a": np.sort, "b": lambda x: x.sort() if next(calls) else np.sort(x)}, over=[x])


def fill(value):
    SHARED.fill(value)
    return SHARED


@pytest.mark.parametrize("same", [within(0.1), np.allclose])
@pytest.mark.parametrize("held", [0, 1])
@pytest.mark.parametrize(
    "rival", [lambda: fill(2), lambda: SHARED, lambda: SHARED[:9].fill(1) or SHARED]
)
def test_a_shared_buffer_hides_no_difference_and_no_idle_arm(rival, held, same):
    fill(held)
    with pytest.raises(ValueError, match="'b'"):
        race({"a": lambda: fill(1), "b": rival}, same=same)
    assert (held == SHARED).all()


def test_an_idle_arm_is_caught_even_if_the_buffer_is_out_of_sight():
    class Decoder:
        _buffer = np.zeros(9)

        def decode(self):
            self._buffer[:] = 7
            return {"pixels": self._buffer}

        def idle(self):
            return {"pixels": self._buffer}

    with pytest.raises(ValueError, match="'a' and 'b' return one shared buffer"):
        race({"a": Decoder().decode, "b": Decoder().idle})


def test_a_generator_that_reuses_its_buffer_is_checked_at_every_step():
    with pytest.raises(ValueError, match="not the same"):
        race({"a": lambda: map(fill, [1, 3]), "b": lambda: map(fill, [2, 3])})


def test_honest_arms_are_not_accused(x):
    out, rng = np.empty(50), np.random.default_rng(0)
    honest = [
        {"a": lambda: np.add(x, x, out=out), "b": lambda: np.multiply(x, 2, out=out)},
        {"a": lambda: x, "b": lambda: x.astype(float, copy=False)},
        {"a": lambda: np.sort(x), "b": lambda: sorted_in_place(copy.copy(x))},
        {"a": lambda: torch.from_numpy(x), "b": lambda: torch.as_tensor(x)},
    ]
    for arms in honest:
        assert race(arms).answer("b").kind == "identical"
    race({"a": lambda: rng.random(50), "b": lambda: rng.random(out=out)}, same=different("random"))


def test_arms_get_the_inputs_themselves_with_their_layout():
    view, seen = np.full((4, 4), np.nan)[::2], []
    race({"a": seen.append, "b": seen.append}, over=[view])
    assert all(item is view for item in seen)
