import os
import shutil
import tarfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from image_cases import RGB, encode, fill

from loaderlab import Shards, image_loader, pack, read_rgb
from loaderlab.loader import packing

# Written by release 0.2.0, from four flat pictures of 24 x 16. Never write them again.
RELEASED = Path(__file__).parents[1] / "fixtures/shards-0.2.0"
COLOURS = [(60 * number, 200, 100) for number in range(4)]


@pytest.fixture(scope="module")
def shard(tmp_path_factory, web):
    folder = tmp_path_factory.mktemp("shard")
    pack(web[:3], folder, [1, 2, 3])
    (path,) = folder.iterdir()
    with tarfile.open(path) as tar:
        return path, path.read_bytes(), [member.offset for member in tar]


@given(st.data())
def test_a_shard_that_is_cut_short_or_has_lost_a_header_is_refused(shard, data):
    path, whole, headers = shard
    at = data.draw(st.sampled_from(headers) | st.integers(0, headers[-1] + 1024))
    lost = at in headers and data.draw(st.booleans())
    path.write_bytes(whole[:at] + (bytes(512) + whole[at + 512 :] if lost else b""))
    with pytest.raises(ValueError, match="shard-00000-of-00001.tar: truncated or damaged"):
        Shards(path.parent)


def test_a_folder_without_a_whole_set_is_refused(tmp_path):
    with pytest.raises(ValueError, match="no packed shards"):
        Shards(tmp_path)
    (tmp_path / "shard-00000-of-00002.tar").touch()
    with pytest.raises(ValueError, match="shard-00001-of-00002.tar is missing"):
        Shards(tmp_path)


@pytest.fixture
def same_size(tmp_path):
    """Four images of one size in bytes, so that no offset tells their packs apart."""
    fill(tmp_path, {f"{n}.bmp": encode(RGB[:8, :8] + n, "BMP") for n in range(4)})
    return sorted(tmp_path.glob("*.bmp"))


@pytest.mark.parametrize("how", ["packed again", "overwritten", "cut short"])
def test_shards_that_change_while_open_are_refused(how, same_size, tmp_path):
    pack(same_size, tmp_path / "out", [0, 1, 2, 3])
    shards, (path,) = Shards(tmp_path / "out"), (tmp_path / "out").iterdir()
    loader, before = image_loader(shards, shards.labels, skip_unreadable=True), path.stat()
    if how == "packed again":
        path.unlink()
        pack(same_size[::-1], tmp_path / "out", [3, 2, 1, 0])
    elif how == "overwritten":
        pack(same_size[::-1], tmp_path / "other", [3, 2, 1, 0])
        shutil.copyfile(tmp_path / "other" / path.name, path)
    else:
        os.truncate(path, 2000)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    with pytest.raises(ValueError, match="00001.tar: it has changed since it was opened"):
        list(loader)


def test_touching_a_shard_or_copying_it_back_changes_nothing(same_size, tmp_path):
    pack(same_size, tmp_path / "out")
    shards, (path,) = Shards(tmp_path / "out"), (tmp_path / "out").iterdir()
    os.replace(shutil.copy(path, tmp_path), path)
    assert list(shards) == [file.read_bytes() for file in same_size]


@pytest.mark.parametrize("number", [0, 1])
@pytest.mark.parametrize("released", [False, True])
def test_a_shard_from_another_pack_is_refused(number, released, same_size, tmp_path, monkeypatch):
    monkeypatch.setattr(packing, "SHARD_SIZE", 3000)
    pack(same_size, tmp_path / "ours", [0, 1, 2, 3])
    pack(same_size, tmp_path / "theirs", [3, 2, 1, 0])
    theirs = RELEASED / "function" if released else tmp_path / "theirs"
    shutil.copy(theirs / f"shard-0000{number}-of-00002.tar", tmp_path / "ours")
    with pytest.raises(ValueError, match="from another pack"):
        Shards(tmp_path / "ours")


def test_names_are_the_paths_as_given_across_shards(tmp_path, monkeypatch):
    names = ["猫/a b.bmp", "z.bmp", "z.bmp", os.path.join("d" * 60, "e" * 60 + ".bmp")]
    fill(tmp_path, dict.fromkeys(names, encode(RGB, "BMP")))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(packing, "SHARD_SIZE", 30_000)
    pack(names, "out")
    assert len(os.listdir("out")) == 2
    assert Shards("out").names == names and Shards("out").classes is None


@pytest.mark.parametrize(
    ("folder", "labels"),
    [
        ("function", [5, 6, 7, 8]),
        ("function-one-hot", np.eye(4, 3).tolist()),
        ("command", [0, 0, 2, 2]),
        ("../shards-0.3.0", [0, 0, 2, 2]),  # by that release's command, without its contents.json
    ],
)
def test_shards_from_earlier_releases_open_whole(folder, labels):
    shards = Shards(RELEASED / folder)
    assert shards.labels == labels and len(shards) == 4
    ((images, _),) = image_loader(shards, shards.labels, size=8, mean=0, std=1 / 255)
    for data, image, colour in zip(shards, images, COLOURS, strict=True):
        assert read_rgb(data).shape == (16, 24, 3) and np.abs(read_rgb(data) - colour).max() <= 2
        assert np.abs(image.numpy().T - colour).max() <= 2
    if not folder.startswith("function"):
        assert shards.names == ["cat/0.jpg", "cat/1.png", "dog/2.jpg", "dog/é.jpg"]
        assert shards.classes == ["cat", "cow", "dog"]
    else:
        assert shards.names[:2] == ["000000000.jpg", "000000001.png"] and shards.classes is None


@pytest.mark.parametrize("text", [b"", b"[1]", b"{}", b'{"files": ["a"], "classes": ["b"]}'])
def test_released_shards_open_beside_someone_elses_contents_file(text, tmp_path):
    shutil.copytree(RELEASED / "command", tmp_path / "out")
    (tmp_path / "out/contents.json").write_bytes(text)
    shards = Shards(tmp_path / "out")
    assert shards.labels == [0, 0, 2, 2] and len(shards.names) == 4 and shards.classes is None


def test_released_shards_that_are_packed_again_while_open_are_refused(same_size, tmp_path):
    shards = Shards(shutil.copytree(RELEASED / "command", tmp_path / "out"))
    shutil.rmtree(tmp_path / "out")
    pack(same_size, tmp_path / "out", [0, 0, 2, 2])
    with pytest.raises(ValueError, match="has changed"):
        shards[0]
