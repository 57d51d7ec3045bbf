"""Sameness, memory, exercises and the package's imports."""

import subprocess
import sys

import numpy as np
import pytest
import torch
from PIL import Image

import helpers
from helpers._memory import growth_by_polling

ZEROS = np.zeros(4, np.uint8)


def race(old, new, **options):
    return helpers.compare({"old": lambda: old, "new": lambda: new}, budget=0.005, **options)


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
        helpers.compare({"old": lambda: calls.append(1), "new": lambda: 0})
    assert calls == [1]


def test_arms_that_share_a_buffer_cannot_hide_a_difference():
    shared = np.zeros(3)
    arms = {name: lambda v=v: shared.fill(v) or shared for v, name in enumerate("ab")}
    with pytest.raises(ValueError, match="not the same"):
        helpers.compare(arms)


def test_tolerances_show_the_error_without_wrapping_round():
    assert "close, largest error 3" in str(race(ZEROS, ZEROS + 3, same=helpers.within(3)))
    assert "PSNR 48 dB" in str(race(ZEROS, ZEROS + 1, same=helpers.within(psnr=48)))
    assert "differs (why), mean error 9" in str(
        race(ZEROS, ZEROS + 9, same=helpers.different("why"))
    )
    for rule in (
        helpers.within(2),
        helpers.within(mean=2),
        helpers.within(psnr=40),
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

    result = helpers.compare({"list": lambda: list(lazy()), "lazy": lazy}, clock=lambda: now[0])
    assert result.speedup("lazy").mid == pytest.approx(1)


def test_every_input_is_checked():
    with pytest.raises(ValueError, match="not the same"):
        helpers.compare({"abs": abs, "same": lambda x: x}, over=[1, 2, -3, 4])


def test_misuse_is_explained():
    with pytest.raises(TypeError, match="uncalled"):
        helpers.compare({"a": 1, "b": 2})
    with pytest.raises(ValueError, match="two arms"):
        helpers.compare({"a": int})
    with pytest.raises(KeyError, match="no arm named"):
        race(1, 1).speedup("other")


def test_peak_memory_sees_pillow_and_a_freed_temporary():
    peaks = helpers.peak_memory(
        {"pillow": lambda: Image.new("L", (8000, 8000), 1), "freed": lambda: np.ones(10**7).sum()}
    )
    assert peaks == pytest.approx({"pillow": 64e6, "freed": 80e6}, rel=0.15)


def test_peak_memory_names_an_arm_that_fails():
    with pytest.raises(RuntimeError, match="'bad'.*ZeroDivisionError"):
        helpers.peak_memory({"bad": lambda: 1 / 0})


def test_memory_can_be_measured_without_proc():
    assert growth_by_polling(lambda: np.ones(2 * 10**7)) == pytest.approx(160e6, rel=0.2)


def test_an_exercise_never_raises(capsys):
    def blank(x): ...

    for answer in (blank, ..., lambda x: 1 / 0, lambda x: 1, lambda x: 2):
        helpers.check(answer, {"give 2": lambda answer=answer: answer(0) == 2})
    assert capsys.readouterr().out.splitlines() == [
        "Not attempted yet.",
        "Not attempted yet.",
        "Not yet. It must give 2, but raised ZeroDivisionError: division by zero",
        "Not yet. It must give 2.",
        "Correct.",
    ]


def test_importing_helpers_loads_neither_torch_nor_opencv():
    code = "import helpers, sys; print({'torch', 'cv2', 'matplotlib'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code]).strip() == b"set()"
