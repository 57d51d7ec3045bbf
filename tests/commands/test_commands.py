"""run, workshop, lab and check, on a small course of their own where that is quicker."""

import getpass
import json
import os
import socket

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_notebook

from loaderlab.commands import check, course, kernel, lab, output
from loaderlab.commands.cli import main

MEASURES = """
import helpers
lesson = helpers.Lesson("01_good")
arms = {"astype": lambda p: sum(range(9000)) * 0, "dtype guard": lambda p: 0}
lesson.compare("thread", arms, over=lesson.photos(2), reported={"dtype guard": 1.3}, budget=0.1)
"""


@pytest.fixture
def small_course(tmp_path, monkeypatch):
    folder = tmp_path / "course"
    folder.mkdir()
    sources = {"00_bad": "1 / 0", "01_good": MEASURES, "02_dies": "import os; os._exit(1)"}
    for name, source in sources.items():
        nbformat.write(new_notebook(cells=[new_code_cell(source)]), folder / f"{name}.ipynb")
    for module in (course, output):
        monkeypatch.setattr(module, "NOTEBOOKS", folder)
    monkeypatch.setattr("loaderlab.system.machine.describe", lambda: {"cpu": "a processor"})
    monkeypatch.chdir(tmp_path)
    return folder


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_failed_lessons_are_named_and_the_rest_kept(small_course, photos, tmp_path, capsys):
    before = snapshot(small_course), snapshot(photos[0].parent)
    assert main(["run", "--quick", "--images", str(photos[0].parent), "--out", "out"]) == 1
    said = capsys.readouterr()
    assert "Failed: 00_bad, 02_dies." in said.err and "ZeroDivisionError" in said.out
    assert "Skip a needless astype" in said.out.splitlines()[-1]
    text = (tmp_path / "out/results.json").read_text(encoding="utf-8")
    (record,) = json.loads(text)["comparisons"]
    assert (record["lesson"], record["verdict"], record["same"]) == (
        "01_good",
        "faster",
        "identical",
    )
    assert record["data"].startswith("own-") and "photos" not in text
    assert (tmp_path / "out/report.html").exists() and (tmp_path / "out/01_good.ipynb").exists()
    assert before == (snapshot(small_course), snapshot(photos[0].parent))

    assert main(["run", "--quick", "1", "--out", "out"]) == 0
    assert (tmp_path / "out/results-1.json").read_text(encoding="utf-8") == text


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["run", "42"], "no lesson '42'"),
        (["run", "--images", "absent"], "absent: no such folder"),
        (["run", "--images", "course"], "course: no readable images"),
        (["run", "--images", "photos", "--out", "photos/out"], "inside the folder of your images"),
        (["run", "--out", "course"], "inside the folder of the course's notebooks"),
        (["run", "--out", "mine"], "was not written by `run`"),
        (["run", "--out", "photos/0.jpg"], "0.jpg"),
        (["lab", "absent"], "absent: no such folder"),
    ],
)
def test_a_mistake_gets_one_line(arguments, cause, small_course, photos, tmp_path, capsys):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/01_good.ipynb").write_bytes(b"a learner's work")
    before = snapshot(tmp_path)
    assert main(arguments) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line and snapshot(tmp_path) == before


def test_a_real_lesson_copes_with_three_odd_files(tmp_path):
    from image_cases import readable

    (tmp_path / "in").mkdir()
    for name in ("jpeg cmyk", "png 16-bit grey", "WEBP orientation 6"):
        (tmp_path / "in" / name).write_bytes(readable()[name][0])
    out = tmp_path / "out"
    assert main(["run", "07", "--quick", "--images", str(tmp_path / "in"), "--out", str(out)]) == 0
    text = (out / "results.json").read_text(encoding="utf-8")
    assert json.loads(text)["data"]["readable"] == 3
    for private in (socket.gethostname(), getpass.getuser(), tmp_path.name):
        assert f'"{private}' not in text and f"/{private}" not in text


def test_the_learners_copy_runs_and_is_never_overwritten(tmp_path):
    assert main(["workshop", str(tmp_path)]) == 0
    for original in course.lessons():
        copy = course.read(tmp_path / original.name)
        assert course.version(copy) == course.version(course.read(original))
        assert not any(cell.get("outputs") or "Solution<" in cell.source for cell in copy.cells)
        assert "```python" in (tmp_path / f"solutions/{original.stem}.md").read_text(
            encoding="utf-8"
        )
    first = tmp_path / course.lessons()[0].name
    assert kernel.execute(course.read(first), tmp_path, {"LOADERLAB_QUICK": "1"}) is None
    first.write_bytes(b"my work")
    assert main(["workshop", str(tmp_path)]) == 0 and first.read_bytes() == b"my work"


def test_an_installed_lab_opens_the_start_page_of_a_copy(small_course, tmp_path, monkeypatch):
    (small_course / course.START_PAGE).write_bytes(b"{}")
    (tmp_path / "jupyterlab.py").write_bytes(b"import sys; open('got', 'w').write(str(sys.argv))")
    monkeypatch.setattr(lab, "INSTALLED", True)
    assert main(["lab"]) == 0
    arguments = (tmp_path / "got").read_bytes()
    assert b"loaderlab-notebooks'" in arguments and b"/lab/tree/start_here.ipynb" in arguments
    assert len(list(tmp_path.glob("loaderlab-notebooks/*.ipynb"))) == 4


def test_check_names_what_is_broken_and_passes_the_rest(monkeypatch, capsys, tmp_path):
    monkeypatch.setattr(check, "MODULES", ("numpy", "no_such_library"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "helpers.py").write_bytes(b"raise SystemExit('a project of my own')")
    assert main(["check"]) == 1
    said = capsys.readouterr().out
    assert said.count("FAILED") == 1 and "no_such_library does not import" in said
    assert "workers     ok" in said and "model       warning" in said


@pytest.mark.parametrize("source", ["__version__ = '4.8'", "raise ImportError('libGL.so.1')"])
def test_check_tries_opencv_and_does_not_go_by_package_names(source, tmp_path, monkeypatch):
    (test,) = [test for name, test, *_ in check.CHECKS if name == "OpenCV"]
    (tmp_path / "opencv_python-5.dist-info").mkdir()
    (tmp_path / "opencv_python-5.dist-info/METADATA").write_bytes(b"Name: opencv-python")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    assert "decodes" in test()
    (tmp_path / "cv2.py").write_bytes(source.encode())
    with pytest.raises(RuntimeError, match="older than 4.11|libGL"):
        test()
