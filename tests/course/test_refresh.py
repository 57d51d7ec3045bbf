"""A contributor refreshes one lesson, on a copy of the docs."""

import json
import runpy
import shutil
from pathlib import Path

import pytest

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
