"""A program written against release 0.1.0. It changes only by the steps in CHANGELOG.md."""

import subprocess
import sys

import pytest

PROGRAM = """
import sys, time
import numpy as np
import helpers, helpers.sample, helpers.show
from helpers import *
from loaderlab import Comparison, UnreadableImage, exact, image_loader, read_rgb, scan_images
from helpers.sample import camera, large, photo, resnet18_weights, slide, web
from helpers.show import bars, note, pictures
from torch.utils.data import DataLoader

folder, cache = sys.argv[1:]
scan = scan_images(folder, limit=None, seed=1)
assert len(scan.images) == 8 and scan.unreadable == {} and "8 readable" in str(scan)
assert read_rgb(scan.images[0]).shape == photo("chelsea").shape
try:
    read_rgb(folder)
    sys.exit("a folder was read")
except UnreadableImage as error:
    assert isinstance(error, ValueError)

arms = {"old": lambda x: np.full(9, x), "new": lambda x: np.zeros(9, int) + x}
rules = exact, within(1, mean=1, psnr=9, peak=255), different("why", measure=True), np.array_equal
for same in (*rules, {"new": exact}):
    result = compare(arms, same=same, budget=0.01, over=[1, 2], clock=time.perf_counter)
low, mid, high = result.speedup("new")
assert isinstance(result, Comparison) and result.speedup("new").mid == mid and low <= high
assert result.verdict("new") in str(result) and result.seconds("new") > 0
assert peak_memory({"a": lambda: np.ones(10**7)})["a"] > 7e7

loader = image_loader(
    scan.images, list(range(8)), train=True, size=32, batch_size=4, workers=0, cache_dir=cache,
    seed=1, mean=[0], std=[1], transform=None, cache_limit=10**8, drop_last=True, shard=False,
    start_method=None,
)
loader.set_epoch(3)
assert [tuple(images.shape) for images, _ in loader] == [(4, 3, 32, 32)] * len(loader)
found = diagnose(loader, step=lambda batch: None, budget=0.2)
assert found.input_bound and found.max_gain.low > 1 and found.seconds_per_sample > 0
assert found.findings == [] and all(h.function and h.share and h.calls for h in found.hotspots)
assert len(list(DataLoader(by_value([1, 2])))) == 2

lesson = Lesson("old", images=folder)
assert lesson.scratch.is_dir() and lesson.cores and lesson.pick(1, 2) == 1 + lesson.quick
files = lesson.photos(2, formats=["JPEG"], min_side=9, upright=True, at_least=2)
arms = {"a": lambda: 1, "b": lambda: 1}
lesson.compare("id", arms, over=None, per=files, same=exact, reported={"b": 2}, budget=0.01)
swept = lesson.sweep(
    "id", lambda n: arms, [1, 2], "n", per=files, same=exact, reported=2, cost_per="n", budget=0.01
)
assert list(swept) == [1, 2] and len(web()) == 1000 and len(camera()) == 6
assert large(noise=True) != large() and slide().exists() and callable(resnet18_weights)
bars({"a": 1}, "label"), pictures({"a": photo("coffee"), "b": photo("coffee")}, difference=True)
note("text")

values = np.ones(2)
check(np.negative, {"work in place": lambda: np.negative(values, values).sum() == -2})
"""
# Matplotlib 3.10.0 uses names that pyparsing has since deprecated.
QUIET_MATPLOTLIB = (
    "import warnings; warnings.filterwarnings('ignore', module='matplotlib|pyparsing')"
)


def test_every_name_works_without_a_warning(photos, tmp_path):
    program = QUIET_MATPLOTLIB + PROGRAM
    command = [sys.executable, "-W", "always", "-c", program, photos[0].parent, tmp_path / "cache"]
    child = subprocess.run(command, capture_output=True, cwd=tmp_path)
    assert (child.returncode, child.stderr.decode()) == (0, "")
    assert child.stdout.split()[-1] == b"Correct."


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ("run 42 --images a --quick --out b --label c", "no lesson '42'"),
        ("lab absent --no-browser", "absent: no such folder"),
        ("report absent --out page.html", "no usable results file"),
        ("workshop copy", "Wrote"),
        ("check --help", "usage: loaderlab check"),
    ],
)
def test_every_command_and_flag_is_understood(arguments, said, tmp_path):
    command = [sys.executable, "-W", "error", "-m", "loaderlab", *arguments.split()]
    child = subprocess.run(command, capture_output=True, cwd=tmp_path)
    assert said.encode() in child.stdout + child.stderr
