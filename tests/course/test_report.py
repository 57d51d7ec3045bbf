import contextlib
import json
import re
from pathlib import Path

import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st

from loaderlab.commands.cli import main
from loaderlab.course import report, result_files, results

FIXTURE = Path(__file__).parents[1] / "fixtures/results-format-1.json"
TEXT = FIXTURE.read_text(encoding="utf-8")


@pytest.fixture(scope="module")
def page_of(tmp_path_factory):
    out = tmp_path_factory.mktemp("report") / "page.html"

    def write(runs, left_out=()):
        report.write(result_files.Found(runs, left_out, []), out)
        return out.read_text(encoding="utf-8")

    return write


def edited(**changes):
    return {**json.loads(TEXT), **changes}


def test_format_1_opens_whole():
    stored, run = json.loads(TEXT), results.load(FIXTURE)
    assert run.machine == stored["machine"] and len(run.measurements) > 5
    for measurement, record in zip(run.measurements, stored["comparisons"], strict=True):
        assert measurement.speedup._asdict() == record["speedup"]
        assert (measurement.id, measurement.arm) == (record["id"], record["arm"])


def test_a_finding_that_is_no_longer_measured_keeps_its_row():
    record = edited()["comparisons"][0] | {"lesson": "06_x", "id": "thread", "arm": "cached"}
    (found,) = results.parse(edited(comparisons=[record])).findings()
    assert found.finding == "Cache the preprocessing"


def test_only_the_required_fields_are_required(page_of):
    names = ("lesson", "id", "baseline", "arm", "speedup", "verdict")
    bare = [{name: record[name] for name in names} for record in edited()["comparisons"]]
    run = results.parse({"format": 1, "machine": {}, "data": {}, "comparisons": bare})
    assert "Skip a needless astype" in page_of([run])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
def test_a_file_saved_by_another_editor_reads_the_same(encoding, tmp_path):
    document = edited(label="café")
    text = json.dumps(document, ensure_ascii=False, indent=4, sort_keys=True).replace("\n", "\r\n")
    (tmp_path / "a.json").write_bytes(text.encode(encoding))
    assert results.load(tmp_path / "a.json") == results.parse(document)


def test_whole_numbers_saved_with_a_point_read_the_same(page_of):
    run = results.parse(json.loads(TEXT, parse_int=float))
    assert repr(run) == repr(results.load(FIXTURE))
    assert "AMD EPYC, 2 cores, 24 GB" in page_of([run])


def test_a_legacy_code_page_is_named_and_not_guessed(tmp_path):
    text = json.dumps(edited(label="café"), ensure_ascii=False)
    (tmp_path / "a.json").write_bytes(text.encode("cp1252"))
    with pytest.raises(ValueError, match="save it as UTF-8"):
        results.load(tmp_path / "a.json")


def test_the_schema_describes_every_field_that_is_written():
    schema = json.loads(results.SCHEMA.read_bytes())
    jsonschema.Draft202012Validator.check_schema(schema)
    for path in (FIXTURE, FIXTURE.parents[2] / "docs/results.json"):
        stored = json.loads(path.read_bytes())
        assert {*stored, "machine_id"} == set(schema["properties"])
        assert set(stored["comparisons"][0]) == set(schema["$defs"]["comparison"]["properties"])


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"arm": 3}, r"comparisons\[0\].arm: 3 is not of type 'string'"),
        ({"speedup": {"low": 1, "mid": 2}}, "'high' is a required"),
        ({"speedup": {"low": 3, "mid": 2, "high": 4}}, "low <= mid <= high"),
        ({"reported": "1.3"}, "reported"),
        ({"reported": float("nan")}, "must have numbers"),
    ],
)
def test_a_bad_field_is_named(change, cause):
    with pytest.raises(ValueError, match=cause):
        results.parse(edited(comparisons=[edited()["comparisons"][0] | change]))


def test_images_set_inside_a_notebook_are_not_pooled_with_the_sample():
    run = results.parse(edited(comparisons=[edited()["comparisons"][0] | {"data": "own-1"}]))
    assert run.measurements[0].conditions.data == "own-1"


def test_own_images_are_known_without_an_id():
    record = edited()["comparisons"][0] | {"data": None}
    run = results.parse(edited(comparisons=[record], data={"images": "own"}))
    assert run.own_images and run.measurements[0].own_images


def test_bad_files_and_duplicates_are_named_and_the_rest_used(tmp_path, capsys):
    files = {"a": TEXT, "copy": TEXT + "\n", "cut": TEXT[:99], "list": "[]"}
    for name, text in (files | {"new": json.dumps(edited(format=2))}).items():
        (tmp_path / f"{name}.json").write_text(text, encoding="utf-8")
    out = tmp_path / "page.html"
    assert main(["report", str(tmp_path / "*.json"), "absent.json", "--out", str(out)]) == 0
    said, page = capsys.readouterr(), out.read_text(encoding="utf-8")
    assert "for 1 machine, from 1 run." in said.out
    for cause in (
        "copy.json: a dup",
        "cut.json: not valid",
        "list.json: ",
        "new.json: format 2",
        "absent",
    ):
        assert cause in said.err and cause in page


def test_nothing_is_overwritten_or_written_from_nothing(tmp_path):
    (tmp_path / "mine").write_bytes(b"{}")
    assert main(["report", str(FIXTURE), "--out", str(tmp_path / "mine")]) == 2
    assert main(["report", str(tmp_path / "mine"), "--out", str(tmp_path / "page")]) == 2
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"{}"]


def test_text_stays_text_and_nothing_is_fetched(page_of):
    markup = '<img src=x>"{{ 7 * 7 }}'
    document = edited(label=markup, machine={"cpu": markup, "libraries": {markup: markup}})
    document["comparisons"][0].update(arm=markup, same=markup, lesson_version=markup)
    document["comparisons"][1].update(lesson=markup, id=markup, data=markup)
    document["lessons"].append({"lesson": markup, "status": "failed"})
    page = page_of([results.parse(document)], [markup])
    assert "<img" not in page and "&lt;img src=x&gt;&#34;{{ 7 * 7 }}" in page
    assert not re.search(r"https?:|<script|<link|url\(", page)


def test_only_like_runs_are_pooled(page_of):
    def groups(other):
        runs = [edited(machine_id="a"), other | {"machine_id": "b"}]
        page = page_of(list(map(results.parse, runs)))
        return page.partition('id="finding-1"')[2].partition("</section>")[0].count('"conditions"')

    same = edited()["comparisons"]
    rewritten = [record | {"lesson_version": "other"} for record in same]
    assert groups(edited(label="another machine")) == 1
    assert groups(edited(data={"images": "own", "id": "own-1"})) == 1  # lesson 01 uses no photos
    assert groups(edited(comparisons=[r | {"data": "sample-2"} for r in same])) == 2
    assert groups(edited(comparisons=rewritten)) == 2
    assert groups(edited(quick=not edited()["quick"])) == 2


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(), inner, max_size=2),
    max_leaves=3,
)


@given(st.data(), VALUES)
def test_any_edit_is_refused_clearly_or_rendered(page_of, data, value):
    document = edited()
    document["comparisons"] = document["comparisons"][:3]
    record = document["comparisons"][2]
    holder = data.draw(st.sampled_from([document, document["machine"], record, record["speedup"]]))
    holder[data.draw(st.sampled_from(sorted(holder)))] = value
    run = None
    with contextlib.suppress(ValueError):
        run = results.parse(document)
    assert run is None or "</html>" in page_of([run])
