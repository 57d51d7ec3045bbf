import contextlib
import io
import json
import pickle
import shutil
import tarfile

import numpy as np
import pytest
import simplejpeg
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from image_cases import encode, exif, readable

from helpers import sample
from loaderlab import Shards, UnreadableImage, image_loader, pack, read_rgb
from loaderlab.commands.cli import main
from loaderlab.images.jpeg import Jpeg
from loaderlab.loader import packing

needs_jpegtran = pytest.mark.skipif(not shutil.which("jpegtran"), reason="needs jpegtran")
PHOTO = sample.photo("astronaut")


def epochs(paths, **options):
    loader = image_loader(paths, **options)
    return torch.cat([batch for _ in range(2) for batch, _ in loader])


@settings(max_examples=400)
@given(st.data(), st.integers(1, 200), st.integers(1, 200), st.sampled_from([0, 1, 2, "grey"]))
def test_any_box_cut_by_restart_markers_has_the_whole_pictures_pixels(data, height, width, colour):
    blocks = data.draw(st.integers(1, 9) | st.integers(1, 60))
    pixels, options = PHOTO[100 : 100 + height, :width], {"subsampling": colour}
    pixels, options = (pixels[..., 0], {}) if colour == "grey" else (pixels, options)
    picture = Jpeg(encode(pixels, "JPEG", restart_marker_blocks=blocks, **options))
    reduction = data.draw(st.sampled_from([1, 2, 4, 8] if min(height, width) >= 16 else [1]))
    whole = picture.decode_reduced(reduction)
    top, left = (data.draw(st.integers(0, side - 1)) for side in whole.shape[:2])
    rows = range(top, data.draw(st.integers(top + 1, whole.shape[0])))
    columns = range(left, data.draw(st.integers(left + 1, whole.shape[1])))
    part = picture.decode_region(reduction, rows, columns)
    got = part.pixels[top - part.top :, left - part.left :][: len(rows), : len(columns)]
    assert np.array_equal(got, whole[top : rows.stop, left : columns.stop])


@pytest.mark.parametrize(("blocks", "most"), [(4, 0.1), (32, 0.25), (5, 0.4)])
def test_only_the_crop_is_decoded(blocks, most, monkeypatch):
    data = encode(PHOTO, "JPEG", restart_marker_blocks=blocks) + b"a camera's \xff\xd3 trailer"
    decoded, decode = [], simplejpeg.decode_jpeg

    def counting(data, *arguments, **options):
        decoded.append(np.prod(simplejpeg.decode_jpeg_header(data)[:2]))
        return decode(data, *arguments, **options)

    monkeypatch.setattr(simplejpeg, "decode_jpeg", counting)
    list(image_loader([data] * 16, train=True, size=64, scale=(0.02, 0.02)))
    assert len(decoded) == 16 and np.mean(decoded) < most * 512 * 512


@pytest.mark.parametrize("damage", ["cut short", "run lost", "hole"])
def test_damage_to_a_file_with_markers_is_still_refused(damage):
    data = bytearray(encode(PHOTO, "JPEG", quality=95, restart_marker_blocks=16))
    start, stop = (data.index(marker, len(data) // 2) for marker in (b"\xff\xd0", b"\xff\xd1"))
    if damage == "hole":
        data[start + 20 : start + 620] = bytes(600)
    else:
        del data[min(start, stop) : max(start, stop) if damage == "run lost" else None]
    with pytest.raises(UnreadableImage, match=r"paths\[0\]"):
        epochs([data])


@pytest.fixture(scope="module")
def packed_sample(web, tmp_path_factory):
    paths, folder = web[:60] + sample.camera()[:1], tmp_path_factory.mktemp("packed")
    with contextlib.redirect_stdout(io.StringIO()) as output:
        pack(paths, folder)
    return paths, folder, output.getvalue()


@needs_jpegtran
@pytest.mark.parametrize(
    "options",
    [{}, {"train": True}, {"size": (96, 128), "crop_pct": 0.6, "interpolation": "bicubic"}],
    ids=str,
)
def test_packed_files_give_identical_batches_for_little_more_space(options, packed_sample):
    paths, folder, said = packed_sample
    assert "61 got restart markers, and 0 went in unchanged" in said
    shards = Shards(folder)
    assert all(Jpeg(data).header.restart_interval for data in shards) and shards.labels is None
    assert torch.equal(epochs(shards, **options), epochs(paths, **options))
    (tar,) = folder.iterdir()
    assert tar.stat().st_size < 1.08 * sum(path.stat().st_size for path in paths)


@pytest.mark.parametrize("with_jpegtran", [pytest.param(True, marks=needs_jpegtran), False])
def test_every_kind_of_file_keeps_its_pixels_and_its_source(
    with_jpegtran, tmp_path, monkeypatch, capsys
):
    files = [data for data, _ in readable().values()]
    files += [
        encode(PHOTO[:300], "JPEG", exif=exif(turn), progressive=True) for turn in range(1, 9)
    ]
    paths = [tmp_path / f"a.b {number}" for number in range(len(files) + 1)]
    for path, data in zip(paths, [*files, b"not an image"], strict=True):
        path.write_bytes(data)
    if not with_jpegtran:
        monkeypatch.setenv("PATH", "")
    pack(paths, tmp_path / "out")
    *packed, last = Shards(tmp_path / "out")
    unchanged = 1 + sum(old == new for old, new in zip(files, packed, strict=True))
    said = capsys.readouterr().out
    assert f"{unchanged} went in unchanged" in said and last == b"not an image"
    assert (unchanged == len(paths)) == ("not on the PATH" in said) != with_jpegtran
    assert all(np.array_equal(*map(read_rgb, pair)) for pair in zip(files, packed, strict=True))
    assert torch.equal(epochs(packed, train=True, size=32), epochs(files, train=True, size=32))
    assert [path.read_bytes() for path in paths[:-1]] == files


@pytest.mark.parametrize("labels", [np.arange(8) - 1, list("abcdé012"), [[0.5, 1]] * 8])
def test_shards_are_plain_tar_and_an_ordinary_sequence(labels, photos, tmp_path, monkeypatch):
    monkeypatch.setattr(packing, "SHARD_SIZE", 2.5 * photos[0].stat().st_size)
    pack(photos, tmp_path / "out", labels)
    shards = pickle.loads(pickle.dumps(Shards(tmp_path / "out")))
    assert (
        shards.labels == list(labels) and len(shards) == 8 and shards[-2:] == [shards[6], shards[7]]
    )
    assert len(list((tmp_path / "out").iterdir())) == 3
    with tarfile.open(tmp_path / "out/shard-00001-of-00003.tar") as tar:
        image, label = tar.getnames()[:2]
        assert image == "000000003.jpg" and label in ("000000003.cls", "000000003.json")
        assert tar.extractfile(image).read() == shards[3]


def test_an_interrupted_pack_leaves_nothing(photos, tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(packing, "SHARD_SIZE", 1)
    sniffs = iter([packing.detect_format] * 5)
    monkeypatch.setattr(packing, "detect_format", lambda head: next(sniffs, interrupt)(head))
    with pytest.raises(KeyboardInterrupt):
        pack(photos, tmp_path / "out")
    assert not list((tmp_path / "out").iterdir())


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


def test_misuse_is_explained(photos, tmp_path):
    out = tmp_path / "out"
    for arguments, cause in [
        ((photos, photos[0].parent), "photos: it is not an empty folder"),
        (([*photos, tmp_path / "absent"], out), "absent: no such file"),
        ((photos, out, [1]), "8 paths but 1 labels"),
        ((photos, out, [io.BytesIO()] * 8), r"labels\[0\] cannot be stored"),
        ((photos[0].parent, out), "list of image files"),
    ]:
        with pytest.raises((ValueError, TypeError), match=cause):
            pack(*arguments)
    assert not out.exists()
    with pytest.raises(ValueError, match="no packed shards"):
        Shards(tmp_path)
    (tmp_path / "shard-00000-of-00002.tar").touch()
    with pytest.raises(ValueError, match="shard-00001-of-00002.tar is missing"):
        Shards(tmp_path)


def test_the_command_labels_by_sub_folder_and_stays_out_of_the_images(photos, tmp_path, capsys):
    source, out = photos[0].parent, tmp_path / "out"
    for name in ("cat", "dog", "emu"):
        (source / name).mkdir()
    for number, path in enumerate(photos):
        path.rename(source / ("emu" if number < 3 else "cat") / path.name)
    (source / "cat/broken.jpg").write_bytes(b"\xff\xd8\xff")
    assert main(["pack", str(source), str(source / "out")]) == 2
    assert main(["pack", str(source), str(out)]) == 0
    assert "broken.jpg" in capsys.readouterr().out and Shards(out).labels == [0] * 5 + [2] * 3
    contents = json.loads((out / "contents.json").read_bytes())
    assert contents["classes"] == ["cat", "dog", "emu"] and contents["files"][0] == "cat/3.jpg"
    assert main(["pack", str(source), str(out)]) == 2
