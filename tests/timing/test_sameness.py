"""Is the answer the same?"""

import dataclasses
import math
import re
from collections import UserDict, namedtuple
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy import sparse

from loaderlab import different, exact, within
from loaderlab.timing.differences import Differences, error_sums

ZEROS = np.zeros(4, np.uint8)
IMAGES = torch.rand(8, 3, 16, 16, generator=torch.Generator().manual_seed(0))
LABELS = torch.arange(8)
TOLERANCES = [within(psnr=40), within(mean=0.5), within(9)]


@dataclasses.dataclass(frozen=True, slots=True)
class Record:
    pixels: np.ndarray
    seconds: float = dataclasses.field(default=0.0, compare=False)


def nested(*rows):
    return torch.nested.nested_tensor(list(map(torch.tensor, rows)), layout=torch.jagged)


def ragged(*rows):
    return np.array([np.array(row) for row in rows], object)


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
        (np.array([np.inf]), np.array([-np.inf])),
        (np.array([2**62]), np.array([2**62 + 1])),
        (2**80, 2**80 + 1),
        ("cat", "dog"),
        (b"cat", b"dog"),
        (Path("a"), Path("b")),
        (np.array(["cat"]), np.array(["dog"])),
        (np.array(["NaT", "2020"], "M8[D]"), np.array(["NaT", "2021"], "M8[D]")),
        (np.array([(np.nan, 1)], "f8,i4"), np.array([(np.nan, 2)], "f8,i4")),
        (np.array([1j]), np.array([2j])),
        (ragged([1, 2], [3]), ragged([1, 2], [4])),
        (torch.zeros(2), torch.ones(2)),
        (torch.zeros(2).bfloat16(), torch.ones(2).bfloat16()),
        (torch.zeros(2, requires_grad=True) * 2, torch.ones(2)),
        (torch.eye(2).to_sparse(), torch.eye(2).flip(0).to_sparse()),
        (Image.new("L", (2, 2), 0), Image.new("L", (2, 2), 1)),
        (Image.new("P", (2, 2), "red"), Image.new("P", (2, 2), "blue")),
        (Image.frombytes("P", (2, 1), b"\1\2"), Image.frombytes("P", (2, 1), b"\2\1")),
        ({"image": ZEROS, "boxes": []}, {"image": ZEROS}),
        ([[ZEROS], [], []], [[ZEROS]]),
        (torch.zeros(2).to(torch.float8_e5m2), torch.ones(2).to(torch.float8_e5m2)),
        (nested([1.0, 2.0], [3.0]), nested([1.0], [2.0, 3.0])),
        (Record(ZEROS), Record(ZEROS + 1)),
        (UserDict(a=ZEROS), UserDict(a=ZEROS + 1)),
        (np.ma.array([1, 2], mask=[0, 1]), np.array([1, 2])),
        (np.ma.array([1, 2], mask=[0, 1]), np.ma.array([2, 1], mask=[1, 0])),
        (np.zeros((600, 900)), np.eye(900, 600, -899).T),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_value_equals_itself_and_differs_from_another(old, new, judged):
    assert judged(old, old) == "identical"
    with pytest.raises(ValueError, match="'new' is not the same"):
        judged(old, new)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ([], []),
        (1, 1.0),
        ({"a": [1, "b", None], "c": 1.5}, {"c": 1.5, "a": (1, "b", None)}),
        (Image.new("L", (4, 1)), torch.zeros(1, 4, dtype=torch.uint8)),
        (Record(ZEROS, seconds=1), Record(ZEROS, seconds=2)),
        (["a"], [np.str_("a")]),
    ],
)
def test_the_form_of_an_answer_does_not_matter(old, new, judged):
    assert judged(old, new) == "identical"


@pytest.mark.parametrize(
    ("rule", "error", "said"),
    [
        (within(3), 3, "close, largest error 3 (limit 3)"),
        (within(3), 0, "identical (limit 3)"),
        (within(mean=2), 2, "close, mean error 2 (limit mean 2)"),
        (within(psnr=48), 1, "close, PSNR 48 dB (limit 48 dB)"),
        (within(2, mean=1, psnr=9, peak=100), 1, "close, PSNR 40 dB (limit 2, mean 1, 9 dB)"),
        (different("why"), 9, "differs (why), mean error 9"),
        (different("why"), 0, "identical"),
        (different("why", measure=False), 0, "differs (why)"),
        (np.allclose, 0, "accepted by your check"),
    ],
)
def test_the_answer_shows_the_error_and_its_limit(rule, error, said, judged):
    assert judged(ZEROS, ZEROS + error, same=rule) == said


@pytest.mark.parametrize(
    ("rule", "said"),
    [
        (exact, "largest error 3."),
        (within(2), "largest error 3 (limit 2)."),
        (within(mean=2), "mean error 3 (limit mean 2)."),
        (within(psnr=40), "PSNR 39 dB (limit 40 dB)."),
        (within(2, psnr=9), "largest error 3 (limit 2, 9 dB)."),
        (np.array_equal, "refused by `same`."),
    ],
)
def test_a_refusal_shows_the_limit_that_was_broken(rule, said, judged):
    with pytest.raises(ValueError, match=re.escape(f"'new' is not the same, {said}")):
        judged(ZEROS, ZEROS + 3, same=rule)


@pytest.mark.parametrize("rule", TOLERANCES)
@pytest.mark.parametrize("labels", [LABELS, LABELS.int(), LABELS > 3, LABELS.tolist()])
@pytest.mark.parametrize("batch", [lambda x, y: (x, y), lambda x, y: [{"x": x, "y": y}]])
def test_labels_beside_images_must_match_exactly(batch, labels, rule, judged):
    assert judged(batch(IMAGES, labels), batch(IMAGES + 1e-3, labels), same=rule)[:5] == "close"
    reversed_labels = labels[::-1] if isinstance(labels, list) else labels.flip(0)
    with pytest.raises(ValueError, match=r"not the same.* (in|of) output\[(1|0\]\['y')\]"):
        judged(batch(IMAGES, labels), batch(IMAGES, reversed_labels), same=rule)


def test_one_label_that_is_off_by_one_is_refused_but_pixels_and_lone_integers_may_be(judged):
    labels = np.arange(1000)
    almost = np.where(labels == 5, 6, labels)
    with pytest.raises(ValueError, match=r"unequal int64 values \(taken for labels\) in output"):
        judged((IMAGES, labels), (IMAGES, almost), same=within(1))
    assert judged(labels, almost, same=within(1))[:5] == "close"
    assert judged((ZEROS, labels), (ZEROS + 1, labels), same=within(1))[:5] == "close"


@pytest.mark.parametrize("rule", [within(psnr=40), within(mean=0.01)])
def test_a_large_output_cannot_hide_a_wrong_small_one(rule, judged, answer):
    large, small = np.linspace(0, 1, 100_000), np.array([0.0, 1.0])
    with pytest.raises(ValueError, match=r"in output\[1\]"):
        judged((large, small), (large, small[::-1]), same=rule)
    with pytest.raises(ValueError, match="item 1"):
        answer(np.copy, lambda x: x if len(x) > 2 else x[::-1], over=[large, small], same=rule)


def test_an_epoch_shows_its_worst_batch_and_on_purpose_the_average(answer):
    def epoch(*errors):
        return lambda: ((IMAGES + error, LABELS) for error in errors)

    old, new = epoch(0, 0, 0), epoch(0.001, 0.01, 0.004)
    assert answer(old, new, same=within(psnr=42, peak=10)) == "close, PSNR 60 dB (limit 42 dB)"
    assert answer(old, new, same=different("why")) == "differs (why), mean error 0.005"


@pytest.mark.parametrize("image", [IMAGES, IMAGES.half(), IMAGES > 0.5, torch.full((9,), 0.5)])
def test_an_image_from_0_to_1_is_not_close_to_zeros(image, judged):
    with pytest.raises(ValueError, match=r"PSNR -?\d dB"):
        judged(image, torch.zeros_like(image), same=within(psnr=40))


@pytest.mark.parametrize(
    ("values", "error"),
    [([0, 1], 0.01), ([-2, 3], 0.05), ([0, 255], 2.55), ([-0.5, -0.5], 0.005)],
)
def test_the_peak_is_the_baselines_range_or_its_constant_value(values, error, judged):
    old = np.array(values, float)
    assert judged(old, old + error, same=within(psnr=39)) == "close, PSNR 40 dB (limit 39 dB)"


def test_blanks_do_not_spoil_the_peak_and_zeros_have_none(judged):
    old = np.array([0, 1, np.nan, np.inf])
    assert "PSNR 43 dB" in judged(old, old + 0.01, same=within(psnr=40))
    assert judged(old[:1], old[:1], same=within(psnr=40)) == "identical (limit 40 dB)"
    assert "PSNR 40 dB" in judged(old[:1], old[:1] + 0.01, same=within(psnr=39, peak=1))
    with pytest.raises(ValueError, match="needs `peak`"):
        judged(old[:1], old[:1] + 0.01, same=within(psnr=39))


def frame():
    return pd.DataFrame(
        {
            "score": [0.5, None, 1.0],
            "label": [1, 2, 3],
            "name": ["a", None, "c"],
            "count": pd.array([1, None, 3], "Int64"),
            "when": pd.to_datetime(["2020", None, "2021"], utc=True),
            "kind": pd.Categorical(["x", None, "y"]),
            "tokens": [np.arange(2), None, np.arange(3)],
        }
    )


@pytest.mark.parametrize("rule", [exact, within(0.1)])
@pytest.mark.parametrize(
    "change",
    [
        lambda table: table.rename(columns={"score": "other"}),
        lambda table: table.iloc[:, ::-1],
        lambda table: table.set_axis([5, 6, 7]),
        lambda table: table.rename_axis("row"),
        lambda table: table.iloc[:2],
        lambda table: table.assign(score=[0.5, 0.0, 1.0]),
        lambda table: table.assign(label=[1, 2, 4]),
        lambda table: table.assign(name=["a", "b", "c"]),
        lambda table: table.assign(count=table["count"] + 1),
        lambda table: table.assign(tokens=[np.arange(2), None, np.ones(3)]),
        lambda table: table.to_numpy(),
    ],
)
def test_frames_differ_where_pandas_says_so(change, rule, answer):
    with pytest.raises(AssertionError):
        pd.testing.assert_frame_equal(frame(), change(frame()))
    with pytest.raises(ValueError, match="'new' is not the same"):
        answer(frame, lambda: change(frame()), same=rule)


def test_frames_with_blank_cells_are_equal_and_their_floats_have_a_tolerance(judged):
    assert judged(frame(), frame().set_axis([0, 1, 2])) == "identical"
    assert judged(frame()["name"], frame()["name"]) == "identical"
    assert judged(frame().columns, frame().columns) == "identical"
    close = frame().assign(score=[0.55, None, 1.0])
    assert judged(frame(), close, same=within(0.1)) == "close, largest error 0.05 (limit 0.1)"
    with pytest.raises(ValueError, match="not the same"):
        judged(frame()["score"], frame()["score"].rename("other"))


class Opaque:
    value = 1


@pytest.mark.filterwarnings("ignore:Comparing.*sparse")
@pytest.mark.parametrize(
    "make",
    [
        Opaque,
        lambda: sparse.csr_array(np.eye(2)),
        lambda: SimpleNamespace(pixels=np.ones(2)),
    ],
)
def test_a_type_that_cannot_be_compared_is_named(make, answer):
    name = type(make()).__name__
    with pytest.raises(ValueError, match=rf"type {name} of output\[0\] cannot be compared"):
        answer(lambda: [make()], lambda: [make()])
    assert answer(make, make, same=different("why")).startswith("differs (why)")
    assert answer(make, make, same=lambda old, new: type(old) is type(new))[:8] == "accepted"


def test_a_function_gets_the_outputs_in_their_own_classes_and_order(answer):
    Batch, seen = namedtuple("Batch", "images rest"), []

    def old():
        return Batch(IMAGES, {"a": Record(ZEROS), "b": iter([1, 2])})

    answer(old, Opaque, same=lambda *outputs: not seen.append(outputs))
    ((batch, other),) = seen
    assert torch.equal(batch.images, IMAGES) and isinstance(batch.rest["a"], Record)
    assert batch.rest["b"] == [1, 2] and isinstance(other, Opaque)


@given(st.integers(0, 99), st.integers(1, 300), st.sampled_from(["u1", ">i4", "f4"]))
def test_errors_summed_in_pieces_match_the_whole(seed, rows, dtype):
    one, other = np.random.default_rng(seed).integers(0, 200, (2, rows, 20)).astype(dtype)
    errors = np.abs(one.astype(float) - other)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("loaderlab.timing.differences.PIECE", 500)
        sums = error_sums(one, np.asfortranarray(other))
    assert sums == (errors.max(), errors.sum(), (errors**2).sum())


@given(st.integers(0, 99), st.floats(1e-6, 1e6), st.floats(-10, 10))
def test_the_psnr_of_floats_does_not_depend_on_their_scale_or_offset(seed, scale, offset):
    old, noise = np.random.default_rng(seed).random((2, 50))
    psnr = 10 * math.log10(np.ptp(old) ** 2 / np.mean((noise / 100) ** 2))
    pair = (old + offset) * scale, (old + noise / 100 + offset) * scale
    assert not Differences(within(psnr=psnr - 0.01)).add(*pair)
    assert Differences(within(psnr=psnr + 0.01)).add(*pair)
