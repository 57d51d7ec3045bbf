import json

import pytest
from image_cases import JPEG, fill

from loaderlab import Shards, read_rgb
from loaderlab.commands import UsageError
from loaderlab.commands.cli import main
from loaderlab.commands.pack import pack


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
    assert (shards.classes, shards.labels) == (["cat", "dog"], [0, 1])
    assert shards.names == ["cat/a.jpg", "dog/deep/a.jpg"]
    assert "Left out hidden or system files and folders: 2" in capsys.readouterr().out


def test_an_image_outside_the_sub_folders_means_no_labels(tmp_path, capsys, monkeypatch):
    fill(tmp_path / "in", {"cat/a.jpg": JPEG, "cover.jpg": JPEG})
    monkeypatch.chdir(tmp_path / "in")
    assert main(["pack", ".", "../out"]) == 0
    shards = Shards(tmp_path / "out")
    assert shards.labels is shards.classes is None and shards.names == ["cat/a.jpg", "cover.jpg"]
    assert "no labels, because cover.jpg is in no sub-folder" in capsys.readouterr().out


def test_short_side_is_checked_and_applied(tmp_path, capsys):
    fill(tmp_path / "in", {"cat/a.jpg": JPEG})
    with pytest.raises(UsageError, match="short_side must be"):
        pack(tmp_path / "in", tmp_path / "out", short_side=0)
    assert main(["pack", str(tmp_path / "in"), str(tmp_path / "out"), "--short-side", "32"]) == 0
    assert read_rgb(Shards(tmp_path / "out")[0]).shape == (32, 48, 3)
    assert "cat/a.jpg: PSNR" in capsys.readouterr().out
