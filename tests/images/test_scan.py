import os
import shutil

import pytest
from image_cases import GOOD, JPEG, fill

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
