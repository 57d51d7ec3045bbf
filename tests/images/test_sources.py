import io
import os
import pickle
import tarfile
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import simplejpeg
from image_cases import JPEG, RGB, encode, readable
from PIL import Image

from loaderlab import UnreadableImage, read_rgb, scan_images

CASES = readable()


@pytest.mark.parametrize("name", ["jpeg", "png rgba", "tiff pages", "ppm", "gif animated"])
def test_bytes_and_open_files_give_the_same_as_a_path(name, tmp_path):
    data, path = CASES[name][0], tmp_path / "猫.img"
    path.write_bytes(data)
    truth = read_rgb(path)
    for source in (os.fsencode(path), data, bytearray(data), memoryview(data), io.BytesIO(data)):
        pixels = read_rgb(source)
        assert np.array_equal(pixels, truth) and pixels.flags.writeable
    with open(path, "rb") as file:
        assert np.array_equal(read_rgb(file), truth) and not file.closed
    with tarfile.open(tmp_path / "shard.tar", "w") as shard:
        shard.add(path, "a")
    for mode in ("r", "r|"):  # the second cannot seek
        with tarfile.open(tmp_path / "shard.tar", mode) as shard:
            assert np.array_equal(read_rgb(shard.extractfile(shard.next())), truth)


def test_a_file_is_read_from_where_it_stands_and_a_full_buffer_from_its_start():
    file = io.BytesIO()
    file.write(JPEG)
    assert read_rgb(file).shape == RGB.shape
    file.write(encode(RGB[:5], "PNG"))
    file.seek(len(JPEG))
    assert len(read_rgb(file)) == 5


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (JPEG[:-99], r"^<[\d,]+ bytes>: truncated"),
        (bytes(300_000), "^<300,000 bytes>: not an image"),
        (b"x" * 300_000, "not an image"),
        (b"<html>404</html>", "not an image"),
        (b"", "empty"),
        (io.BytesIO(b"junk"), "^<BytesIO>: not an image"),
        (b"absent.jpg", "^absent.jpg: No such file"),
        ("x" * 300_000, r"^x+\.\.\.x+: "),
    ],
    ids=range(8),
)
def test_errors_stay_short(source, message):
    with pytest.raises(UnreadableImage, match=message) as caught:
        read_rgb(source)
    assert len(str(caught.value)) < 300


def test_misuse_is_explained(tmp_path):
    (tmp_path / "a.jpg").write_bytes(JPEG)
    with open(tmp_path / "a.jpg", encoding="utf-8") as file:
        with pytest.raises(TypeError, match='a.jpg open as text: use "rb"'):
            read_rgb(file)
        read_rgb(file.buffer)
        with pytest.raises(UnreadableImage, match=r"a.jpg: empty.*seek\(0\)"):
            read_rgb(file.buffer)
    with pytest.raises(UnreadableImage, match="closed"):
        read_rgb(file.buffer)
    with pytest.raises(TypeError, match="not dict$"):
        read_rgb({"bytes": JPEG})


def test_threads_get_the_same_pixels():
    files = [data for data, _ in CASES.values()]
    with ThreadPoolExecutor(4) as pool:
        assert all(map(np.array_equal, pool.map(read_rgb, files), map(read_rgb, files)))


def test_cmyk_is_converted_in_pieces():
    data = encode(Image.new("CMYK", (2000, 2000), (9, 99, 199, 50)), "JPEG")
    tracemalloc.start()
    try:
        read_rgb(data)
        assert tracemalloc.get_traced_memory()[1] < 8 * 2000**2  # four inks and three colours
    finally:
        tracemalloc.stop()


def test_running_out_of_memory_names_the_file(tmp_path, monkeypatch):
    def exhausted(*arguments, **options):
        raise MemoryError

    (tmp_path / "vast.jpg").write_bytes(JPEG)
    monkeypatch.setattr(simplejpeg, "decode_jpeg", exhausted)
    with pytest.raises(MemoryError, match="vast.jpg: out of memory") as caught:
        read_rgb(tmp_path / "vast.jpg")
    assert isinstance(pickle.loads(pickle.dumps(caught.value)), UnreadableImage)
    assert "out of memory" in scan_images(tmp_path).unreadable[tmp_path / "vast.jpg"]
