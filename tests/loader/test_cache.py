import errno
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from PIL import Image

from helpers import sample
from loaderlab import UnreadableImage, image_loader
from loaderlab.loader import decoding
from loaderlab.loader.cache import PixelCache, identify


@pytest.fixture
def cache(tmp_path):
    return tmp_path / "cache"


def epochs(paths, count=1, **options):
    loader = image_loader(paths, **options)
    return torch.cat([batch for _ in range(count) for batch, _ in loader])


def stored(cache):
    return sum(path.stat().st_size for path in cache.rglob("*.px"))


@pytest.mark.parametrize("train", [False, True])
def test_cached_pixels_are_identical_and_need_no_decoding(train, web, cache, monkeypatch):
    paths = web[:20] + sample.camera()[:1]
    plain = epochs(paths, 3, train=train)
    assert torch.equal(plain, epochs(paths, 3, train=train, cache_dir=cache))
    monkeypatch.setattr(decoding, "opened", None)
    assert torch.equal(plain, epochs(paths, 3, train=train, cache_dir=cache))


def test_it_holds_no_randomness(photos, cache):
    epochs(photos, train=True, cache_dir=cache)
    before = stored(cache)
    assert torch.equal(
        epochs(photos, train=True, seed=5, cache_dir=cache), epochs(photos, train=True, seed=5)
    )
    assert stored(cache) == before


@pytest.mark.parametrize("train", [False, True])
def test_a_replaced_file_is_noticed_even_with_the_same_size_and_date(train, tmp_path, cache):
    path, other = tmp_path / "a.bmp", tmp_path / "b.bmp"
    Image.new("RGB", (40, 30), "red").save(path)
    Image.new("RGB", (40, 30), "blue").save(other)
    os.utime(other, ns=(path.stat().st_atime_ns, path.stat().st_mtime_ns))
    epochs([path], train=train, cache_dir=cache)
    other.replace(path)
    assert torch.equal(epochs([path], train=train, cache_dir=cache), epochs([path], train=train))
    path.unlink()
    with pytest.raises(UnreadableImage, match="a.bmp"):
        epochs([path], train=train, cache_dir=cache)


def test_a_file_rewritten_in_place_is_noticed_though_its_date_is_put_back(tmp_path, cache):
    path = tmp_path / "a.bmp"
    Image.new("RGB", (40, 30), "red").save(path)
    before = path.stat()
    epochs([path], cache_dir=cache)
    Image.new("RGB", (40, 30), "blue").save(path)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert torch.equal(epochs([path], cache_dir=cache), epochs([path]))


@pytest.mark.filterwarnings("error")
def test_an_entry_that_another_process_has_open_stops_nothing(cache, monkeypatch):
    def in_use(path, target):
        raise PermissionError(errno.EACCES, "being used by another process")

    store, pixels, old, new = PixelCache(cache, 10**6), np.ones((2, 2, 3), np.uint8), "1", "2"
    store.put("a", old, pixels)
    with open(next(cache.rglob("*.px")), "rb"), monkeypatch.context() as patch:
        if sys.platform != "win32":
            patch.setattr(Path, "replace", in_use)
        store.put("a", old, pixels)
        store.put("a", new, pixels * 2)
    assert store.get("a", new) is None and store.get("a", old).pixels.max() == 1
    store.put("a", new, pixels * 2)
    assert store.get("a", new).pixels.max() == 2


@pytest.mark.parametrize(
    "setting", [{"size": 64}, {"train": True}, {"mean": [0]}, {"transform": torch.Tensor.zero_}]
)
def test_settings_do_not_leak_between_loaders(setting, photos, cache):
    assert torch.equal(epochs(photos, cache_dir=cache, **setting), epochs(photos, **setting))
    assert torch.equal(epochs(photos, cache_dir=cache), epochs(photos))
    assert torch.equal(epochs(photos, cache_dir=cache, **setting), epochs(photos, **setting))


def test_short_entries_and_a_lost_ledger_are_made_good(photos, cache):
    expected = epochs(photos, cache_dir=cache)
    whole = stored(cache)
    for length, path in zip((0, 5, 9000), cache.rglob("*.px"), strict=False):
        os.truncate(path, length)
    next(cache.rglob("used")).write_bytes(b"")
    assert torch.equal(epochs(photos, cache_dir=cache), expected) and stored(cache) == whole


@pytest.mark.parametrize("train", [False, True])
def test_a_damaged_entry_of_the_right_length_is_never_served(train, photos, cache):
    expected, rng = epochs(photos, train=train, cache_dir=cache), np.random.default_rng(0)
    for place in (0.5, 0.9, 3, 9, 13, 22):  # in the pixels, signature, shape and the checksums
        for path in cache.rglob("*.px"):
            data = bytearray(path.read_bytes())
            data[int(place * len(data)) if place < 1 else place] ^= rng.integers(1, 256)
            path.write_bytes(data)
        assert torch.equal(epochs(photos, train=train, cache_dir=cache), expected)


@pytest.mark.parametrize("train", [False, True])
def test_an_entry_in_the_last_releases_layout_is_replaced_and_never_served(train, photos, cache):
    expected, whole = epochs(photos, train=train, cache_dir=cache), stored(cache)
    for path in cache.rglob("*.px"):
        # A version of 16 bytes, the shape, a checksum, and then pixels.
        shape = path.read_bytes()[8:20]
        path.write_bytes(bytes(range(16)) + shape + bytes(8 + np.frombuffer(shape, "<u4").prod()))
    assert torch.equal(epochs(photos, train=train, cache_dir=cache), expected)
    assert stored(cache) == whole


def test_an_entry_made_with_other_libraries_is_not_served(cache, monkeypatch):
    store = PixelCache(cache, 10**6)
    store.put("a", "1", np.ones((2, 2, 3), np.uint8))
    assert store.get("a", "1")
    monkeypatch.setattr("loaderlab.loader.cache.MAKER", "another")
    assert store.get("a", "1") is None


def test_the_limit_holds_and_other_files_are_left_alone(photos, cache):
    cache.mkdir()
    (cache / "mine.px").touch()
    for limit in (700_000, 200_000):
        with pytest.warns(UserWarning, match="reached its limit"):
            assert torch.equal(
                epochs(photos, 2, cache_dir=cache, cache_limit=limit), epochs(photos, 2)
            )
        assert 540_000 < stored(cache) <= 700_000  # a lower limit deletes nothing
    assert (cache / "mine.px").exists()


def test_a_full_disk_costs_only_speed(photos, cache, monkeypatch):
    def full(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "replace", full)
    with pytest.warns(UserWarning, match="No space left"):
        assert torch.equal(epochs(photos, train=True, cache_dir=cache), epochs(photos, train=True))
    assert not list(cache.rglob("partial"))


WRITER = """
import os, pathlib, sys
from loaderlab import image_loader
if sys.argv[1] == "die":
    pathlib.Path.replace = lambda path, target: (os.truncate(path, 999), os._exit(9))
list(image_loader(sys.argv[3:], cache_dir=sys.argv[2], cache_limit=3_000_000))
"""


def test_writers_that_run_at_once_or_are_killed_leave_it_sound(web, cache, tmp_path):
    other = tmp_path / "other"
    jobs = [("live", cache, web[:40]), ("live", cache, web[39::-1]), ("die", other, web[:1])]
    writers = [
        subprocess.Popen([sys.executable, "-W", "ignore", "-c", WRITER, fate, folder, *paths])
        for fate, folder, paths in jobs
    ]
    assert [writer.wait(120) for writer in writers] == [0, 0, 9]
    assert 2_800_000 < stored(cache) <= 3_000_000
    assert torch.equal(epochs(web[:40], cache_dir=cache), epochs(web[:40]))
    assert torch.equal(epochs(web[:1], cache_dir=other), epochs(web[:1]))
    assert len(list(other.rglob("*.px"))) == 1 and not list(other.rglob("partial"))


def test_an_entry_outlives_a_change_of_inode_numbers(photos, monkeypatch):
    before, status = identify(str(photos[0])), os.stat(photos[0])
    fields = {name: getattr(status, name) for name in dir(status) if name.startswith("st_")}
    remounted = SimpleNamespace(**fields | {"st_ino": status.st_ino + 1, "st_dev": 99})
    with monkeypatch.context() as patch:
        patch.setattr(os, "stat", lambda path: remounted)
        after = identify(str(photos[0]))
    assert after == before
