"""A contributor refreshes one lesson, on a copy of the docs."""

import json
import os
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import idle
import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

ROOT = Path(__file__).parents[2]
LESSON = "10_a_row_at_a_time"


@pytest.fixture
def tool(tmp_path):
    shutil.copytree(ROOT / "docs", tmp_path / "docs", ignore=shutil.ignore_patterns("elsewhere"))
    shutil.copytree(ROOT / "tools", tmp_path / "tools")
    return runpy.run_path(str(tmp_path / "tools/refresh.py"))


def rerun(tool, cpu=None):
    document = tool["only"](json.loads((ROOT / "docs/results.json").read_bytes()), {LESSON})
    document["machine"]["cpu"] = cpu or document["machine"]["cpu"]
    for record in document["comparisons"]:
        record["speedup"] = {"low": 77.0, "mid": 77.7, "high": 78.0}
    tool["store_figures"](document)
    return (tool["DOCS"] / "results.md").read_text(encoding="utf-8")


def test_another_machines_figures_stand_beside_the_published_ones_until_replaced(tool):
    published, _, beside = rerun(tool, "Apple M4").partition("<!-- elsewhere -->")
    assert (ROOT / "docs/results.md").read_text(encoding="utf-8").startswith(published)
    for name in ("results.json", "scoreboard.png"):
        assert (tool["DOCS"] / name).read_bytes() == (ROOT / "docs" / name).read_bytes()
    assert "Lesson 10 was last run on another machine: Apple M4" in beside and "77.7x" in beside

    published, _, beside = rerun(tool).partition("<!-- elsewhere -->")
    assert published.count("77.7x (77.0") == 1 and "01 Skip a needless astype" in published
    assert "Apple" not in beside and not list(tool["ELSEWHERE"].iterdir())


def test_a_refresh_stores_the_outputs_and_keeps_the_lessons_own_links(tool, tmp_path):
    lesson, executed = tmp_path / "lesson.ipynb", tmp_path / "executed.ipynb"
    for path, folder, count in ((lesson, "..", None), (executed, "course-copy", 1)):
        cells = [new_markdown_cell(f"[a]({folder}/docs)"), new_code_cell(execution_count=count)]
        nbformat.write(new_notebook(cells=cells), path)
    tool["store_outputs"](executed, lesson)
    text, code = nbformat.read(lesson, 4).cells
    assert (text.source, code.execution_count) == ("[a](../docs)", 1)


def test_another_programs_time_is_counted_and_our_own_is_not():
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as child:
        counted = {pid for pid, _ in idle._cpu_seconds()}
        child.communicate(b"\n")
    assert os.getppid() in counted and not counted & {os.getpid(), child.pid}


@pytest.mark.parametrize("said", ["Nothing was run", "Nothing was stored"])
def test_a_busy_machine_changes_no_published_figure(said, tool, monkeypatch, capsys):
    used, busy = [0.0], [said == "Nothing was run"]

    def cpu_seconds():
        used[0] += 100 if busy[0] else 0
        return {(1, "backup"): used[0]}

    def run(arguments):
        busy[0] = True
        return 0

    monkeypatch.setattr(idle, "_cpu_seconds", cpu_seconds)
    monkeypatch.setattr("contents.write", lambda: None)
    monkeypatch.setattr("diagrams.sample_path", lambda: None)
    monkeypatch.setitem(tool["refresh"].__globals__, "main", run)
    before = {path: path.read_bytes() for path in tool["DOCS"].glob("*.*")}
    assert tool["refresh"](["10"]) == 1
    assert re.fullmatch(f"{said}, because other programs .* by backup.\n", capsys.readouterr().out)
    assert before == {path: path.read_bytes() for path in tool["DOCS"].glob("*.*")}
