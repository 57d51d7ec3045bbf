import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, JpegImagePlugin

from helpers import sample
from loaderlab.course import mosaics, sample_sets


def test_the_web_set_is_as_documented(web):
    sizes, samplings = [], []
    for path in web:
        with Image.open(path) as image:
            sizes.append(image.size)
            samplings.append("grey" if image.mode == "L" else JpegImagePlugin.get_sampling(image))
    lengths = np.array([path.stat().st_size for path in web])
    bits = lengths * 8 / np.prod(sizes, axis=1)
    assert np.median(sizes, axis=0).tolist() == [500, 375]
    assert np.percentile(np.array(sizes)[:, 0], [5, 95]) == pytest.approx([240, 700], rel=0.05)
    assert np.median(lengths) == pytest.approx(105_000, rel=0.02)
    assert np.percentile(bits, [5, 50, 95]) == pytest.approx([1.4, 4.9, 8.7], abs=0.1)
    assert [samplings.count(kind) for kind in (0, 2, "grey")] == [760, 200, 20]


def test_building_is_seeded(tmp_path):
    mosaics.write_large(tmp_path)
    with Image.open(tmp_path / "photo.jpg") as new, Image.open(sample.large()) as stored:
        assert np.abs(np.asarray(new.reduce(8), float) - stored.reduce(8)).mean() < 0.1


@pytest.fixture
def builds(tmp_path, monkeypatch):
    """Replaces the sample by one set of two files. Lists the times that it is built."""
    monkeypatch.setenv("LOADERLAB_CACHE", str(tmp_path))
    builds = []

    def write(folder):
        builds.append(folder)
        (folder / "a.jpg").write_bytes(b"first")
        if len(builds) == 1:
            raise KeyboardInterrupt
        (folder / "b.jpg").write_bytes(b"second")

    monkeypatch.setattr(sample_sets, "SETS", {"web": write})
    with pytest.raises(KeyboardInterrupt):
        sample.web()
    return builds


@pytest.mark.parametrize("damage", [Path.unlink, lambda path: path.write_bytes(b"fir")])
def test_an_interrupted_or_damaged_set_is_rebuilt_and_a_whole_one_is_not(damage, builds):
    files = sample.web()
    assert sample.web() == files and len(files) == len(builds) == 2
    damage(files[0])
    assert sample.web()[0].read_bytes() == b"first" and len(builds) == 3


def test_check_also_finds_damage_that_keeps_the_size(builds):
    path = sample.web()[0]
    path.write_bytes(bytes(5))
    sample_sets.build_all()
    sample_sets.build_all()
    assert path.read_bytes() == b"first" and len(builds) == 3


def test_a_lesson_goes_on_quietly_without_the_model(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path))
    code = "import helpers; helpers.Lesson('07'); print(helpers.sample.resnet18_weights())"
    child = subprocess.run([sys.executable, "-c", code], capture_output=True)
    assert (child.stdout.strip(), child.stderr) == (b"None", b"")
