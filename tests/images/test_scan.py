import os
import shutil
import tracemalloc

import numpy as np
import pytest
from image_cases import GOOD, GREY, JPEG, RGB, deep, deep_pgm, encode, fill, readable, tiff

from loaderlab import scan_images
from loaderlab.images import scan as scanning

BAD = {"cut.jpg": JPEG[:-30], "empty.png": b"", "page.jpg": b"<html>"}
CLUTTER = {".hidden.jpg": JPEG, "__MACOSX/a.jpg": JPEG, "Thumbs.db": b"x", "labels.csv": b"a,b"}


def test_every_file_is_accounted_for(tmp_path):
    fill(tmp_path, GOOD | BAD | CLUTTER)
    scan = scan_images(tmp_path)
    assert scan.images == sorted(tmp_path / name for name in GOOD)
    causes = {path.name: cause.split()[0] for path, cause in scan.unreadable.items()}
    assert causes == {"cut.jpg": "truncated:", "empty.png": "empty:", "page.jpg": "not"}
    for line in (
        "Found 12 files",
        "3 JPEG, 1 PNG, 1 GIF",
        "(EXIF): 1",
        "3 skipped: hid",
        "1 skipped",
    ):
        assert line in str(scan)


@pytest.mark.skipif(os.name == "nt", reason="links need privileges on Windows")
def test_links_are_followed_once_and_pipes_never_opened(tmp_path):
    fill(tmp_path, {"root/z/a.jpg": JPEG, "root/.store/b.jpg": JPEG, "outside.jpg": JPEG})
    root = tmp_path / "root"
    links = {"z/loop": root, "up": tmp_path, "again": root / "z", "more": root / ".store"}
    for name, target in (links | {"gone.jpg": "nowhere", "self": "self"}).items():
        (root / name).symlink_to(target)
    os.mkfifo(root / "pipe.jpg")
    scan = scan_images(root)
    assert scan.images == [root / "more/b.jpg", root / "z/a.jpg"]
    assert list(scan.unreadable) == [root / "gone.jpg", root / "self"]


def test_a_locked_folder_is_reported(tmp_path, monkeypatch):
    fill(tmp_path, {"a.jpg": JPEG, "locked/b.jpg": JPEG})
    scandir = os.scandir

    def refuse(path):
        if path.endswith("locked"):
            raise PermissionError(13, "Permission denied")
        return scandir(path)

    with monkeypatch.context() as patch:
        patch.setattr(os, "scandir", refuse)
        assert scan_images(tmp_path).unreadable == {tmp_path / "locked": "Permission denied"}


def test_a_large_folder_is_sampled_without_opening_the_rest(tmp_path, monkeypatch):
    fill(tmp_path / "a", {f"{n % 4}/{n}.{end}": JPEG for n in range(200) for end in ("jpg", "txt")})
    examined, examine = [], scanning._examine
    monkeypatch.setattr(scanning, "_examine", lambda path: examined.append(path) or examine(path))
    scan = scan_images(tmp_path / "a", limit=40)
    assert len(examined) == 40 and "360 not opened" in str(scan)
    assert {(path.parent.name, path.suffix) for path in scan.images} == {
        (n, ".jpg") for n in "0123"
    }
    assert scan_images(tmp_path / "a", limit=40, seed=1).images != scan.images
    shutil.move(tmp_path / "a", tmp_path / "moved")
    monkeypatch.chdir(tmp_path / "moved")
    assert [p.name for p in scan_images(".", limit=40).images] == [p.name for p in scan.images]


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(ValueError, match="absent: no such folder"):
        scan_images(tmp_path / "absent")


def test_every_readable_kind_is_found_without_its_suffix(tmp_path, capfd):
    fill(tmp_path, {name: data for name, (data, _) in readable().items()})
    scan = scan_images(tmp_path)
    assert scan.images == sorted(tmp_path.iterdir()) and not capfd.readouterr().err
    assert scan.facts[tmp_path / "ljpg 8-bit"].mode == "lossless RGB"


def test_other_files_are_not_taken_for_images(tmp_path):
    texts = [
        "P1 is the first patient\n", "P1,P2\n1,2\n", "P1 3 4\nP2 5 6\n", "P2 10 20 30\n", "P3\n",
        "P4 8 2\nP5 7 1\nP6 3 3\n", "BMI,age\n22.5,40\n" * 9, "GIF89a is a format\n", '{"a": 1}',
        "#define BOX_width 3\n#define BOX_height 4\n", "%!PS-Adobe-3.0 EPSF-3.0\n", "\n\n\n",
    ]  # fmt: skip
    fill(tmp_path, {f"{n}.txt": text.encode() for n, text in enumerate(texts)})
    np.save(tmp_path / "array.npy", RGB)
    np.array([0, 2, 0, 0, 0, 0, 3, 3, 24] + [1] * 99, "<i2").tofile(tmp_path / "like_tga.bin")
    np.array([0, 1, 1] + [0] * 99, "<i2").tofile(tmp_path / "like_ico.bin")
    np.array([12, 0, 3, 3, 1, 24] + [1] * 99, "<i2").tofile(tmp_path / "like_os2_dib.bin")
    np.array([40, 0, 3, 0, 3, 0, 7, 24] + [0] * 99, "<i2").tofile(tmp_path / "like_dib.bin")
    scan = scan_images(tmp_path)
    assert not scan.images and not scan.unreadable and scan.skipped.total() == len(texts) + 5


def test_a_large_file_that_is_no_image_is_not_read_whole(tmp_path):
    (tmp_path / "weights.bin").write_bytes(b"BM" + bytes(20_000_000))
    scan_images(tmp_path)
    tracemalloc.start()
    try:
        assert scan_images(tmp_path).skipped.total() == 1
        assert tracemalloc.get_traced_memory()[1] < 1_000_000
    finally:
        tracemalloc.stop()


def test_a_cut_image_without_its_suffix_is_reported(tmp_path):
    files = {kind: encode(RGB // 8, kind) for kind in ("BMP", "PPM", "GIF", "WEBP", "JPEG2000")}
    fill(tmp_path, {kind: data[: len(data) // 2] for kind, data in files.items()})
    assert {path.name for path in scan_images(tmp_path).unreadable} == set(files)


def test_16_bit_files_that_use_only_their_low_bits_are_reported(tmp_path):
    fill(tmp_path, {"full.png": encode(deep(GREY), "PNG"), "dark.png": encode(GREY // 99, "PNG")})
    assert "low" not in str(scan_images(tmp_path))
    files = {
        "14.tif": tiff(deep(GREY) >> 2, "minisblack"),
        "12.pgm": deep_pgm(deep(GREY) >> 4),
    }
    fill(tmp_path, files)
    scan = scan_images(tmp_path)
    assert "only the low 14 bits or fewer: 1. They load dark" in str(scan)
    assert list(scan.unreadable) == [tmp_path / "12.pgm"]


def test_every_file_is_found_unless_a_limit_is_passed(tmp_path):
    fill(tmp_path, {f"{n}.pgm": b"P5 1 1 255\n\0" for n in range(10_050)})
    assert len(scan_images(tmp_path).images) == 10_050


def test_only_a_large_scan_shows_progress(tmp_path, capsys):
    fill(tmp_path, {f"{n % 9}{' .-'[n % 3]}x/{n}.pgm": b"P5 1 1 255\n\0" for n in range(1100)})
    fill(tmp_path, {"1/a.pgm": b"P5 1 1 255\n\0"})
    assert len(scan_images(tmp_path, limit=1000).images) == 1000 and not capsys.readouterr().err
    assert scan_images(tmp_path, limit=None).images == sorted(tmp_path.glob("*/*"))
    assert "1101/1101" in capsys.readouterr().err


def test_a_scan_holds_little_for_each_file(tmp_path):
    fill(tmp_path, {f"{n % 5}/{n}.jpg": JPEG for n in range(900)})
    scan_images(tmp_path, limit=None)
    tracemalloc.start()
    try:
        scan = scan_images(tmp_path, limit=None)
        assert tracemalloc.get_traced_memory()[1] < 900 * 1400  # one waiting task would take more
    finally:
        tracemalloc.stop()
    scan.images.reverse()
    assert list(scan.facts) == sorted(scan.images) and scan.facts[scan.images[0]].size == len(JPEG)
