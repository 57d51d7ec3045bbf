import contextlib
import io
import os
import pickle
import re
import shutil
import sys
import tarfile

import numpy as np
import pytest
import simplejpeg
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from image_cases import JPEG, STORED, deep, encode, exif, fill, readable, tiff
from PIL import Image

from helpers import sample
from loaderlab import Shards, UnreadableImage, image_loader, pack, read_rgb
from loaderlab.images.jpeg import Jpeg
from loaderlab.loader import packing

needs_jpegtran = pytest.mark.skipif(not shutil.which("jpegtran"), reason="needs jpegtran")
BILINEAR = Image.Resampling.BILINEAR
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
    whole = picture.decode(reduction)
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
    detectors = iter([packing.detect_format] * 5)
    monkeypatch.setattr(packing, "detect_format", lambda data: next(detectors, interrupt)(data))
    with pytest.raises(KeyboardInterrupt):
        pack(photos, tmp_path / "out")
    assert not list((tmp_path / "out").iterdir())


def test_a_second_pack_into_the_same_folder_is_refused(photos, tmp_path, monkeypatch):
    out, write, refusals = tmp_path / "out", packing._write_shard, []

    def write_while_another_starts(*arguments):
        with pytest.raises(ValueError, match="another pack is writing here") as caught:
            pack(photos[::-1], out)
        refusals.append(caught)
        write(*arguments)

    monkeypatch.setattr(packing, "_write_shard", write_while_another_starts)
    pack(photos, out)
    assert refusals and Shards(out).names == list(map(str, photos)) and len(os.listdir(out)) == 1


def test_a_pack_that_another_overtakes_at_its_start_is_refused(photos, tmp_path, monkeypatch):
    def overtaken(folder):
        monkeypatch.undo()
        pack(photos[:2], folder)
        return packing._claimed(folder)

    monkeypatch.setattr(packing, "_claimed", overtaken)
    with pytest.raises(ValueError, match="not an empty folder"):
        pack(photos, tmp_path / "out")
    assert len(Shards(tmp_path / "out")) == 2


def test_unreadable_files_are_named_and_keep_their_place(photos, tmp_path, capsys):
    bad = {1: (b"", "empty"), 2: (b"<html>", "not an image"), 5: (JPEG[:-30], "truncated")}
    bad[0] = (bytes(photos[3]), "not an image")  # a link that was copied as text
    for number, (data, _) in bad.items():
        photos[number].write_bytes(data)
    pack(photos, tmp_path / "out", range(8), short_side=32)
    said, shards = capsys.readouterr().out, Shards(tmp_path / "out")
    assert said.count("but unreadable") == 4
    loader = image_loader(shards, shards.labels, size=8, skip_unreadable=True)
    with pytest.warns(UserWarning, match="0.jpg: not an image"):
        assert [labels.tolist() for _, labels in loader] == [[3, 4, 6, 7]]
    for number, (_, cause) in bad.items():
        assert f"{photos[number].as_posix()}: {cause}" in said
        assert loader.skipped[number].startswith(f"{photos[number]}: {cause}")


@needs_jpegtran
def test_what_follows_the_first_picture_survives(tmp_path):
    two_pictures, video = readable()["jpeg two pictures"][0], b"\0\0\0\x18ftypmp42\xff\xd9 more"
    fill(tmp_path, {"a.jpg": two_pictures, "b.jpg": JPEG + video})
    pack([tmp_path / "a.jpg", tmp_path / "b.jpg"], tmp_path / "out")
    first, second = Shards(tmp_path / "out")
    assert first == two_pictures
    assert second.endswith(b"\xff\xd9" + video) and Jpeg(second).header.restart_interval


@pytest.mark.parametrize("with_jpegtran", [pytest.param(True, marks=needs_jpegtran), False])
def test_short_side_shrinks_only_the_larger_images(with_jpegtran, tmp_path, monkeypatch, capsys):
    wide = sample.photo("retina")[300:1100, 100:1303]
    files = {
        "turned.jpg": encode(STORED[6](wide), "JPEG", exif=exif(6)),
        "deep.tif": tiff(deep(wide[:, :700, 1]), "minisblack"),
        "just.png": encode(wide[:300, :900], "PNG"),
        "small.jpg": JPEG,
    }
    fill(tmp_path, files)
    paths = [tmp_path / name for name in files]
    if not with_jpegtran:
        monkeypatch.setenv("PATH", "")
    pack(paths, tmp_path / "out", short_side=300)
    said, shards = capsys.readouterr().out, Shards(tmp_path / "out")
    shapes = [read_rgb(data).shape[:2] for data in shards]
    assert shapes == [(300, 451), (342, 300), (300, 900), (64, 96)]
    assert shards[2] == files["just.png"] and np.array_equal(read_rgb(shards[3]), read_rgb(JPEG))
    assert bool(Jpeg(shards[0]).header.restart_interval) == with_jpegtran
    printed = re.findall(r"(turned.jpg|deep.tif): PSNR (\d+) dB", said)
    assert "Shrank 2 images" in said and len(printed) == 2
    for number, (_, decibels) in enumerate(printed):
        before, after = (
            np.array(Image.fromarray(read_rgb(source[number])).resize((256, 256), BILINEAR), float)
            for source in (paths, shards)
        )
        assert int(decibels) == round(10 * np.log10(255**2 / np.mean((before - after) ** 2))) > 45


def test_short_side_keeps_a_camera_files_evaluation_crop_above_38_db(tmp_path):
    paths = sample.camera()[:2]
    pack(paths, tmp_path, short_side=512)
    ours, theirs = (epochs(source, mean=0, std=1) for source in (Shards(tmp_path), paths))
    assert -10 * (ours - theirs).square().mean((1, 2, 3)).log10().max() > 38


@pytest.mark.parametrize("short_side", [0, -1, 2.5, "512"])
def test_a_bad_short_side_is_named(short_side, photos, tmp_path):
    with pytest.raises(ValueError, match="^short_side must be"):
        pack(photos, tmp_path / "out", short_side=short_side)
    assert not (tmp_path / "out").exists()


def test_misuse_is_explained(photos, tmp_path):
    out = tmp_path / "out"
    for arguments, cause in [
        ((photos, photos[0].parent), "photos: it is not an empty folder"),
        (([*photos, tmp_path / "absent"], out), "absent: no such file"),
        (([JPEG], out), r"^.{400}: no such file, and pack takes only paths$"),
        ((photos, out, [1]), "8 paths but 1 labels"),
        ((photos, out, [io.BytesIO()] * 8), r"labels\[0\] cannot be stored"),
        ((photos[0].parent, out), "list of image files"),
        (([], out), "paths is empty"),
    ]:
        with pytest.raises((ValueError, TypeError), match=cause):
            pack(*arguments)
    assert not out.exists()


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux allows such names")
def test_a_name_that_is_not_utf_8_is_printed_with_escapes(tmp_path, capsys):
    fill(tmp_path, {"caf\udce9.jpg": JPEG, "th\udce9.jpg": b""})
    pack(sorted(tmp_path.iterdir()), tmp_path / "out", short_side=32)
    said = capsys.readouterr().out
    assert r"caf\udce9.jpg: PSNR" in said and r"th\udce9.jpg: empty" in said
