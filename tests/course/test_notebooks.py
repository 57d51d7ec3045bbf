"""What nbval does not check: the stored form, the links, the exercises, and nbval itself."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_notebook

from helpers import counters
from loaderlab.commands import course, kernel, workshop
from loaderlab.commands.cli import main

LESSONS = course.lessons()
ROOT = Path(__file__).parents[2]
HEADINGS = {
    "The claim", "Predict", "Reproduce", "Why", "Where it stops being true", "What to do",
    "Exercises", "Key points",
}  # fmt: skip
each_lesson = pytest.mark.parametrize("path", LESSONS, ids=lambda path: path.stem)


def tagged(notebook, *tags):
    return [cell for cell in notebook.cells if set(tags) & set(cell.metadata.get("tags", ()))]


def prose(notebook):
    return "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "markdown")


@each_lesson
def test_stored_outputs_are_from_one_clean_run(path):
    notebook = course.read(path)
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    counts = [cell.execution_count for cell in code]
    assert counts == list(range(1, len(code) + 1)), "refresh the lesson: it did not run in order"
    outputs = [output for cell in code for output in cell.outputs]
    assert not [o for o in outputs if o.get("name") == "stderr" or o.output_type == "error"]
    pictures = [o for o in outputs if {"image/png", "image/jpeg"} & set(o.get("data", ()))]
    assert pictures, "every lesson needs a picture of its cause"
    assert not any("NBVAL" in cell.source or "nbval" in str(cell.metadata) for cell in code)
    stored = json.dumps(outputs)
    assert not re.search(r"(?<![\w+/])/(home|Users|root|tmp|var)/|[A-Z]:\\\\\w{3}", stored)
    assert ": NO" not in stored, "a finding did not hold when the outputs were stored"
    assert set(re.findall(r"^## (.*)", prose(notebook), re.M)) == HEADINGS


def test_every_scoreboard_row_is_measured_by_its_lesson():
    stored = json.loads((ROOT / "docs/results.json").read_bytes())
    measured = {(c["lesson"][:2], c["id"], c["arm"]) for c in stored["comparisons"]}
    assert set(course.FINDINGS) <= measured and not set(course.RETIRED) & measured
    versions = {(c["lesson"], c["lesson_version"]) for c in stored["comparisons"]}
    assert versions == {(path.stem, course.version(course.read(path))) for path in LESSONS}


def test_every_link_works_in_the_course_and_in_the_learners_copy(tmp_path):
    assert main(["workshop", str(tmp_path)]) == 0
    for page in [*course.pages(), *tmp_path.glob("*.ipynb"), *tmp_path.glob("solutions/*")]:
        text = page.read_text("utf-8") if page.suffix == ".md" else prose(course.read(page))
        for target in re.findall(r"\]\((?!https:)(.*?)\)", re.sub(r"(?s)```.*?```", "", text)):
            assert (page.parent / target).is_file(), f"{page.name} links to {target}"
        assert not re.findall(r"(?<!\[)[Ll]essons? \d\d", text), f"{page.name} lacks a link"


def test_the_start_page_lists_every_lesson_and_each_leads_to_the_next():
    start = prose(course.read(course.pages()[0]))
    for path, following in zip(LESSONS, [*LESSONS[1:], course.pages()[0]], strict=True):
        cells = course.read(path).cells
        minutes = re.search(r"About (\d+) minutes", cells[0].source)[1]
        assert f"({path.name}) | {minutes} |" in start
        assert f"({following.name})" in cells[-1].source


@each_lesson
def test_each_solution_passes_and_no_wrong_answer_does(path, tmp_path):
    """On the learner's copy, with the solutions taken from the file that goes with it."""
    notebook = course.read(path)
    solutions = re.findall(r"```python\n(.*?)```", workshop.split(notebook, "x"), re.S)
    races = re.findall(r"`(helpers\.compare\(.*?\))`", prose(notebook).partition("## Exercises")[2])
    cells = [new_code_cell(cell.source) for cell in tagged(notebook, "setup")]
    expected = {}
    exercises = zip(tagged(notebook, "exercise"), tagged(notebook, "check"), solutions, strict=True)
    for exercise, check, solution in exercises:
        wrong = exercise.metadata.wrong_answers
        assert len(wrong) >= 3, "give each exercise three plausible wrong answers or more"
        answers = [(exercise.source, "Not attempted yet"), *((w, "Not yet") for w in wrong)]
        for answer, verdict in [*answers, (solution, "Correct")]:
            cells += [new_code_cell(answer), new_code_cell(check.source)]
            expected[len(cells) - 1] = verdict
    trial = new_notebook(cells=cells + [new_code_cell(race) for race in races])
    assert kernel.execute(trial, tmp_path, {"LOADERLAB_QUICK": "1"}) is None
    for place, verdict in expected.items():
        said = "".join(o.text for o in trial.cells[place].outputs if o.get("name") == "stdout")
        assert said.startswith(verdict + "."), f"{cells[place - 1].source}\n{said}"
        assert "NameError" not in said, f"{cells[place - 1].source}\n{said}"
    assert 2 <= len(solutions) == len(tagged(notebook, "hint")) <= 3


def failures_under_nbval(cells, folder):
    """The numbers of the code cells that fail, and all that pytest said."""
    for number, cell in enumerate(cells):
        cell.id = f"cell-{number}"
    nbformat.write(new_notebook(cells=cells), folder / "trial.ipynb")
    for source in ("notebooks/conftest.py", "pyproject.toml"):
        shutil.copy(ROOT / source, folder)
    command = [sys.executable, "-m", "pytest", "trial.ipynb", "-q", "-p", "no:cacheprovider"]
    said = subprocess.run(command, cwd=folder, capture_output=True).stdout.decode(errors="replace")
    return [int(number) for number in re.findall(r"FAILED.*Cell (\d+)", said)], said


@each_lesson
def test_nbval_fails_when_a_finding_stops_being_true(path, tmp_path):
    """Each `headline` cell has a `spoiler` in its metadata: code that takes its effect away."""
    notebook = course.read(path)
    headlines = tagged(notebook, "headline")
    assert headlines, "tag the cell that checks the lesson's finding as `headline`"
    if "CAN_" in headlines[0].source and sys.platform != "linux":
        pytest.skip("this finding can be measured on Linux only")
    cells, spoiled = [], []
    for cell in tagged(notebook, "setup", "headline"):
        if cell in headlines:
            cells.append(new_code_cell(cell.metadata.spoiler, execution_count=0))
            spoiled.append(len(cells))
        if len(spoiled) < len(headlines) or cell in headlines:
            cells.append(cell)
    failed, said = failures_under_nbval(cells, tmp_path)
    if not failed and "CAN_BE_COLD" in headlines[0].source and not counters.can_read_cold(tmp_path):
        pytest.skip("files in the temporary folder cannot be made cold")
    assert failed == spoiled and "Traceback" not in said, said


def test_nbval_fails_on_a_falsified_fact_and_not_on_a_timing(tmp_path):
    notebook = course.read(LESSONS[1])
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    (fact,) = [cell for cell in code if "tiff.series" in cell.source]
    (timing,) = [cell for cell in code if '"uncompressed"' in cell.source]

    def altered(cell, old, new):
        cell = nbformat.from_dict(json.loads(json.dumps(cell)))
        cell.outputs[0].text, changes = re.subn(old, new, cell.outputs[0].text)
        assert changes
        return cell

    cells = [
        *tagged(notebook, "setup"),
        altered(fact, "2048, 2048", "2048, 2047"),
        altered(timing, r"[\d.]+ ms", "1,234 s"),
        altered(timing, "identical", "close"),
    ]
    assert failures_under_nbval(cells, tmp_path)[0] == [len(cells) - 3, len(cells) - 1]
