"""What nbval does not check: the stored form, the links, the exercises, and nbval itself."""

import ast
import json
import re
import shutil
import subprocess
import symtable
import sys
from collections import ChainMap
from itertools import pairwise
from pathlib import Path
from xml.etree import ElementTree

import nbformat
import pytest
import quotes
from lesson_cells import run_after_setup, tagged
from nbformat.v4 import new_code_cell, new_notebook

from helpers import counters, experiments
from loaderlab.commands.cli import main
from loaderlab.course import catalogue, kernel, workshop

LESSONS = catalogue.lessons()
ROOT = Path(__file__).parents[2]
HARNESS = r"budget=|at_least=\{|reported=|lesson\.pick"
PICTURES, MINUTES = ("image/png", "image/jpeg"), r"About (\d+) minutes"
each_lesson = pytest.mark.parametrize("path", LESSONS, ids=lambda path: path.stem)
each_page = pytest.mark.parametrize("path", catalogue.pages(), ids=lambda path: path.stem)


def remedy(path):
    return f"run `python start.py refresh {path.stem.partition('_')[0]}`"


def prose(notebook):
    return "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "markdown")


@each_page
def test_stored_outputs_are_from_one_clean_run(path):
    code = [cell for cell in catalogue.read(path).cells if cell.cell_type == "code"]
    counts = [cell.execution_count for cell in code]
    assert counts == list(range(1, len(code) + 1)), f"it did not run in order: {remedy(path)}"
    outputs = [output for cell in code for output in cell.outputs]
    noise = [o for o in outputs if o.get("name") == "stderr" or o.output_type == "error"]
    assert not noise, "a cell stores a warning or an error"
    pictures = [
        o.metadata.get(kind, {}) for o in outputs for kind in o.get("data", ()) if kind in PICTURES
    ]
    assert pictures, "every lesson needs a picture of its cause, as PNG or JPEG; see helpers.show"
    assert all(p.get("alt") for p in pictures), "show each picture with a title, by helpers.show"
    stored = json.dumps(outputs)
    local = re.search(r"(?<![\w+/])/(home|Users|root|tmp|var)/|[A-Z]:\\\\\w{3}", stored)
    assert not local, "an output shows a path of the machine that ran it"
    assert ": NO" not in stored, "a finding did not hold when the outputs were stored"


@each_lesson
def test_a_lesson_has_every_part(path):
    notebook = catalogue.read(path)
    opening = notebook.cells[0].source.partition("\n## ")[0]
    assert re.match(r"# \d\d\. .*\?\n", opening), "the title must ask the reader's question"
    assert re.search(MINUTES, opening) and "](#" in opening, (
        "give the minutes and a link to the fix"
    )
    assert len(opening.split()) < 110, "the answer must fit on the first screen"
    assert len(prose(notebook).split()) <= 1000, "remove an experiment that adds no idea"
    in_sight = [c for c in notebook.cells[2:] if c not in tagged(notebook, "hide-input")]
    assert not re.search(HARNESS, "".join(cell.source for cell in in_sight)), (
        "put timing settings in experiments.toml, and sizes for quick mode in the first code cell"
    )
    for cell in notebook.cells:
        assert "nbval" not in f"{cell.source}{cell.metadata}".lower(), (
            "no cell may opt out of nbval"
        )
    counts = {tag: len(tagged(notebook, tag)) for tag in ("exercise", "check", "hint", "solution")}
    assert set(counts.values()) == {2}, f"two cells need each of the tags: {counts}"
    for cell in tagged(notebook, "exercise"):
        wrong = cell.metadata.get("wrong_answers", ())
        assert len(wrong) >= 3, f"list three `wrong_answers` in the metadata of:\n{cell.source}"
    assert tagged(notebook, "headline"), "tag the cell that checks the finding as `headline`"
    for cell in tagged(notebook, "headline"):
        assert "spoiler" in cell.metadata, f"put a `spoiler` in the metadata of:\n{cell.source}"


@each_page
def test_the_text_states_results_that_the_stored_outputs_support(path):
    notebook = catalogue.read(path)
    assert not quotes.stale(notebook)
    assert quotes.QUOTE.search(prose(notebook)), "quote a figure of the stored run"
    for cell, following in pairwise(notebook.cells):
        if "lesson.sweep(" in cell.source:
            assert quotes.QUOTE.search(following.source), f"say what this showed:\n{cell.source}"


def names_in(source):
    """The global names that a cell binds, each with its origin, and those that it needs."""
    tables, bound, read = [symtable.symtable(source, "cell", "exec")], {}, set()
    for table in tables:
        tables += table.get_children()
        for symbol in table.get_symbols():
            if table is tables[0] and symbol.is_assigned():
                bound[symbol.get_name()] = source
            elif symbol.is_global():
                read.add(symbol.get_name())
    for node in ast.parse(source).body:  # importing the same thing again replaces nothing
        for alias in node.names if isinstance(node, ast.Import | ast.ImportFrom) else ():
            name = alias.asname or alias.name.partition(".")[0]
            bound[name] = getattr(node, "module", None), alias.name if alias.asname else name
    return bound, read - set(bound)


@each_page
def test_a_cell_that_is_run_again_sees_the_same_experiment(path):
    code = [cell.source for cell in catalogue.read(path).cells if cell.cell_type == "code"]
    code = [source for source in code if not source.startswith("%%writefile")]
    bound, needed = zip(*map(names_in, code), strict=True)
    for number, names in enumerate(needed):
        earlier = ChainMap(*reversed(bound[:number]))
        replaced = {
            name
            for later in bound[number:]
            for name in names & set(earlier) & set(later)
            if later[name] != earlier[name]
        }
        assert not replaced, f"a later cell replaces {replaced}, which this reads:\n{code[number]}"


def test_lesson_09_would_notice_a_loader_of_blank_images(tmp_path):
    cells = [new_code_cell(cell.source) for cell in tagged(catalogue.read(LESSONS[9]), "setup")]
    trial = """
real = list(epoch(**as_usual))
jobs = {"real": train(lambda: real), "blank": train(lambda: [0 * batch for batch in real])}
helpers.compare(jobs, same=same_outputs)
"""
    failure = kernel.execute(new_notebook(cells=[*cells, new_code_cell(trial)]), tmp_path, {})
    assert "'blank' is not the same" in failure


@each_lesson
def test_the_published_figures_are_of_the_lesson_as_it_is(path):
    elsewhere = ROOT / f"docs/elsewhere/{path.stem}.json"
    stored = json.loads(
        (elsewhere if elsewhere.exists() else ROOT / "docs/results.json").read_bytes()
    )
    records = [record for record in stored["comparisons"] if record["lesson"] == path.stem]
    versions = {record["lesson_version"] for record in records}
    ids = {record["id"].partition("/")[0] for record in records}
    assert ids, f"no `lesson.compare` of this lesson is stored: {remedy(path)}"
    listed = experiments.entries().get(path.stem, {})
    assert set(listed) - {"own-loader"} <= ids, "experiments.toml names an id that is not in use"
    for id, settings in listed.items():
        arms = {record["arm"] for record in records if record["id"].partition("/")[0] == id}
        assert {*settings.get("reported", ()), *settings.get("at_least", ())} <= arms, id
    assert versions == {catalogue.version(catalogue.read(path))}, (
        f"its code changed: {remedy(path)}"
    )
    measured = {(path.stem[:2], record["id"], record["arm"]) for record in records}
    for key, finding in catalogue.FINDINGS.items():
        if key[0] == path.stem[:2]:
            assert (key in measured) != finding.get("retired", False), f"course.toml's {key}"


def text_of(page):
    return page.read_text("utf-8") if page.suffix == ".md" else prose(catalogue.read(page))


def anchors(page):
    headings = re.findall(r"^#+ (.*)", text_of(page), re.M)
    if page.suffix == ".ipynb":  # as Jupyter spells them
        return {heading.replace(" ", "-") for heading in headings}
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_every_link_works_in_the_course_and_in_the_learners_copy(tmp_path):
    assert main(["workshop", str(tmp_path)]) == 0
    copied = [page for page in tmp_path.rglob("*") if page.suffix in (".md", ".ipynb")]
    for page in [*catalogue.pages(), *ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *copied]:
        text = text_of(page)
        for target in re.findall(r"\]\((?!https:)(.*?)\)", re.sub(r"(?s)```.*?```", "", text)):
            name, _, anchor = target.partition("#")
            file = page.parent / (name or page.name)
            assert file.is_file(), f"{page.name} links to {target}"
            assert not anchor or anchor in anchors(file), f"{page.name} links to {target}"
        unlinked = page.suffix == ".ipynb" and re.search(r"(?<!\[)[Ll]essons? \d\d", text)
        assert not unlinked, f"{page.name} names a lesson without a link"


@each_lesson
def test_each_solution_passes_and_no_wrong_answer_does(path, tmp_path):
    """On the learner's copy, with the solutions taken from the file that goes with it."""
    notebook = catalogue.read(path)
    pages = "".join(workshop.split(notebook, "x").values())
    solutions = re.findall(r"```python\n(.*?)```", pages, re.S)
    comparisons = re.findall(
        r"`(helpers\.compare\(.*?\))`", prose(notebook).partition("## Exercises")[2]
    )
    sources, expected = [], {}
    assert len(solutions) == len(tagged(notebook, "exercise")), "one Python block to a solution"
    exercises = zip(tagged(notebook, "exercise"), tagged(notebook, "check"), solutions, strict=True)
    for exercise, check, solution in exercises:
        wrong = exercise.metadata.wrong_answers
        answers = [(exercise.source, "Not attempted yet"), *((w, "Not yet") for w in wrong)]
        for answer, verdict in [*answers, (solution, "Correct")]:
            sources += [answer, check.source]
            expected[len(sources) - 1] = verdict
    failure, cells = run_after_setup(notebook, sources + comparisons, tmp_path)
    assert failure is None
    for place, verdict in expected.items():
        said = "".join(o.text for o in cells[place].outputs if o.get("name") == "stdout")
        assert said.startswith(verdict + "."), f"{cells[place - 1].source}\n{said}"
        assert "NameError" not in said, f"{cells[place - 1].source}\n{said}"


def failures_under_nbval(trials, folder):
    """For each named list of cells, what nbval said of each code cell that failed, by number."""
    for name, cells in trials.items():
        for number, cell in enumerate(cells):
            cell.id = f"cell-{number}"
        nbformat.write(new_notebook(cells=cells), folder / f"{name}.ipynb")
    for source in ("notebooks/conftest.py", "pyproject.toml"):
        shutil.copy(ROOT / source, folder)
    # The report, because what pytest prints depends on the terminal and on whether CI is set.
    command = [sys.executable, "-m", "pytest", ".", "--junitxml=report.xml"]
    run = subprocess.run(command, cwd=folder, capture_output=True)
    assert run.returncode in (0, 1), run.stdout
    failures = {name: {} for name in trials}
    for case in ElementTree.parse(folder / "report.xml").iter("testcase"):
        for failure in case.iter("failure"):
            name = case.get("classname").removesuffix(".ipynb")
            failures[name][int(case.get("name").removeprefix("Cell "))] = failure.text
    return failures


def spoiled(path):
    """Each `headline` cell has a `spoiler` in its metadata: code that takes its effect away."""
    cells = tagged(catalogue.read(path), "setup", "headline")
    while "spoiler" not in cells[-1].metadata:
        cells.pop()
    for cell in cells:
        if "spoiler" in cell.metadata:
            yield new_code_cell(cell.metadata.spoiler, execution_count=0)
        yield cell


@pytest.fixture(scope="module")
def failures_when_spoiled(request, tmp_path_factory):
    """For the lessons whose test was selected. One run serves all, as pytest is slow to start."""
    tests = [
        item
        for item in request.session.items
        if request.fixturename in getattr(item, "fixturenames", ())
    ]
    paths = [test.callspec.params["path"] for test in tests]
    trials = {path.stem: list(spoiled(path)) for path in paths}
    return failures_under_nbval(trials, tmp_path_factory.mktemp("spoiled"))


@each_lesson
def test_nbval_fails_when_a_finding_stops_being_true(path, failures_when_spoiled, tmp_path):
    headlines = {n: cell for n, cell in enumerate(spoiled(path)) if "spoiler" in cell.metadata}
    source, failed = headlines[min(headlines)].source, failures_when_spoiled[path.stem]
    if "CAN_" in source and sys.platform != "linux":
        pytest.skip("this finding can be measured on Linux only")
    if not failed and "CAN_BE_COLD" in source and not counters.can_read_cold(tmp_path):
        pytest.skip("files in the temporary folder cannot be made cold")
    assert list(failed) == list(headlines), failed
    for said in failed.values():
        assert "Cell outputs differ" in said, f"a headline raised instead:\n{said}"


def test_nbval_fails_on_a_falsified_fact_and_not_on_a_timing(tmp_path):
    notebook = catalogue.read(LESSONS[1])
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    (fact,) = [cell for cell in code if "three_epochs" in cell.source]
    (timing,) = [cell for cell in code if '"thread"' in cell.source]

    def altered(cell, old, new):
        cell = nbformat.from_dict(json.loads(json.dumps(cell)))
        cell.outputs[0].text, changes = re.subn(old, new, cell.outputs[0].text)
        assert changes
        return cell

    cells = [
        *tagged(notebook, "setup"),
        altered(fact, "200", "201"),
        altered(timing, r"[\d.]+ ms", "1,234 s"),
        altered(timing, "identical", "close"),
    ]
    failed = failures_under_nbval({"trial": cells}, tmp_path)["trial"]
    assert list(failed) == [len(cells) - 3, len(cells) - 1]


def test_the_hdf5_dataset_can_be_made_again_after_it_was_used(tmp_path):
    notebook = catalogue.read(LESSONS[14])
    (fix,) = tagged(notebook, "fix")
    timing = notebook.cells[notebook.cells.index(fix) + 1].source
    sources = [fix.source, timing, timing]
    failure, _ = run_after_setup(notebook, sources, tmp_path)
    assert failure is None


@pytest.mark.skipif(sys.platform == "win32", reason="Jupyter interrupts only the kernel there")
def test_the_server_still_answers_after_an_interrupt(tmp_path):
    interrupt = """
import signal
server.process.send_signal(signal.SIGINT)
time.sleep(0.5)  # in which it would have stopped
assert get("0.jpg") == files[0]
"""
    failure, _ = run_after_setup(catalogue.read(LESSONS[17]), [interrupt], tmp_path)
    assert failure is None
