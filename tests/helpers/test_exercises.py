import io

import numpy as np
import pytest

import helpers
from helpers import expect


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


@pytest.mark.parametrize(
    ("answer", "said"),
    [
        (lambda x: x * 2, "Correct.\n  be small: 3 (at most 5)\n"),
        (lambda x: print(end=""), "It must double, but returned nothing"),
        (lambda x: np.multiply(x, 2, out=x), "leave its input as it was"),
        (lambda x: x, "yours:  1 at (1,); 2 of 3 values differ\n  wanted: 2\n"),
        (lambda x: x[:1], "yours:  shape (1,)\n  wanted: shape (3,)"),
        (lambda x: x * np.nan, "3 of 3 values differ"),
    ],
)
def test_an_answer_gets_copies_and_a_failure_shows_both_sides(answer, said, capsys):
    values = np.arange(3)
    requirements = {
        "double": lambda f: expect(f(values), values * 2),
        "be small": lambda f: expect(f(values).size, at_most=5),
    }
    helpers.check(answer, requirements)
    assert said in capsys.readouterr().out and values.tolist() == [0, 1, 2]


def test_an_open_file_is_handed_over_as_it_is(capsys):
    helpers.check(lambda file: file.read(2), {"read": lambda f: f(io.BytesIO(b"abc")) == b"ab"})
    assert capsys.readouterr().out == "Correct.\n"


def test_long_lists_show_their_lengths_and_their_first_difference():
    short = expect(list(range(298)), list(range(300)))
    assert not short
    assert (short.yours, short.wanted) == (
        "298 items, with none at 298",
        "300 items, with 298 at 298",
    )
    changed = expect([*range(200), -1, *range(201, 300)], list(range(300)))
    assert not changed and changed.yours == "300 items, with -1 at 200"
    assert expect(list(range(300)), list(range(300)))


def test_equal_values_of_another_type_are_refused_on_request():
    pixels = np.zeros((2, 2), np.uint8)
    assert expect(pixels.astype(float), pixels) and expect(pixels.copy(), pixels, same_type=True)
    wrong = expect(pixels.astype(float), pixels, same_type=True)
    assert not wrong and (wrong.yours, wrong.wanted) == ("ndarray of float64", "ndarray of uint8")
    assert not expect(pixels.tolist(), pixels, same_type=True)
