"""Work that an output puts off is timed, and nothing else is."""

import dataclasses
import io
import mmap
import sys
import tracemalloc

import h5py
import numpy as np
import pandas as pd
import pytest
import torch
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image

from loaderlab import compare, different, exact

RULES = [exact, different("why", measure=False), lambda old, new: True]


@dataclasses.dataclass
class Epoch:
    batches: object


@pytest.mark.parametrize("same", RULES)
@pytest.mark.parametrize(
    "wrap",
    [
        lambda make: make(),
        lambda make: {"a": (0, make())},
        lambda make: Epoch(make()),
        lambda make: (make() for _ in range(2)),
        lambda make: iter([0, {"a": make()}]),
    ],
)
def test_a_generator_is_timed_to_its_end_wherever_it_is(wrap, same):
    now = [0.0]

    def lazy():
        for _ in range(4):
            now[0] += 0.01
            yield 1

    versions = {"list": lambda: wrap(lambda: list(lazy())), "lazy": lambda: wrap(lazy)}
    result = compare(versions, same=same, clock=lambda: now[0], budget=0.1)
    assert result.speedup("lazy").mid == pytest.approx(1) and result.seconds("lazy") > 0.039


@pytest.mark.parametrize("wrap", [iter, lambda rows: (iter(rows), rows)])
def test_nothing_but_draining_happens_on_the_clock(wrap):
    """The clock counts function calls, so any work for each row would show in the time."""
    calls = [0]

    def count(*_):
        calls[0] += 1

    def clock():
        sys.setprofile(count)
        return calls[0]

    rows = list(np.zeros((300, 2)))
    versions = {"few": lambda: wrap(rows[:1]), "many": lambda: wrap(rows)}
    try:
        result = compare(versions, clock=clock, same=different("length"), budget=1e-6)
    finally:
        sys.setprofile(None)
    assert result.seconds("many") < result.seconds("few") + 30


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tif", "gif"])
def test_an_opened_image_is_decoded_on_the_clock(suffix, tmp_path, monkeypatch):
    path, loads = tmp_path / f"a.{suffix}", []
    Image.radial_gradient("L").convert("RGB").save(path)

    def decode():
        with Image.open(path) as image:
            return [image.copy()]

    def only_open():
        yield Image.open(io.BytesIO(path.read_bytes()))

    with Image.open(path) as image:
        kind, load = type(image), type(image).load
    monkeypatch.setattr(kind, "load", lambda image: loads.append(1) or load(image))
    versions = {"decode": decode, "open": only_open}
    assert compare(versions, clock=loads.__len__, budget=1e-6).seconds("open") >= 1


def bytes_allocated_by_a_timed_call(old, new, **options):
    """The clock advances by the most memory that NumPy has held since it was last read."""
    total = [0]

    def clock():
        held, peak = tracemalloc.get_traced_memory()
        tracemalloc.reset_peak()
        total[0] += peak - held
        return total[0]

    tracemalloc.start()
    try:
        return compare({"old": old, "new": new}, clock=clock, budget=1e-6, **options).seconds("new")
    finally:
        tracemalloc.stop()


TABLE = np.arange(250_000, dtype=np.float32).reshape(500, 500)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tables")
    np.save(folder / "a.npy", TABLE)
    np.savez(folder / "a.npz", x=TABLE)
    TABLE.tofile(folder / "a.raw")
    with h5py.File(folder / "a.h5", "w") as file:
        file["x"] = TABLE
    return folder


def from_mmap(folder):
    with open(folder / "a.raw", "rb") as file:
        mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    return {"x": np.frombuffer(mapped, np.float32).reshape(500, 500)}


@pytest.mark.parametrize("same", RULES[:2])
@pytest.mark.parametrize(
    "opened",
    [
        lambda folder: {"x": np.load(folder / "a.npy", mmap_mode="r")},
        lambda folder: {"x": np.asarray(np.load(folder / "a.npy", mmap_mode="r"))[:]},
        from_mmap,
        lambda folder: {"x": sliding_window_view(np.load(folder / "a.npy", "r"), (500, 500))[0, 0]},
        lambda folder: {"x": h5py.File(folder / "a.h5")["x"]},
        lambda folder: h5py.File(folder / "a.h5"),
        lambda folder: np.load(folder / "a.npz"),
    ],
)
def test_an_array_that_is_still_in_its_file_is_read_on_the_clock(opened, same, folder):
    def loaded(folder):
        return {"x": np.load(folder / "a.npy")}

    size = bytes_allocated_by_a_timed_call(loaded, opened, over=[folder], same=same)
    assert TABLE.nbytes <= size < 1.9 * TABLE.nbytes  # once, and not twice


@pytest.mark.parametrize(
    "output", [TABLE[::2], torch.from_numpy(TABLE), pd.DataFrame(TABLE[:, :2].repeat(99, 0))]
)
def test_an_array_in_memory_is_not_copied_on_the_clock(output):
    def version():
        return output, iter([1])

    assert bytes_allocated_by_a_timed_call(version, version) < 50_000


@pytest.mark.parametrize("mode", ["r", "r+"])
def test_a_slice_of_a_memory_map_in_over_is_read_on_the_clock(mode, folder):
    over = [np.load(folder / "a.npy", mmap_mode=mode)]
    size = bytes_allocated_by_a_timed_call(lambda x: x[:250].copy(), lambda x: x[:250], over=over)
    assert size == pytest.approx(TABLE.nbytes / 2, rel=0.05)


@pytest.mark.parametrize("same", RULES)
def test_a_dataloader_stands_for_one_epoch(same):
    batches = []
    loader = torch.utils.data.DataLoader(range(6), 2, collate_fn=lambda rows: batches.append(rows))
    versions = {"list": lambda: list(loader), "loader": lambda: loader}
    result = compare(versions, same=same, clock=batches.__len__, budget=1e-6)
    assert result.seconds("list") == result.seconds("loader") == 3


def test_an_image_that_was_closed_unread_can_be_timed_unmeasured(photos, answer):
    def header(path):
        with Image.open(path) as image:
            return image

    assert answer(header, header, over=photos[:1], same=RULES[1]) == "differs (why)"


def test_an_unmeasured_epoch_is_not_held_in_memory(answer):
    def epoch():
        for _ in range(20):
            yield np.ones(10**5), 1

    tracemalloc.start()
    try:
        answer(epoch, epoch, same=different("why", measure=False))
        assert tracemalloc.get_traced_memory()[1] < 4 * 8e5
    finally:
        tracemalloc.stop()


def test_rows_that_were_copied_out_of_a_memory_map_are_not_copied_again(folder):
    mapped = np.load(folder / "a.npy", mmap_mode="r")
    rows = mapped[np.arange(400)], mapped[:400].copy(), mapped[:400] * 2
    assert bytes_allocated_by_a_timed_call(lambda: rows, lambda: rows) < 50_000


def test_an_image_that_is_already_decoded_is_not_converted_on_the_clock(tmp_path):
    paths = [tmp_path / "RGB.bmp", tmp_path / "L.bmp"]
    for path in paths:
        Image.new(path.stem, (500, 500)).save(path)

    def as_rgb(path):
        image = Image.open(path)
        return image if image.mode == "RGB" else image.convert("RGB")

    assert bytes_allocated_by_a_timed_call(as_rgb, as_rgb, over=paths) < 300_000


def test_loaders_can_be_the_versions_themselves():
    loaders = {name: torch.utils.data.DataLoader(range(6), 2) for name in ("old", "new")}
    assert compare(loaders, budget=0.01).answer("new").kind == "identical"
    with pytest.raises(ValueError, match="'new' is not the same"):
        compare(loaders | {"new": torch.utils.data.DataLoader(range(1, 7), 2)}, budget=0.01)
    with pytest.raises(TypeError, match="leave out `over`"):
        compare(loaders, over=[1])


def test_equal_datasets_are_never_said_to_differ():
    whole = torch.utils.data.TensorDataset(torch.arange(6))
    datasets = {"old": whole, "new": torch.utils.data.Subset(whole, range(6))}
    with pytest.raises(TypeError, match="pass a DataLoader of each"):
        compare(datasets)
    with pytest.raises(ValueError, match="cannot be compared. Return a DataLoader of it"):
        compare({name: lambda dataset=dataset: dataset for name, dataset in datasets.items()})
