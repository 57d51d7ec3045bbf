"""A new lesson is a notebook and one entry."""

import shutil

import contents
import pytest

from loaderlab.course import catalogue, kernel

ROOT = contents.ROOT
ENTRY = {"part": "New", "answer": "Stack once.", "holds": "The copies", "varies": "The factor"}


def test_the_lists_of_lessons_are_current():
    for path, text in contents.pages().items():
        assert path.read_text("utf-8") == text, f"{path.name}: run `python start.py refresh`"


def test_the_template_and_an_entry_make_a_lesson(tmp_path):
    shutil.copytree(ROOT / "notebooks", tmp_path / "notebooks")
    shutil.copytree(ROOT / "docs", tmp_path / "docs")
    shutil.copy(ROOT / "README.md", tmp_path)
    new = shutil.copy(ROOT / "tools/lesson_template.ipynb", tmp_path / "notebooks/99_new.ipynb")
    with pytest.raises(SystemExit, match="entry in course.toml: {'99_new'}"):
        contents.pages(tmp_path)

    pages = contents.pages(tmp_path, catalogue.ENTRIES | {"99_new": ENTRY})
    written = {path.name: text for path, text in pages.items()}
    assert (
        "[99. Why is np.append slow?](notebooks/99_new.ipynb) | Stack once." in written["README.md"]
    )
    assert (
        "| New | [99. Why is np.append slow?](99_new.ipynb) | 15 |" in written[catalogue.START_PAGE]
    )
    assert "| 99 | The copies | The factor |" in written["teaching.md"]
    assert (
        "**Next:** [99. Why is np.append slow?](99_new.ipynb)"
        in written[catalogue.lessons()[-1].name]
    )
    assert "That is the last lesson" in written["99_new.ipynb"]
    assert kernel.execute(catalogue.read(new), tmp_path, {"LOADERLAB_QUICK": "1"}) is None
