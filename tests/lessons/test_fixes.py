"""The code that readers copy: taken from the stored notebook, and run as they would run it."""

import ast
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from fix_trials import TRIALS
from lesson_cells import tagged

from loaderlab.course import catalogue

TESTS = Path(__file__).parents[1]
PAGES = [*catalogue.lessons()[1:], TESTS.parent / "tools/lesson_template.ipynb"]
ADVISE_LOADERLAB = ("07", "09", "18")
each_page = pytest.mark.parametrize("path", PAGES, ids=lambda path: path.stem)


def around_the_fix(path):
    """The text before the fix, the fix, and the cell after it."""
    notebook = catalogue.read(path)
    fixes = tagged(notebook, "fix")
    assert [cell.cell_type for cell in fixes] == ["code"], "tag exactly one code cell as `fix`"
    place = notebook.cells.index(fixes[0])
    text = "\n".join(c.source for c in notebook.cells[:place] if c.cell_type == "markdown")
    return text, fixes[0].source, notebook.cells[place + 1].source


@each_page
def test_the_fix_is_right_on_ordinary_data(path, tmp_path):
    assert path.stem in TRIALS, "write a trial in tests/fix_trials, and list it in TRIALS"
    code, work = tmp_path / "code", tmp_path / "work"
    code.mkdir()
    work.mkdir()
    (code / "fix.py").write_text(around_the_fix(path)[1], "utf-8")
    for name in ["helpers"] if path.stem[:2] in ADVISE_LOADERLAB else ["helpers", "loaderlab"]:
        (code / f"{name}.py").write_text(
            "raise ImportError('the reader has no such package')", "utf-8"
        )
    trial = f"""
import os, pkgutil, fix
assert not os.listdir(), "importing the fix wrote a file"
pkgutil.resolve_name("fix_trials.{TRIALS[path.stem]}")(fix)
"""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, (code, TESTS)))}
    options = {"cwd": work, "env": environment, "capture_output": True, "timeout": 600}
    run = subprocess.run([sys.executable, "-c", trial], **options)
    assert run.returncode == 0, run.stderr.decode(errors="replace")


@each_page
def test_the_fix_has_its_heading_and_only_defines_things(path):
    text, fix, _ = around_the_fix(path)
    text = re.sub(r"(?s)```.*?```", "", text)
    assert re.findall("(?m)^## .*", text)[-1] == "## What to do"
    assert re.findall("(?m)^#+ .*", text)[-1] == "### The fix"
    for node in ast.parse(fix).body:
        is_main = isinstance(node, ast.If) and "__name__ == '__main__'" in ast.unparse(node.test)
        definitions = ast.Import, ast.ImportFrom, ast.FunctionDef, ast.ClassDef
        assert is_main or isinstance(node, (*definitions, ast.Assign, ast.AugAssign))
        assert not re.match(r"\w+ = DataLoader\(", ast.unparse(node))


@each_page
def test_the_next_cell_times_the_fix_itself(path):
    _, fix, timing = around_the_fix(path)
    kinds = ast.FunctionDef | ast.ClassDef
    defined = {node.name for node in ast.parse(fix).body if isinstance(node, kinds)}
    nodes = list(ast.walk(ast.parse(timing)))
    assert defined & {node.id for node in nodes if isinstance(node, ast.Name)}
    assert not defined & {node.name for node in nodes if isinstance(node, kinds)}
    assert "compare" in timing and "with_workers" not in timing, "no helper may add a setting"


def test_the_fixes_that_share_a_reader_have_the_same_one():
    fixes = [ast.parse(around_the_fix(path)[1]) for path in catalogue.lessons()[1:]]
    readers = [n for fix in fixes for n in fix.body if getattr(n, "name", "") == "read_photo"]
    assert len(readers) > 1
    assert len({"".join(map(ast.unparse, reader.body)) for reader in readers}) == 1
