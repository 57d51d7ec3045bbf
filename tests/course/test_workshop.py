"""The copies of the course that `workshop` and `lab` make."""

import json
import re

import pytest
from lesson_cells import tagged
from nbformat.v4 import new_markdown_cell, new_notebook

from loaderlab.commands.cli import main
from loaderlab.course import catalogue, kernel, lab, workshop


def test_each_exercise_links_to_a_page_with_only_its_own_solution():
    answers = ["First, as in [a lesson](02_b.ipynb).", "Second, [there](https://a.invalid)."]
    cells = [new_markdown_cell("# 01. Title\n\nText")] + [
        new_markdown_cell(
            f"<details><summary>Solution</summary>\n\n{answer}\n\n</details>",
            metadata={"tags": ["solution"]},
        )
        for answer in answers
    ]
    notebook = new_notebook(cells=cells)
    assert workshop.split(notebook, "01_a") == {
        "solutions/01_a-1.md": (
            "# 01. Title: solution to exercise 1\n\nFirst, as in [a lesson](../02_b.ipynb).\n"
        ),
        "solutions/01_a-2.md": f"# 01. Title: solution to exercise 2\n\n{answers[1]}\n",
    }
    assert notebook.cells[2].source == "[Open the solution to exercise 2](solutions/01_a-2.md)."


def test_the_learners_copy_runs_and_is_never_overwritten(tmp_path):
    assert main(["workshop", str(tmp_path)]) == 0
    for path in catalogue.lessons():
        original, copy = catalogue.read(path), catalogue.read(tmp_path / path.name)
        assert catalogue.version(copy) == catalogue.version(original)
        assert "run each cell as you read" in copy.cells[0].source
        assert not any(cell.get("outputs") or "Solution<" in cell.source for cell in copy.cells)
        for link, cell in zip(tagged(copy, "solution"), tagged(original, "solution"), strict=True):
            page = (tmp_path / re.search(r"\]\((.*)\)", link.source)[1]).read_text(encoding="utf-8")
            assert re.findall("(?s)```.*?```", page) == re.findall("(?s)```.*?```", cell.source)
    assert (tmp_path / "docs/commands.md").exists() and not (tmp_path / "docs/teaching.md").exists()
    first = tmp_path / catalogue.lessons()[0].name
    setup = tagged(catalogue.read(first), "setup")[0]  # its other code is the original's, as above
    assert kernel.execute(new_notebook(cells=[setup]), tmp_path, {"LOADERLAB_QUICK": "1"}) is None
    first.write_bytes(b"my work")
    assert main(["workshop", str(tmp_path)]) == 0 and first.read_bytes() == b"my work"


@pytest.fixture
def opened(tmp_path, monkeypatch):
    """Runs `lab`, and returns the arguments that JupyterLab got."""
    stand_in = b"import json, sys; json.dump(sys.argv[1:], open('got', 'w'))"
    (tmp_path / "jupyterlab.py").write_bytes(stand_in)
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        assert main(["lab", *arguments]) == 0
        return json.loads((tmp_path / "got").read_bytes())

    return run


def test_lab_in_a_clone_opens_the_root_at_the_start_page(opened):
    root = str(catalogue.NOTEBOOKS.parent)
    assert opened() == [root, "--LabApp.default_url=/lab/tree/notebooks/start_here.ipynb"]
    assert opened("--LabApp.default_url=/lab") == [root, "--LabApp.default_url=/lab"]


def test_an_options_value_is_not_taken_for_the_folder(opened, tmp_path):
    (tmp_path / "mine").mkdir()
    mine = str(tmp_path.resolve() / "mine")
    assert opened("--port", "8933")[1] == "--port=8933"
    assert opened("--port", "8933", "--no-browser", "mine") == [mine, "--port=8933", "--no-browser"]
    assert opened("--debug", "mine", "--ip", "localhost") == [mine, "--debug", "--ip=localhost"]


def test_an_installed_lab_opens_the_start_page_of_a_copy(opened, tmp_path, monkeypatch):
    monkeypatch.setattr(lab, "INSTALLED", True)
    copy = tmp_path.resolve() / "loaderlab-notebooks"
    assert opened() == [str(copy), "--LabApp.default_url=/lab/tree/start_here.ipynb"]
    assert len(list(copy.glob("*.ipynb"))) == len(catalogue.pages())
    assert (copy / "docs/commands.md").exists()
