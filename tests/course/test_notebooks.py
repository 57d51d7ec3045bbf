"""What nbval does not check: the stored form, the exercises, and nbval itself."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_notebook

from loaderlab.commands import course, kernel, workshop

LESSONS = course.lessons()
ROOT = Path(__file__).parents[2]
HEADINGS = {
    "The claim", "Predict", "Reproduce", "Why", "Where it stops being true", "What to do",
    "Exercises", "Key points",
}  # fmt: skip
each_lesson = pytest.mark.parametrize("path", LESSONS, ids=lambda path: path.stem)


def tagged(notebook, *tags):
    return [cell for cell in notebook.cells if set(tags) & set(cell.metadata.get("tags", ()))]


@each_lesson
def test_stored_outputs_are_from_one_clean_run(path):
    notebook = course.read(path)
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert [cell.execution_count for cell in code] == list(range(1, len(code) + 1))
    outputs = [output for cell in code for output in cell.outputs]
    assert not [o for o in outputs if o.get("name") == "stderr" or o.output_type == "error"]
    assert any("image/png" in output.get("data", {}) for output in outputs)
    assert not any("NBVAL" in cell.source or "nbval" in str(cell.metadata) for cell in code)
    assert not re.search(
        r"(?<![\w+/])/(home|Users|root|tmp|var)/|[A-Z]:\\\\\w{3}", json.dumps(outputs)
    )
    prose = "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "markdown")
    assert set(re.findall(r"^## (.*)", prose, re.M)) == HEADINGS


def test_every_scoreboard_row_is_measured_by_its_lesson():
    stored = json.loads((ROOT / "docs/results.json").read_bytes())
    assert set(course.FINDINGS) <= {
        (c["lesson"][:2], c["id"], c["arm"]) for c in stored["comparisons"]
    }
    versions = {(c["lesson"], c["lesson_version"]) for c in stored["comparisons"]}
    assert versions == {(path.stem, course.version(course.read(path))) for path in LESSONS}


@each_lesson
def test_each_solution_passes_and_a_wrong_answer_does_not(path, tmp_path):
    """On the learner's copy, with the solutions taken from the file that goes with it."""
    notebook = course.read(path)
    solutions = re.findall(r"```python\n(.*?)```", workshop.split(notebook, "x"), re.S)
    cells = [new_code_cell(cell.source) for cell in tagged(notebook, "setup")]
    checks = []
    exercises = zip(tagged(notebook, "exercise"), tagged(notebook, "check"), solutions, strict=True)
    for exercise, check, solution in exercises:
        for answer in (exercise.source, exercise.metadata.wrong_answer, solution):
            cells += [new_code_cell(answer), new_code_cell(check.source)]
            checks.append(len(cells) - 1)
    trial = new_notebook(cells=cells)
    assert kernel.execute(trial, tmp_path, {"LOADERLAB_QUICK": "1"}) is None
    said = [trial.cells[place].outputs[-1].text.split(".")[0] for place in checks]
    assert said == ["Not attempted yet", "Not yet", "Correct"] * len(solutions)
    assert 2 <= len(solutions) == len(tagged(notebook, "hint")) <= 3


def test_nbval_fails_on_a_falsified_fact_and_not_on_a_timing(tmp_path):
    notebook = course.read(LESSONS[1])
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    (fact,) = [cell for cell in code if "JPEG tiles" in cell.source]
    (timing,) = [cell for cell in code if '"control"' in cell.source]

    def altered(cell, old, new):
        cell = nbformat.from_dict(json.loads(json.dumps(cell)))
        cell.outputs[0].text, changes = re.subn(old, new, cell.outputs[0].text)
        assert changes
        cell.id += f"-{len(new)}"
        return cell

    notebook.cells = [
        *tagged(notebook, "setup"),
        altered(fact, "2048, 2048", "2048, 2047"),
        altered(timing, r"[\d.]+ ms", "1,234 s"),
        altered(timing, "identical", "close"),
    ]
    nbformat.write(notebook, tmp_path / "false.ipynb")
    for source in ("notebooks/conftest.py", "pyproject.toml"):
        shutil.copy(ROOT / source, tmp_path)
    command = [sys.executable, "-m", "pytest", "false.ipynb", "-q", "-p", "no:cacheprovider"]
    output = subprocess.run(command, cwd=tmp_path, capture_output=True).stdout.decode(
        errors="replace"
    )
    first = len(notebook.cells) - 3
    assert re.findall(r"FAILED.*Cell (\d+)", output) == [str(first), str(first + 2)]
