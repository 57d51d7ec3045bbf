"""What an instructor reads off the page."""

import html
import re

import pytest
from classroom import FINDING, hand_in, run_of, twelve_machines

from loaderlab.commands import results
from loaderlab.commands.cli import main


@pytest.fixture
def read(tmp_path):
    def text_of_page(files):
        out = tmp_path / "page.html"
        assert main(["report", str(hand_in(tmp_path / "class", files)), "--out", str(out)]) == 0
        body = out.read_text(encoding="utf-8").partition("<body>")[2]
        assert tmp_path.name not in body
        return " ".join(html.unescape(re.sub(r"<.*?>", " ", body)).split())

    return text_of_page


def test_it_leads_with_what_held_and_names_the_exceptions(read):
    top, _, board = read(twelve_machines()).partition("Scoreboard")
    assert "12 machines" in top and "1 flipped" in top
    assert "Failed on table 12: 08 workers and threads" in top
    assert f"Answer not the same on table 12: {FINDING}" in top
    assert (
        f"held on 10 of 12 {FINDING} answer not the same on table 12 flipped on table 11" in board
    )


def test_files_are_known_by_their_content_and_the_rest_are_named(read, capsys, monkeypatch):
    monkeypatch.setattr(results, "LARGEST", 100_000)
    names = ["TABLE3.JSON", "a/table3.json.txt", "b/table3"]
    files = {name: run_of(name, day=day) for day, name in enumerate(names, 1)}
    bad = {"a/notes.txt": b"hello", "b/all.zip": b"PK\x03\x04\xff", "b/film": bytes(100_001)}
    expected = {"a/.DS_Store": b"\0", "a/00.ipynb": {"metadata": {"loaderlab_executed": True}}}
    text, said = read(files | bad | expected | {"c/settings.json": {}}), capsys.readouterr().err
    assert f"held on 3 of 3 {FINDING}" in text
    for line in (
        "class/a/notes.txt: not valid JSON",
        "class/b/all.zip: not Unicode text; if it holds results, unzip it",
        "class/b/film: over",
        "class/c/settings.json: JSON, but not a results file",
    ):
        assert line in said and line in text.partition("Scoreboard")[0]
    assert all(f"class/{name}" in text and name not in said for name in expected)


@pytest.mark.parametrize(
    ("earlier", "later", "machines"),
    [
        (("a/results-1.json", "", None), ("a/results.json", "", None), 1),
        (("a/results-1.json", "", None), ("a/renamed.json", "table 1", None), 1),
        (("a/results-1.json", "", None), ("a/results.json", "", "x"), 1),  # upgraded in between
        (("a/old.json", "table 1", None), ("b/new.json", "Table 1", None), 1),
        (("a/old.json", "", "x"), ("b/new.json", "table 1", "x"), 1),
        (("a/results.json", "", None), ("b/results.json", "", None), 2),  # a room of one model
        (("results-1.json", "", "x"), ("results.json", "", "y"), 2),  # numbered by a browser
        (("results-1.json", "table 1", None), ("results.json", "table 2", None), 2),
        (("a.json", "laptop", "x"), ("b.json", "laptop", "y"), 2),
    ],
)
def test_a_superseded_run_cannot_fake_a_flip(earlier, later, machines, read):
    text = read(
        {
            earlier[0]: run_of(earlier[1], 0.7, day=1, machine_id=earlier[2]),
            later[0]: run_of(later[1], 1.3, day=2, machine_id=later[2]),
        }
    )
    assert f"held on 1 of {machines} {FINDING}" in text
    assert f"{later[0]} 2026-03-02 09:00:00 UTC" in text
    assert (f"{earlier[0]} 2026-03-01 09:00:00 UTC; superseded" in text) == (machines == 1)


def test_lessons_run_one_at_a_time_all_count_and_a_mended_failure_does_not(read):
    first = run_of("me", lessons=[{"lesson": "07_x", "status": "failed"}])
    second = run_of("me", day=2, comparisons=[], lessons=[{"lesson": "07_x", "status": "ok"}])
    text = read({"results-1.json": first, "results.json": second})
    assert f"held on 1 of 1 {FINDING}" in text and "Failed" not in text


def test_a_run_on_own_images_neither_votes_twice_nor_hides_the_sample(read):
    own = run_of("me", 0.7, day=2, data={"images": "own", "id": "own-1"})
    own["comparisons"] = [record | {"data": "own-1"} for record in own["comparisons"]]
    text = read({"results-1.json": run_of("me"), "results.json": own})
    assert f"held on 1 of 1 {FINDING}" in text and "own data" in text and "0.70x" in text


def test_machines_of_one_name_are_told_apart_by_their_files(read):
    text = read({"a/r.json": run_of("", 1.3), "b/r.json": run_of("", 0.7)})
    assert re.search(r"flipped on [^;]*\(class/b/r.json\)", text)
