"""image_loader and pack read labels by one rule, and a packed batch equals an unpacked one."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from image_cases import RGB, encode, fill

from loaderlab import Shards, image_loader, pack

CLASSES = torch.tensor([5, 6, 7, 8])
ONE_HOT = torch.eye(4, 3)
SHUFFLED = [2, 0, 3, 1]


@pytest.fixture(scope="module")
def paths(tmp_path_factory):
    folder = tmp_path_factory.mktemp("labelled")
    fill(folder, {f"{n}.png": encode(RGB + n, "PNG") for n in range(4)})
    return sorted(folder.iterdir())


def assert_same(ours, theirs):
    if isinstance(theirs, dict):
        assert list(ours) == list(theirs)
        assert_same(list(ours.values()), list(theirs.values()))
    elif isinstance(theirs, list):
        for pair in zip(ours, theirs, strict=True):
            assert_same(*pair)
    elif torch.is_tensor(theirs):
        torch.testing.assert_close(ours, theirs, rtol=0, atol=0, equal_nan=True)  # dtypes too
    else:
        assert ours == theirs


def check(paths, labels, expected, folder):
    pack(paths, folder, labels)
    shards = Shards(folder)
    ((images, unpacked),) = image_loader(paths, labels, size=8)
    ((packed_images, packed),) = image_loader(shards, shards.labels, size=8)
    assert torch.equal(images, packed_images)
    assert_same(unpacked, expected)
    assert_same(packed, expected)


FORMS = {
    "list": ([5, 6, 7, 8], CLASSES),
    "range": (range(5, 9), CLASSES),
    "dictionary": ({3: 8, 0: 5, 2: 7, 1: 6}, CLASSES),
    "a dictionary's values": ({"a": 5, "b": 6, "c": 7, "d": 8}.values(), CLASSES),
    "array": (CLASSES.numpy(), CLASSES),
    "int32 array": (CLASSES.int().numpy(), CLASSES.int()),
    "uint8 tensor": (CLASSES.byte(), CLASSES.byte()),
    "list of tensors": (list(CLASSES), CLASSES),
    "integers of two kinds": ([5, np.int64(6), 7, 8], CLASSES),
    "floats": ([0.1, -2.0, 1e-30, 3.0], torch.tensor([0.1, -2, 1e-30, 3], dtype=torch.float64)),
    "float32 tensor": (CLASSES / 7, CLASSES / 7),
    "booleans": ([True, False, False, True], torch.tensor([True, False, False, True])),
    "strings": (["cat", "1", "猫", ""], ["cat", "1", "猫", ""]),
    "array of strings": (np.array(["cat", "1", "猫", "ox"]), ["cat", "1", "猫", "ox"]),
    "one-hot array": (ONE_HOT.numpy(), ONE_HOT),
    "one-hot tensor": (ONE_HOT.half(), ONE_HOT.half()),
    "list of rows": (list(ONE_HOT.bool().numpy()), ONE_HOT.bool()),
    "pairs": (list(zip(range(5, 9), "abcd", strict=True)), [CLASSES, list("abcd")]),
    "records": (
        [{"class": n, "site": "x"} for n in range(5, 9)],
        {"class": CLASSES, "site": ["x"] * 4},
    ),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_batch_packed_or_not(form, paths, tmp_path):
    check(paths, *FORMS[form], tmp_path)


@settings(max_examples=30)
@given(
    arrays.arrays(
        st.sampled_from(["?", "u1", "i1", "i2", "i4", "i8", "f2", "f4", "f8"]),
        st.sampled_from([(4,), (4, 1), (4, 3), (4, 4)]),
    )
)
def test_any_array_keeps_its_values_shape_and_dtype(paths, tmp_path_factory, labels):
    check(paths, labels, torch.from_numpy(labels), tmp_path_factory.mktemp("array"))


@pytest.mark.filterwarnings("error")
def test_pandas_goes_by_position_and_not_by_its_index(paths, tmp_path):
    import pandas

    table = pandas.DataFrame({"path": paths, "class": CLASSES, "name": list("abcd")}, SHUFFLED)
    for number, (labels, expected) in enumerate(
        [
            (table["class"], CLASSES),
            (table["name"], list("abcd")),
            (table["name"].astype("category").cat.codes, torch.arange(4, dtype=torch.int8)),
            (table[["class"]], CLASSES[:, None]),
            (pandas.DataFrame(ONE_HOT.numpy(), SHUFFLED), ONE_HOT),
            (pandas.get_dummies(table["name"]), torch.eye(4).bool()),
        ]
    ):
        check(table["path"], labels, expected, tmp_path / str(number))
        assert Shards(tmp_path / str(number)).names == list(map(str, paths))
    for use in (image_loader, lambda paths, labels: pack(paths, tmp_path / "out", labels)):
        with pytest.raises(ValueError, match="columns are not all of NumPy's number types"):
            use(paths, table)


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        ({5, 6, 7, 8}, "must be a sequence"),
        (iter([5, 6, 7, 8]), "must be a sequence"),
        ([5, 6, 7], "4 paths but 3 labels"),
        ({1: 5, 2: 6, 3: 7, 4: 8}, "keys must be the positions 0 to 3"),
        (dict.fromkeys(["0.png", "1.png", "2.png", "3.png"], 5), r"labels\[path\] for path"),
    ],
)
def test_both_refuse_what_does_not_fit(labels, cause, paths, tmp_path):
    with pytest.raises(ValueError, match=cause):
        image_loader(paths, labels)
    with pytest.raises(ValueError, match=cause):
        pack(paths, tmp_path / "out", labels)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    "labels",
    [
        [np.float32(1), 2.0, 3.0, 4.0],
        [{0: "a key that JSON would turn into text"}] * 4,
        [{"row": np.ones(2)}] * 4,
        torch.ones(4, dtype=torch.bfloat16),
    ],
)
def test_pack_refuses_labels_that_would_come_back_changed(labels, paths, tmp_path):
    with pytest.raises(TypeError, match=r"labels\[\d\] cannot be stored"):
        pack(paths, tmp_path / "out", labels)


@pytest.mark.parametrize(
    "labels", [np.array([["cat", "indoor"]] * 4), np.rec.fromrecords([(5, "cat")] * 4)]
)
def test_rows_of_text_come_back_as_lists(labels, paths, tmp_path):
    pack(paths, tmp_path, labels)
    assert Shards(tmp_path).labels == [list(row) for row in labels.tolist()]
