"""What an instructor reads off the page."""

import dataclasses
import html
import re

import pytest
from classroom import FINDING, LESSON, failure_of, hand_in, run_of, thirty_machines
from hypothesis import given, settings
from hypothesis import strategies as st

from loaderlab.commands.cli import main
from loaderlab.course import catalogue, machines, report_rows, results

NAME = FINDING["name"]


def text_of(markup):
    inline = re.sub(r"</?(a|b|i|span|code)\b.*?>", "", markup)
    return " ".join(html.unescape(re.sub(r"<.*?>", " ", inline)).split())


class Page:
    def __init__(self, path):
        self.body = path.read_text(encoding="utf-8").partition("</head>")[2]
        top, _, rest = self.body.partition("</header>")
        rows = rest.partition('<h2 id="key">')[0].split('<div class="row board">')[1:]
        self.text, self.top = text_of(self.body), text_of(top)
        self.rows = [text_of(row.partition("<h2>")[0]) for row in rows]
        self.lesson_links = re.findall(r'class="lesson" href="(.*?)"', "".join(rows))


@pytest.fixture
def read(tmp_path):
    def page_of(files, *arguments):
        folder, out = hand_in(tmp_path / "class", files), tmp_path / "page.html"
        given = [str(folder / argument) for argument in arguments or [""]]
        assert main(["report", *given, "--out", str(out)]) == 0
        page = Page(out)
        assert tmp_path.name not in page.body
        return page

    return page_of


def test_the_top_names_every_reversal_wrong_answer_and_failure(read):
    top = read(thirty_machines()).top
    for line in (
        "30 machines",
        "2 lessons failed, on 3 machines.",
        f"Reversed on table 23: {NAME}",
        f"Reversed on table 30, with learners' own images: {NAME}",
        f"Answer not the same on table 24: {NAME}",
        "Failed on table 27; table 28: Lesson 01: astype copies",
        "Failed on table 29: Lesson 08: workers and threads",
    ):
        assert line in top
    assert "first name" not in top


def test_a_row_accounts_for_every_machine_and_pools_only_right_answers(read):
    sample, failed, own = read(thirty_machines()).rows
    assert "Lesson 08" in failed and "failed on 1 machine not measured" in failed
    assert "held on 24 of the 26 that ran it; 2 failed; 2 did not run it" in sample
    assert "answer not the same on table 24 reversed on table 23" in sample
    assert "1.31x (0.80x to 1.42x) 24 machines, quick run" in sample
    assert "1.30x AMD EPYC (id bbbbbb), full run" in sample
    assert "held on 0 of the 1 that ran it reversed on table 30 0.70x table 30" in own


@pytest.mark.parametrize(
    ("fourth", "said"),
    [
        (failure_of("d"), "held on 3 of the 3 that ran it; 1 failed 1.30x"),
        (failure_of("d", own="own-1"), "held on 3 of the 3 that ran it; 1 failed 1.30x"),
        (failure_of("d", "07_x"), "held on 3 of the 3 that ran it; 1 did not run it"),
        (
            run_of("d", lessons=[{"lesson": LESSON, "status": "failed"}]),
            "held on 4 of the 4 that ran it; 1 failed later in the lesson",
        ),
    ],
)
def test_a_finding_holds_only_where_it_ran(fourth, said, read):
    files = {f"{name}.json": run_of(name, day=day) for day, name in enumerate("abc", 2)}
    page = read(files | {"d.json": fourth})
    assert said in page.rows[0] and "everywhere" not in page.text
    assert "1 of 1 finding held on every machine that ran it. 1 lesson failed" in page.top


def test_a_figure_is_not_blamed_for_the_failure_of_another_run(read):
    on_the_sample = run_of("me", day=2, data={"images": "own", "id": "own-1"})
    page = read({"1.json": failure_of("me"), "2.json": on_the_sample})
    assert "held 1.30x" in page.rows[0] and "failed" not in page.rows[0] + page.top.lower()


def test_a_newer_failure_with_own_images_shows_at_the_top_and_in_the_row(read):
    page = read({"1.json": run_of("me"), "2.json": failure_of("me", day=2, own="own-1")})
    assert "1 lesson failed" in page.top and "held; the lesson failed later" in page.rows[0]


def test_a_failed_lessons_finding_has_a_row_that_says_so(read):
    (row,) = read({"1.json": failure_of("me")}).rows
    assert row.startswith(NAME) and row.endswith("failed not measured")


def test_findings_that_one_machine_ran_are_counted_apart_and_a_split_is_named(read):
    record = run_of("")["comparisons"][2]
    others = [record | {"lesson": "16_video", "id": "eight-frames", "arm": "seek"}]
    everything = run_of("teacher", comparisons=run_of("")["comparisons"] + others)
    top = read({"1.json": everything, "2.json": run_of("learner", 1.0)}).top
    assert "0 of 1 finding held on every machine that ran it." in top
    assert re.search(r"1 other finding ran on only one machine, and [01] held", top)
    assert f"The machines disagreed on: {NAME}." in top


def test_learners_own_images_give_a_median_and_a_range(read):
    speedups = enumerate([1.1, 2.0, 3.0, 4.0, 5.1])
    page = read({f"{n}.json": run_of(f"t{n}", x, own=f"own-{n}") for n, x in speedups})
    assert "3.00x (1.10x to 5.10x) 5 machines" in page.rows[0]


def test_clones_with_one_id_are_told_apart_by_their_labels(read):
    runs = {"a": ("table 1", 0.7), "b": ("", 1.3), "c": ("table 2", 1.3)}
    files = {
        f"{folder}/results.json": run_of(*run, day=day, machine_id="x")
        for day, (folder, run) in enumerate(runs.items(), 1)
    }
    assert f"Reversed on table 1: {NAME}" in read(files).top


def test_the_wrong_answers_of_one_sweep_take_one_line(read):
    wrong = run_of("")["comparisons"][0] | {"same": "not the same"}
    sweep = [wrong | {"id": f"size/{size}"} for size in range(5)]
    assert read({"1.json": run_of("me", comparisons=sweep)}).top.count("Answer not the same") == 1


def test_a_label_of_several_lines_is_whole_in_every_problem(read):
    run = run_of("a\nb\nc", 0.7, lessons=[{"lesson": "07_x", "status": "failed"}])
    top = read({"1.json": run, "2.json": run_of("other")}).top
    assert "Reversed on a b c:" in top and "Failed on a b c:" in top


@pytest.mark.parametrize("days", [(1, 2), (2, 1)])
def test_a_verdict_and_its_figure_come_from_the_same_data(days, read):
    files = {
        "a.json": run_of("me", day=days[0]),
        "b.json": run_of("me", 0.7, day=days[1], own="own-1"),
    }
    page = read(files)
    assert "held 1.30x" in page.rows[0] and "reversed 0.70x" in page.rows[1]
    assert "With the course's data, 1 of 1 finding held." in page.top
    assert "With your own images, 0 of 1 finding held. Of the rest, 1 reversed." in page.top


def test_a_report_of_one_machine_speaks_of_no_others(read):
    page = read({"1.json": run_of("me", 0.7), "2.json": failure_of("me", "07_x", day=2)})
    assert f"Reversed: {NAME}" in page.top and "Failed: Lesson 07" in page.top
    assert not re.search("machines|(every|each) machine|learner|pool|median|of the 1", page.text)


def test_every_finding_says_what_was_compared_and_links_to_its_lesson(read):
    record, findings = run_of("")["comparisons"][0], []
    for lesson, entry in catalogue.ENTRIES.items():
        findings += [(lesson, finding) for finding in entry.get("findings", ())]
    records = [
        record | {"lesson": lesson, "id": finding["id"], "arm": finding["version"]}
        for lesson, finding in reversed(findings)
    ]
    page = read({"results.json": run_of("me", comparisons=records)})
    for row, link, (lesson, finding) in zip(page.rows, page.lesson_links, findings, strict=True):
        assert row.startswith(f"{finding['name']} {finding['compared']}. Lesson {lesson[:2]}")
        assert link == f"#lesson-{lesson}" and f'id="lesson-{lesson}"' in page.body
        assert catalogue.ENTRIES[lesson]["answer"].replace("`", "") in page.text


@pytest.mark.parametrize(
    "place",
    ["{}.html", "loaderlab-results/{}.html", "site/notebooks/{}.html"],
)
def test_a_row_links_to_a_lesson_that_lies_near_the_page(place, read, tmp_path):
    hand_in(tmp_path, {place.format(LESSON): b""})
    assert read({"results.json": run_of("me")}).lesson_links == [place.format(LESSON)]


def test_files_are_known_by_their_content_and_the_rest_are_named(read, capsys, monkeypatch):
    monkeypatch.setattr(results, "LARGEST", 100_000)
    names = ["TABLE3.JSON", "a/table3.json.txt", "b/table3"]
    files = {name: run_of(name, day=day) for day, name in enumerate(names, 1)}
    bad = {"a/notes.txt": b"hello", "b/all.zip": b"PK\x03\x04\xff", "b/film": bytes(100_001)}
    expected = {"a/.DS_Store": b"\0", "a/00.ipynb": {"metadata": {"loaderlab_executed": True}}}
    page = read(files | bad | expected | {"c/settings.json": {}, "a/course-copy/docs/x.md": b""})
    said = capsys.readouterr().err
    assert "held on 3 of the 3" in page.rows[0] and len(said.splitlines()) == 4
    for line in (
        "class/a/notes.txt: not valid JSON",
        "class/b/all.zip: not Unicode text; if it holds results, unzip it",
        "class/b/film: over",
        "class/c/settings.json: JSON, but not a results file",
    ):
        assert line in said and line in page.top
    assert all(f"class/{name}" in page.text for name in (*expected, "a/course-copy"))


@pytest.mark.parametrize(
    ("earlier", "later", "count"),
    [
        (("a/results-1.json", "", None), ("a/results.json", "", None), 1),
        (("a/results-1.json", "", None), ("a/renamed.json", "table 1", None), 1),
        (("a/results-1.json", "", None), ("a/results.json", "", "x"), 1),  # upgraded in between
        (("a/old.json", "table 1", None), ("b/new.json", "Table 1", None), 1),
        (("a/old.json", "", "x"), ("b/new.json", "table 1", "x"), 1),
        (("a/results-1.json", "laptop", "x"), ("a/results.json", "table 1", "x"), 1),
        (("a/old.json", "table 2", "x"), ("b/new.json", "table 1", "x"), 2),  # clones
        (("a/results.json", "", None), ("b/results.json", "", None), 2),  # a room of one model
        (("results-1.json", "", "x"), ("results.json", "", "y"), 2),  # numbered by a browser
        (("results-1.json", "table 1", None), ("results.json", "table 2", None), 2),
        (("a-results-1.json", "", None), ("b-results-1.json", "", None), 2),
        (("a.json", "laptop", "x"), ("b.json", "laptop", "y"), 2),
    ],
)
def test_a_replaced_run_cannot_fake_a_reversal(earlier, later, count, read):
    page = read(
        {
            earlier[0]: run_of(earlier[1], 0.7, day=1, machine_id=earlier[2]),
            later[0]: run_of(later[1], 1.3, day=2, machine_id=later[2]),
        }
    )
    assert ("held 1.30x" if count == 1 else "held on 1 of the 2") in page.rows[0]
    assert f"{later[0]} 2026-03-02 09:00:00 UTC" in page.text
    assert (f"{earlier[0]} 2026-03-01 09:00:00 UTC; replaced" in page.text) == (count == 1)


def test_a_relabelled_machine_has_its_newest_label_and_shows_the_old_one(read):
    labels = enumerate(["old", "new", ""], 1)
    page = read(
        {f"results-{day}.json": run_of(label, day=day, machine_id="x") for day, label in labels}
    )
    assert page.top.startswith("loaderlab results: new ") and 'labelled "old"' in page.text


def test_lessons_run_one_at_a_time_all_count_and_a_fixed_failure_does_not(read):
    first = run_of("me", lessons=[{"lesson": "07_x", "status": "failed"}])
    second = run_of("me", day=2, comparisons=[], lessons=[{"lesson": "07_x", "status": "ok"}])
    page = read({"results-1.json": first, "results.json": second})
    assert "held 1.30x" in page.rows[0] and "Failed" not in page.top


@pytest.mark.parametrize("given", ["*/loaderlab-results", "*/*/results.json", "**/*.json"])
@pytest.mark.parametrize(
    ("label", "ids", "name"),
    [
        ("", ("a" * 12, "b" * 12), "AMD EPYC (id bbbbbb)"),
        ("laptop", ("a" * 12, "b" * 12), "laptop (id bbbbbb)"),
        ("", (None, None), "AMD EPYC (b/loaderlab-results/results.json)"),
    ],
)
def test_machines_of_one_name_are_told_apart(label, ids, name, given, read):
    files = {
        "a/loaderlab-results/results.json": run_of(label, 1.3, machine_id=ids[0]),
        "b/loaderlab-results/results.json": run_of(label, 0.7, machine_id=ids[1]),
    }
    page = read(files, given)
    assert f"Reversed on {name}:" in page.top and all(file in page.text for file in files)


RUNS = st.tuples(
    st.sampled_from("abc"),
    st.sampled_from(["", "one", "two"]),
    st.sampled_from([0.7, 1.0, 1.3, None]),
    st.sampled_from([None, "own-1", "own-2"]),
)


@settings(max_examples=40)
@given(st.lists(RUNS, min_size=1, max_size=6), st.randoms())
def test_each_machine_counts_once_with_its_newest_run_in_any_order(history, random):
    runs, newest = [], {}
    for day, (id, label, speedup, own) in enumerate(history, 1):
        options = {"day": day, "machine_id": id, "own": own}
        document = run_of(label, speedup, **options) if speedup else failure_of(label, **options)
        run = results.parse(document | {"comparisons": document["comparisons"][2:3]})
        runs.append(dataclasses.replace(run, file=f"{id}/results-{day}.json"))
        # A failure stands only until the lesson is run again, on any data.
        newest = {key: value for key, value in newest.items() if value or key[0] != f"id {id}"}
        newest[f"id {id}", bool(own)] = speedup
    random.shuffle(runs)
    everyone = machines.group(runs)
    assert len({machine.name for machine in everyone}) == len({id for id, *_ in history})
    shown = {(machine.id, own): None for machine in everyone for _, own in machine.failed}
    for row in report_rows.rows(everyone):
        for machine, result in row.results.items():
            shown[machine.id, result.own_images] = result.speedup.mid
    assert shown == newest
