import json
import sys
from contextlib import nullcontext
from pathlib import Path

import pytest
from image_cases import JPEG, fill

from loaderlab import Shards, read_rgb
from loaderlab.commands.cli import main
from loaderlab.commands.pack import pack
from loaderlab.system.errors import UsageError


def labels_by_folder(out):
    shards = Shards(out)
    pairs = {(n.split("/")[0], label) for n, label in zip(shards.names, shards.labels, strict=True)}
    assert len(dict(pairs)) == len(pairs)
    return dict(pairs)


def classes_in(folder, *names):
    fill(folder, {f"{name}/a.jpg": JPEG for name in names})
    return folder


def test_the_command_labels_by_sub_folder_and_stays_out_of_the_images(photos, tmp_path, capsys):
    source, out = photos[0].parent, tmp_path / "out"
    for name in ("cat", "dog", "emu"):
        (source / name).mkdir()
    for number, path in enumerate(photos):
        path.rename(source / ("emu" if number < 3 else "cat") / path.name)
    (source / "cat/broken.jpg").write_bytes(b"\xff\xd8\xff")
    assert main(["pack", str(source), str(source / "out")]) == 2
    assert main(["pack", str(source), str(out)]) == 0
    assert "broken.jpg" in capsys.readouterr().out and labels_by_folder(out) == {"cat": 0, "emu": 2}
    contents = json.loads((out / "contents.json").read_bytes())
    assert contents["classes"] == ["cat", "dog", "emu"] and len(contents["files"]) == 8
    assert main(["pack", str(source), str(out)]) == 2
    assert Shards(out).classes == contents["classes"] and Shards(out).names == contents["files"]
    (out / "contents.json").unlink()  # the shards alone are enough
    assert Shards(out).classes == contents["classes"] and Shards(out).names == contents["files"]


@pytest.mark.parametrize(
    "name", ["@eaDir", "#recycle", "#snapshot", "$RECYCLE.BIN", "__MACOSX", ".git"]
)
def test_a_folder_that_the_scan_skips_is_not_a_class(name, tmp_path, capsys):
    names = [f"{name}/a.jpg", "cat/a.jpg", f"cat/{name}/a.jpg", "dog/deep/a.jpg"]
    fill(tmp_path / "in", dict.fromkeys(names, JPEG))
    pack(tmp_path / "in", tmp_path / "out")
    shards = Shards(tmp_path / "out")
    assert labels_by_folder(tmp_path / "out") == {"cat": 0, "dog": 1}
    assert shards.classes == ["cat", "dog"] and sorted(shards.names) == [
        "cat/a.jpg",
        "dog/deep/a.jpg",
    ]
    assert "Left out hidden or system files and folders: 2" in capsys.readouterr().out


def test_a_folder_with_no_classes_has_no_labels_and_keeps_its_order(tmp_path, capsys, monkeypatch):
    fill(tmp_path / "in", {f"{n}.jpg": JPEG for n in range(5)})
    monkeypatch.chdir(tmp_path / "in")
    assert main(["pack", ".", "../out"]) == 0
    shards = Shards(tmp_path / "out")
    assert shards.labels is shards.classes is None and shards.names == sorted(shards.names)
    assert "There are no labels" in capsys.readouterr().out


def test_a_loose_picture_among_classes_is_refused(tmp_path):
    fill(tmp_path / "in", {"cat/a.jpg": JPEG, "cover.jpg": JPEG})
    with pytest.raises(UsageError, match="cover.jpg is in no class folder"):
        pack(tmp_path / "in", tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.skipif(sys.platform == "win32", reason="links need a special right there")
def test_a_class_that_is_a_dead_link_is_refused(tmp_path):
    (classes_in(tmp_path / "in", "cat", "fox") / "dog").symlink_to(tmp_path / "unplugged")
    with pytest.raises(UsageError, match="dog is a link to .*unplugged, which does not exist"):
        pack(tmp_path / "in", tmp_path / "out")


def test_one_label_never_gets_two_names(tmp_path):
    classes_in(tmp_path / "train", "ant", "bee", "dog")
    with pytest.raises(UsageError, match="no folder 'bee'"):
        pack(classes_in(tmp_path / "val", "ant", "cat", "dog"), tmp_path / "out")


def test_the_parts_of_a_data_set_are_not_taken_for_classes(tmp_path):
    with pytest.raises(UsageError, match="'train', 'val'.*Pack each by itself"):
        pack(classes_in(tmp_path / "in", "train/cat", "val/cat"), tmp_path / "out")
    pack(classes_in(tmp_path / "other/vehicles", "bus", "train"), tmp_path / "out")


def test_classes_are_mixed_and_always_in_the_same_way(tmp_path):
    fill(tmp_path / "in", {f"{name}/{n}.jpg": JPEG for name in "abc" for n in range(20)})
    for out in ("one", "two"):
        pack(tmp_path / "in", tmp_path / out)
    one, two = Shards(tmp_path / "one"), Shards(tmp_path / "two")
    assert one.names == two.names and len(set(one.labels[:10])) == 3
    assert labels_by_folder(tmp_path / "one") == {"a": 0, "b": 1, "c": 2}


def test_a_validation_set_that_lacks_a_class_needs_the_training_sets_names(tmp_path, monkeypatch):
    train = classes_in(tmp_path / "train", "cat", "dog", "fox")
    val = classes_in(tmp_path / "val", "cat", "fox")
    classes_in(tmp_path / "unrelated", "ant", "bee", "car", "cat")
    pack(train, tmp_path / "t")
    monkeypatch.chdir(val)
    for spelling in (val, Path(".")):
        with pytest.raises(UsageError, match="no folder 'dog', which .*train has.*--classes"):
            pack(spelling, tmp_path / "v")
    assert main(["pack", str(val), str(tmp_path / "v"), "--classes", str(tmp_path / "t")]) == 0
    assert labels_by_folder(tmp_path / "v") == {"cat": 0, "fox": 2}
    assert Shards(tmp_path / "v").classes == ["cat", "dog", "fox"]


@pytest.mark.parametrize("numbers", [range(12), range(1, 4)])
def test_a_number_that_would_get_another_label_is_refused(numbers, tmp_path):
    with pytest.raises(UsageError, match="would get the label .*--classes"):
        pack(classes_in(tmp_path / "in", *numbers), tmp_path / "out")
    (tmp_path / "names.txt").write_text("\n".join(map(str, range(12))), "utf-8")
    pack(tmp_path / "in", tmp_path / "out", classes=tmp_path / "names.txt")
    assert labels_by_folder(tmp_path / "out") == {str(n): n for n in numbers}
    pack(classes_in(tmp_path / "a/digits", *range(10)), tmp_path / "a/out")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("\ufeffzèbre \r\nred fox\r\n\r\n".encode(), None),
        ("ze\u0300bre\nred fox".encode(), None),
        ("zèbre\n\nred fox".encode(), "line 2 is empty"),
        ("zèbre\nred fox\nzèbre".encode(), "'zèbre' 2 times"),
        ("zèbre\nred fox".encode("utf-16"), "not UTF-8"),
        ("zèbre\nred fox".encode("cp1252"), "not UTF-8"),
        ("zèbre,red fox".encode(), "is not one of the classes"),
        (b"\n", "names no classes"),
    ],
)
def test_a_file_of_classes_as_people_save_it(text, cause, tmp_path):
    (tmp_path / "names.txt").write_bytes(text)
    source = classes_in(tmp_path / "in", "red fox", "zèbre")
    with pytest.raises(UsageError, match=cause) if cause else nullcontext():
        pack(source, tmp_path / "out", classes=tmp_path / "names.txt")
        assert labels_by_folder(tmp_path / "out") == {"zèbre": 0, "red fox": 1}


@pytest.mark.skipif(sys.platform == "win32", reason="it needs a shell script")
@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("#!/bin/sh\necho libjpeg.so.8 is missing >&2; exit 127", "libjpeg.so.8 is missing"),
        ("#!/bin/sh\nexit 3", "it exited with status 3"),
        ("#!/bin/sh\necho rubbish", "its output: not an image"),
        ("#!/no/such/shell", "it could not be started"),
    ],
)
def test_a_jpegtran_that_fails_is_quoted(script, cause, tmp_path, monkeypatch, capsys):
    (tmp_path / "jpegtran").write_text(script, "utf-8")
    (tmp_path / "jpegtran").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    pack(classes_in(tmp_path / "in", "cat"), tmp_path / "out")
    assert f"jpegtran failed on 1 file, such as cat/a.jpg: {cause}" in capsys.readouterr().out
    assert Shards(tmp_path / "out")[0] == JPEG


def test_short_side_is_checked_and_applied(tmp_path, capsys):
    fill(tmp_path / "in", {"cat/a.jpg": JPEG})
    with pytest.raises(UsageError, match="short_side must be"):
        pack(tmp_path / "in", tmp_path / "out", short_side=0)
    assert main(["pack", str(tmp_path / "in"), str(tmp_path / "out"), "--short-side", "32"]) == 0
    assert read_rgb(Shards(tmp_path / "out")[0]).shape == (32, 48, 3)
    assert "cat/a.jpg: PSNR" in capsys.readouterr().out
