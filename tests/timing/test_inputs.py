"""Versions that change their data, and the promise that compare itself changes nothing."""

import array
import dataclasses
import io
import os
import threading
from collections import UserDict, deque
from itertools import count
from types import SimpleNamespace

import h5py
import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image

from loaderlab import different, exact, within
from loaderlab.timing.inputs import copied, fingerprint, size_of

pytestmark = pytest.mark.filterwarnings("ignore:The given NumPy array")


@pytest.fixture
def x():
    return np.random.default_rng(0).random(50)


def sorted_in_place(x):
    x.sort()
    return x


def doubled_in_place(x):
    x *= 2
    return x


PAIRS = {
    "sort": ("old", sorted_in_place, lambda x: x),
    "clip": ("old", lambda x: x.clip(0, 0.5, out=x), lambda x: x.clip(0, 0.9)),
    "double": ("new", lambda x: x * 2, doubled_in_place),
    "double and copy": ("new", lambda x: x * 2, lambda x: doubled_in_place(x).copy()),
    "lazily": ("new", lambda x: [np.sort(x)], lambda x: map(sorted_in_place, [x])),
}


@pytest.mark.parametrize("same", [within(9), np.allclose, different("why", measure=False)])
@pytest.mark.parametrize("pair", PAIRS)
def test_a_version_that_changes_its_input_is_named(pair, same, x, answer):
    (culprit, old, new), before = PAIRS[pair], x.copy()
    with pytest.raises(ValueError, match=rf"Version '{culprit}' changes its input.*x\.copy\(\)"):
        answer(old, new, over=[np.zeros(50), x], same=same)
    assert np.array_equal(x, before)


@dataclasses.dataclass
class Sample:
    pixels: np.ndarray


@dataclasses.dataclass
class WithLaterAttributes:
    name: str

    def __post_init__(self):
        self.pixels, self.lock = np.ones(2), threading.Lock()  # a lock cannot be copied


def ragged():
    return torch.nested.nested_tensor([torch.ones(2), torch.ones(3)], layout=torch.jagged)


def read_only():
    return np.frombuffer(bytes(bytearray([1, 2, 3])), np.uint8)


def table():
    return pd.DataFrame({"a": [1.0, None], "b": ["x", "y"]})


@pytest.mark.parametrize(
    ("make", "change"),
    [
        (lambda: torch.ones(3), lambda x: x.mul_(2)),
        (lambda: torch.ones(3).bfloat16(), lambda x: x.mul_(2)),
        (lambda: torch.ones(3), lambda x: x.unsqueeze_(0)),
        (lambda: torch.ones(3, requires_grad=True) * 2, lambda x: x.detach().zero_()),
        (lambda: np.ones((4, 4))[::2].T, lambda x: x.fill(0)),
        (read_only, lambda x: torch.from_numpy(x).zero_()),
        (lambda: np.array([[1], [2, 3]], object), lambda x: x[0].append(4)),
        (lambda: Image.new("L", (8, 8), 9), lambda x: x.thumbnail((2, 2))),
        (lambda: Image.new("L", (8, 8), 9), lambda x: x.putpixel((0, 0), 1)),
        (lambda: [3, 1, 2], list.sort),
        (lambda: deque([1, 2]), deque.pop),
        (lambda: {1, 2}, set.pop),
        (lambda: bytearray(b"abc"), bytearray.reverse),
        (lambda: array.array("i", [1, 2]), array.array.reverse),
        (lambda: {"a": np.ones(2)}, lambda x: x.update(a=x["a"] * 2)),
        (lambda: {"a": 1}, lambda x: x.update(b=x.pop("a"))),
        (lambda: UserDict(a=np.ones(2)), lambda x: x["a"].fill(0)),
        (lambda: ({"a": [np.ones(2)]}, 1), lambda x: x[0]["a"][0].fill(0)),
        (lambda: Sample(np.ones(2)), lambda x: x.pixels.fill(0)),
        (lambda: SimpleNamespace(pixels=np.ones(2)), lambda x: x.pixels.fill(0)),
        (lambda: SimpleNamespace(pixels=np.ones(2)), lambda x: setattr(x, "pixels", x.pixels * 2)),
        (lambda: SimpleNamespace(targets=[{"box": np.ones(2)}]), lambda x: x.targets.pop()),
        (lambda: torch.utils.data.TensorDataset(torch.ones(3)), lambda x: x.tensors[0].zero_()),
        (lambda: WithLaterAttributes("a"), lambda x: x.pixels.fill(0)),
        (lambda: UserDict(a=1), lambda x: x.update(a=2)),
        (ragged, lambda x: x.values().zero_()),
        (lambda: torch.ones(3).to(torch.float8_e4m3fn), lambda x: x.view(torch.uint8).fill_(2)),
        (table, doubled_in_place),
        (table, lambda x: x.loc.__setitem__((1, "a"), 0.0)),
        (table, lambda x: x.loc.__setitem__((0, "b"), "z")),
        (table, lambda x: setattr(x, "columns", ["c", "b"])),
        (table, lambda x: x.insert(0, "c", 1)),
        (lambda: table()["a"], doubled_in_place),
    ],
)
def test_any_kind_of_input_is_watched_and_left_unchanged(make, change, answer):
    item = make()
    before = repr(item), fingerprint(item)
    assert answer(lambda x: 0, lambda x: 0, over=[item]) == "identical"
    with pytest.raises(ValueError, match="Version 'new' changes its input"):
        answer(lambda x: 0, lambda x: [change(x), 0][1], over=[item])
    assert (repr(item), fingerprint(item)) == before


def test_a_frame_that_a_version_doubles_keeps_its_values(answer):
    frame = pd.DataFrame({"a": [1.0, 2.0]})
    with pytest.raises(ValueError, match="Version 'new' changes its input"):
        answer(lambda x: x * 2, doubled_in_place, over=[frame])
    assert frame["a"].tolist() == [1, 2]


def test_a_version_that_fails_leaves_the_input_unchanged(x, answer):
    before = x.copy()
    with pytest.raises(ZeroDivisionError):
        answer(np.sort, lambda x: x.sort() or 1 / 0, over=[x])
    assert np.array_equal(x, before)


def test_a_change_that_is_made_only_on_timed_calls_is_reported(x, answer):
    calls = count()
    with pytest.raises(ValueError, match="One of the versions changes.*has been changed"):
        answer(np.sort, lambda x: x.sort() if next(calls) else np.sort(x), over=[x])


def test_timed_calls_get_the_inputs_themselves_with_their_layout(answer):
    view, seen = np.full((4, 4), np.nan)[::2], []
    answer(seen.append, seen.append, over=[view])
    checked, timed = seen[:3], seen[3:]
    assert not any(np.shares_memory(item, view) for item in checked)
    assert timed and all(item is view for item in timed)


@pytest.mark.parametrize("mode", ["r", "r+"])
def test_a_tensor_on_a_memory_map_is_never_written_to(mode, tmp_path, answer):
    path = tmp_path / "table.npy"
    np.save(path, np.arange(1.0, 1001.0))
    os.utime(path, (9e8, 9e8))
    mapped = np.load(path, mmap_mode=mode)
    t = torch.from_numpy(mapped)

    def narrowed(t=t):
        assert np.load(path).sum() == 500_500  # not even for a moment
        return t.narrow(0, 0, 100)

    assert answer(lambda: t[:100], narrowed) == "identical"
    assert answer(lambda t: t[:100], narrowed, over=[t]) == "identical"
    for item in (t, mapped):
        with pytest.raises(ValueError, match="Version 'new' changes its input"):
            answer(lambda x: x * 2, doubled_in_place, over=[item])
    mapped.flush()
    assert path.stat().st_mtime == 9e8 and np.load(path).sum() == 500_500


@pytest.mark.parametrize(
    "wrap",
    [lambda x: x, torch.from_numpy, lambda x: {"x": x}, lambda x: SimpleNamespace(x=x)],
)
def test_an_input_over_the_limit_is_not_copied(wrap, answer):
    huge = wrap(np.lib.stride_tricks.as_strided(np.ones(1), (2**40,), (0,)))  # 8 TB, if copied
    assert answer(id, id, over=[huge]) == "identical"


def test_the_limit_counts_an_array_once_for_each_input_that_holds_it(answer, monkeypatch):
    monkeypatch.setattr("loaderlab.timing.compare.MOST_COPIED", 2000)
    shared, copies = np.ones(100), set()

    def note(item):
        if item[0] is not shared:
            copies.add(item[1])

    answer(note, note, over=[(shared, number) for number in range(9)])
    assert copies == {0, 1}


def test_a_slice_is_copied_without_the_storage_behind_it():
    assert copied([torch.zeros(1000, 4)[5]])[0].untyped_storage().nbytes() == 16


def test_a_copy_still_takes_gradients_and_an_image_keeps_its_format(answer, photos):
    def gradient(x):
        return torch.autograd.grad(x.square().sum(), x)

    assert answer(gradient, lambda x: [x * 2], over=[torch.ones(2).requires_grad_()]) == "identical"
    with Image.open(photos[0]) as image:
        assert answer(lambda x: x.format, lambda x: "JPEG", over=[image]) == "identical"


def test_what_cannot_be_copied_is_shared_and_the_data_beside_it_is_watched(tmp_path, x, answer):
    np.savez(tmp_path / "a.npz", x=x)
    with (
        h5py.File(tmp_path / "a.h5", "w") as stored,
        np.load(tmp_path / "a.npz") as archive,
        open(tmp_path / "a.npz", "rb") as file,
    ):
        stored["x"] = x
        for source in (stored, stored["x"], archive, file, iter([1]), torch.nn.Linear(1, 1), np):
            assert answer(id, id, over=[source]) == "identical"
            assert copied(SimpleNamespace(source=source, x=x)).source is source
            with pytest.raises(ValueError, match="changes its input"):
                answer(lambda pair: None, lambda pair: pair[1].sort(), over=[(source, x)])
        assert file.tell() == 0 and archive["x"].shape == stored["x"].shape


def test_an_objects_counters_are_not_watched(x, answer):
    def counting(sample):
        sample.calls += 1
        return np.sort(sample.pixels)

    assert answer(counting, counting, over=[SimpleNamespace(pixels=x, calls=0)]) == "identical"


def test_an_object_that_cleans_up_after_itself_is_not_copied(x):
    class Reader:
        def __init__(self):
            self.offsets, self.file = x, io.BytesIO()

        def __del__(self):
            self.file.close()

    reader = Reader()
    assert copied(reader) is reader and not reader.file.closed


@pytest.mark.parametrize("same", [exact, within(0.01), np.allclose])
@pytest.mark.parametrize("pair", ["double", "double and copy"])
@pytest.mark.parametrize("swapped", [False, True])
def test_a_change_to_captured_data_shows_in_the_baselines_answer(swapped, pair, same, x, answer):
    _, old, new = PAIRS[pair]
    if swapped:
        old, new = new, old
    with pytest.raises(ValueError, match="baseline 'old' differs from itself.*may now be changed"):
        answer(lambda: old(x), lambda: new(x), same=same)


def test_an_open_file_that_is_used_up_shows_in_the_baselines_answer(answer):
    with pytest.raises(ValueError, match="differs from itself.*uses up"):
        answer(io.BytesIO.read, io.BytesIO.read, over=[io.BytesIO(b"abc")])


@pytest.mark.parametrize("same", [within(0.1), np.allclose])
@pytest.mark.parametrize(
    "wrap", [lambda x: x, torch.from_numpy, lambda x: pd.Series(x, copy=False)]
)
def test_a_reused_buffer_hides_no_difference(wrap, same, answer):
    buffer = np.zeros(50)

    def fill(value):
        buffer.fill(value)
        return wrap(buffer)

    answer(lambda: fill(1), lambda: fill(1), same=same)
    with pytest.raises(ValueError, match="'new' is not the same"):
        answer(lambda: fill(1), lambda: fill(2), same=same)
    with pytest.raises(ValueError, match="'new' is not the same"):
        answer(lambda: map(fill, [1, 3]), lambda: map(fill, [2, 3]), same=same)


def test_honest_versions_are_not_accused(x, answer):
    out, before = np.empty(50), x.copy()
    honest = [
        (lambda: np.add(x, x, out=out), lambda: np.multiply(x, 2, out=out)),
        (lambda: x, lambda: x.astype(float, copy=False)),
        (lambda: np.sort(x), lambda: sorted_in_place(x.copy())),
        (lambda: torch.from_numpy(x), lambda: torch.as_tensor(x)),
    ]
    for old, new in honest:
        assert answer(old, new) == "identical"
    assert np.array_equal(x, before)


@pytest.mark.parametrize(
    "wrap",
    [
        torch.from_numpy,
        Image.fromarray,
        pd.DataFrame,
        Sample,
        lambda pixels: SimpleNamespace(frames=[pixels]),
    ],
)
def test_whatever_is_copied_counts_towards_the_limit(wrap):
    assert 10_000 <= size_of(wrap(np.zeros((100, 100), np.uint8))) <= 80_000


@pytest.mark.parametrize("same", [exact, different("why", measure=False)])
def test_an_output_that_checks_its_own_members_can_be_compared(same, answer):
    pack, over = torch.nn.utils.rnn.pack_sequence, [[torch.ones(3), torch.ones(2)]]
    assert answer(pack, pack, over=over, same=same) in ("identical", "differs (why)")
