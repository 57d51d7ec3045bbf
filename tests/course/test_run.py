"""`run`, on a small course of its own where that is quicker."""

import getpass
import json
import re
import socket

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from loaderlab.commands.cli import main
from loaderlab.course import catalogue, output, sample_sets

MEASURES = """
import helpers
lesson = helpers.Lesson("01_astype_copies")
versions = {"astype": lambda p: sum(range(9000)) * 0, "dtype guard": lambda p: 0}
lesson.compare("thread", versions, over=lesson.photos(2), reported={"dtype guard": 1.3}, budget=0.1)
"""
LINKS = """
[start](start_here.ipynb) [a lesson](01_astype_copies.ipynb) [another](03_plain.ipynb#part)
[docs](../docs/commands.md#run) ![picture](../docs/scoreboard.png) [web](https://a.invalid/b.ipynb)
"""
SOURCES = {
    "start_here": "",
    "00_bad": "1 / 0",
    "01_astype_copies": MEASURES,
    "02_dies": "import os; os._exit(1)",
    "03_plain": "'[code](../docs/is/left/alone)'",
}


@pytest.fixture
def small_course(tmp_path, monkeypatch):
    folder = tmp_path / "course"
    folder.mkdir()
    for name, source in SOURCES.items():
        notebook = new_notebook(cells=[new_markdown_cell(LINKS), new_code_cell(source)])
        nbformat.write(notebook, folder / f"{name}.ipynb")
    for module in (catalogue, output):
        monkeypatch.setattr(module, "NOTEBOOKS", folder)
    monkeypatch.setattr(sample_sets, "build_all", lambda: None)  # these lessons do not use it
    monkeypatch.chdir(tmp_path)
    return folder


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_failed_lessons_are_named_and_a_second_run_adds_to_the_report(
    small_course, photos, tmp_path, capsys
):
    before, out = (snapshot(small_course), snapshot(photos[0].parent)), tmp_path / "out"
    images = str(photos[0].parent)
    assert main(["run", "0", "1", "2", "--quick", "--images", images, "--out", "out"]) == 1
    said, name = capsys.readouterr(), catalogue.FINDINGS["01", "thread", "dtype guard"]["name"]
    assert "Failed: 00_bad, 02_dies." in said.err and "ZeroDivisionError" in said.out
    assert name in said.out.splitlines()[-1]
    text = (out / "results.json").read_text(encoding="utf-8")
    (record,) = json.loads(text)["comparisons"]
    assert record["lesson"] == "01_astype_copies" and record["data"].startswith("own-")
    assert (record["verdict"], record["same"]) == ("faster", "identical") and "photos" not in text
    short_id = f"id {json.loads(text)['machine_id'][:6]}"
    assert short_id in said.out and short_id in (out / "report.html").read_text(encoding="utf-8")
    assert before == (snapshot(small_course), snapshot(photos[0].parent))

    (small_course / "00_bad.ipynb").write_bytes((small_course / "03_plain.ipynb").read_bytes())
    assert main(["run", "--label", "new", "0", "--images", images, "--out", "out"]) == 0
    assert (out / "results-1.json").read_text(encoding="utf-8") == text
    page = (out / "report.html").read_text(encoding="utf-8")
    assert "results: new<" in page and name in page and 'href="01_astype_copies.html"' in page
    assert re.findall(r"<b>Failed</b>.*>(Lesson \d\d)", page) == ["Lesson 02"]

    capsys.readouterr()
    assert main(["report", "out"]) == 0
    said = capsys.readouterr()
    assert "for 1 machine, from 2 runs" in said.out and not said.err


def test_the_links_of_an_executed_notebook_work(small_course, tmp_path):
    assert main(["run", "03", "--out", "out"]) == 0
    text, code = (cell.source for cell in catalogue.read(tmp_path / "out/03_plain.ipynb").cells)
    *links, web = re.findall(r"\]\((.*?)\)", text)
    assert links == [
        "course-copy/start_here.ipynb",
        "course-copy/01_astype_copies.ipynb",
        "03_plain.ipynb#part",
        "course-copy/docs/commands.md#run",
        "course-copy/docs/scoreboard.png",
    ]
    assert all((tmp_path / "out" / link.partition("#")[0]).is_file() for link in links)
    assert web in LINKS and code == SOURCES["03_plain"]
    assert [path.name for path in tmp_path.glob("out/*.ipynb")] == ["03_plain.ipynb"]
    page = (tmp_path / "out/03_plain.html").read_text(encoding="utf-8")
    assert 'href="03_plain.html#part"' in page and "output_text" in page
    assert not re.search(r"<script|<link", page)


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
    (tmp_path / "mine/03_plain.ipynb").write_bytes(b"a learner's work")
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


def test_a_notebook_that_the_reader_has_edited_is_kept(small_course, tmp_path, capsys):
    path = tmp_path / "out/03_plain.ipynb"
    for _ in range(2):
        assert main(["run", "3", "--out", "out"]) == 0
    assert list(path.parent.glob("*.ipynb")) == [path]
    notebook = catalogue.read(path)
    notebook.cells[0].source += "My own notes."
    nbformat.write(notebook, path)
    edited = path.read_bytes()
    assert main(["run", "3", "--out", "out"]) == 0
    assert path.with_stem("03_plain-1").read_bytes() == edited != path.read_bytes()
    assert "03_plain-1.ipynb" in capsys.readouterr().out
