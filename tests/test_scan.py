import os
import shutil

import numpy as np
import pytest
from image_cases import RGB, encode, exif

import helpers
from helpers import _scan, scan_images


def fill(folder, files):
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)


JPEG = encode(RGB, "JPEG")
GOOD = {
    "cats/a.JPG": JPEG,
    "cats/deep/turned.jpg": encode(RGB, "JPEG", exif=exif(6)),
    "dogs/no_extension": JPEG,
    "dogs/really_png.jpg": encode(RGB, "PNG"),
    "tiny.gif": encode(RGB[:1, :1], "GIF"),
}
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
    examined, examine = [], _scan._examine
    monkeypatch.setattr(_scan, "_examine", lambda path: examined.append(path) or examine(path))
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


def test_a_lesson_says_what_it_left_out(tmp_path, capsys):
    fill(tmp_path, GOOD | {"small.jpg": encode(RGB[:9, :9], "JPEG")})
    chosen = helpers.Lesson("x", images=tmp_path).photos(
        9, formats=["JPEG"], min_side=50, upright=True
    )
    assert sorted(path.name for path in chosen) == ["a.JPG", "no_extension"]
    said = capsys.readouterr().out
    for line in (
        "2 of your 6",
        "2 left out: not JPEG",
        "1 left out: under 50",
        "1 left out: stored",
    ):
        assert line in said


def test_a_lesson_falls_back_aloud_and_never_writes_into_the_folder(tmp_path, capsys):
    fill(tmp_path, {"a.bmp": encode(RGB, "BMP")})
    lesson = helpers.Lesson("x", images=tmp_path)
    (copy,) = lesson.photos(5, formats=["JPEG"])
    assert np.abs(helpers.recipes.read_rgb(copy) - RGB.astype(int)).mean() < 5
    assert "temporary JPEG copies" in capsys.readouterr().out
    assert len(lesson.photos(5, min_side=224)) == 5
    assert "5 JPEGs of the sample" in capsys.readouterr().out
    assert [path.name for path in tmp_path.iterdir()] == ["a.bmp"]


def test_a_disagreement_on_the_readers_files_is_shown_not_raised(tmp_path):
    fill(tmp_path, GOOD)
    lesson = helpers.Lesson("x", images=tmp_path)
    arms = {"a": lambda path: 1, "b": lambda path: 2}
    assert "not the same" in str(lesson.compare("x", arms, over=lesson.photos(3), budget=0.01))
    with pytest.raises(ValueError):
        lesson.compare("x", arms, over=helpers.sample.web()[:1])
