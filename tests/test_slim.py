"""loaderlab-slim: what it holds, and what it says when a package is missing.

.ci/slim installs it for real, on the oldest Python and torch that it supports.
"""

import re
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest

import loaderlab
from loaderlab.system.installing import IMAGES_EXTRA

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "slim/pyproject.toml").read_text("utf-8"))["project"]
NOT_IN_SLIM = ["helpers", "loaderlab.course", "scipy", "matplotlib", "platformdirs", "IPython"]


def names(requirements):
    return {re.match(r"[\w-]+", requirement)[0] for requirement in requirements}


def without(packages, code, *arguments):
    """Run some code as if these packages were not installed."""
    hide = f"""
import sys
class Absent:
    def find_spec(name, *_):
        if name in {[*NOT_IN_SLIM, *packages]}:
            raise ModuleNotFoundError(f"No module named {{name!r}}", name=name)
sys.meta_path.insert(0, Absent)
"""
    command = [sys.executable, "-c", hide + code, *arguments]
    return subprocess.run(command, capture_output=True, text=True)


def test_it_agrees_with_the_package():
    assert PROJECT["version"] == loaderlab.__version__
    assert names(PROJECT["optional-dependencies"]["images"]) == {*IMAGES_EXTRA, "pillow"}
    assert (ROOT / "slim/LICENSE").read_bytes() == (ROOT / "LICENSE").read_bytes()


def test_a_wheel_made_from_its_source_archive_holds_the_library_and_nothing_else(tmp_path):
    build = [sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, ROOT / "slim"]
    subprocess.run(build, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        held = {name for name in wheel.namelist() if ".dist-info/" not in name}
    sources = {path.relative_to(ROOT).as_posix() for path in ROOT.glob("loaderlab/**/*.py")}
    assert held == {name for name in sources if not name.startswith("loaderlab/course/")}


def test_compare_and_diagnose_need_no_decoder():
    code = """
import torch
from loaderlab import compare, diagnose
print(compare({"a": list, "b": list}, budget=0.01), diagnose(torch.ones(99, 2), budget=0.1))
"""
    child = without([*IMAGES_EXTRA[1:], "cv2"], code)
    assert "identical" in child.stdout and "A batch takes" in child.stdout, child.stderr


@pytest.mark.parametrize(
    ("missing", "name", "advice"),
    [
        ("imagecodecs", "read_rgb", "`images` extra: pip install filelock imagecodecs simplejpeg"),
        ("tifffile", "scan_images", "`images` extra"),
        ("cv2", "image_loader", "pip install opencv-python-headless"),
        ("torch", "diagnose", "pip install torch"),
    ],
)
def test_a_missing_package_is_named_in_one_line(missing, name, advice):
    error = without([missing], f"from loaderlab import {name}").stderr
    assert advice in error.splitlines()[-1] and error.count("Traceback") == 1


@pytest.mark.parametrize("command", ["run", "lab", "check", "workshop a", "report a", "pack a b"])
def test_a_command_that_cannot_run_says_in_one_line_what_to_install(command):
    code = "from loaderlab.commands.cli import main; sys.exit(main())"
    child = without(["imagecodecs"], code, *command.split())
    (line,) = child.stderr.splitlines()
    assert child.returncode == 2 and ("extra" if "pack" in command else "whole course") in line


def test_packing_needs_neither_opencv_nor_torch(photos, tmp_path):
    code = "from loaderlab.commands.cli import main; sys.exit(main())"
    arguments = "pack", photos[0].parent, tmp_path / "out", "--short-side", "200"
    child = without(["cv2", "torch"], code, *arguments)
    assert child.returncode == 0 and "PSNR" in child.stdout, child.stderr
