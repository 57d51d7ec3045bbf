import gc
import os
import subprocess
import sys

import numpy as np
import pytest
import torch
from image_cases import GOOD, RGB, encode, fill

import helpers
from helpers import loaders
from loaderlab import exact, read_rgb
from loaderlab.course import lesson_io
from loaderlab.timing.compare import check_and_time


def test_a_lesson_says_what_it_left_out(tmp_path, capsys):
    fill(tmp_path, GOOD | {"small.jpg": encode(RGB[:9, :9], "JPEG")})
    chosen = helpers.Lesson("x", images=tmp_path).photos(
        9, formats=["JPEG"], min_side=50, upright=True
    )
    assert sorted(path.name for path in chosen) == ["a.JPG", "no_extension"]
    said = capsys.readouterr().out
    for line in (
        "2 of your 6",
        "2 left out: not JPEG",
        "1 left out: under 50",
        "1 left out: stored",
    ):
        assert line in said


def test_a_lesson_falls_back_aloud_and_never_writes_into_the_folder(tmp_path, capsys):
    fill(tmp_path, {"a.bmp": encode(RGB, "BMP")})
    lesson = helpers.Lesson("x", images=tmp_path)
    (copy,) = lesson.photos(5, formats=["JPEG"])
    assert np.abs(read_rgb(copy) - RGB.astype(int)).mean() < 5
    assert "temporary JPEG copies" in capsys.readouterr().out
    assert len(lesson.photos(5, min_side=224)) == 5
    assert "5 of the course's example JPEGs" in capsys.readouterr().out
    assert [path.name for path in tmp_path.iterdir()] == ["a.bmp"]


def test_a_disagreement_on_the_readers_files_is_shown_not_raised(tmp_path):
    fill(tmp_path, GOOD)
    lesson = helpers.Lesson("x", images=tmp_path)
    arms = {"a": lambda path: 1, "b": lambda path: 2}
    assert "not the same" in str(lesson.compare("x", arms, over=lesson.photos(3), budget=0.01))
    with pytest.raises(ValueError):
        lesson.compare("x", arms, over=helpers.sample.web()[:1])


@pytest.fixture
def recorded(tmp_path_factory, monkeypatch):
    """Race two trivial arms, and return the table and the record that `run` would collect."""
    folder = tmp_path_factory.mktemp("handover")
    for name, value in lesson_io.give(folder, None, True).items():
        monkeypatch.setenv(name, value)

    def run(lesson, **options):
        arms = {"a": lambda *item: 1, "b": lambda *item: 1}
        table = str(lesson.compare("x", arms, budget=0.01, **options))
        return table, lesson_io.collect(folder)[-1]

    return run


@pytest.mark.parametrize("over", [np.arange(3), np.zeros((2, 2)), range(2), iter("ab"), [b"\0"]])
def test_any_iterable_can_be_raced_over(over, recorded):
    assert recorded(helpers.Lesson("x"), over=over)[1]["data"] == "sample-1"


@pytest.mark.parametrize("option", ["over", "per"])
@pytest.mark.parametrize(
    "spelled",
    [
        lambda paths: [str(path) for path in paths],
        lambda paths: np.array([str(path) for path in paths]),
        lambda paths: [os.fsencode(os.path.relpath(path)) for path in paths],
        lambda paths: [(0, path) for path in paths],
        lambda paths: [{"image": str(path)} for path in paths],
    ],
)
def test_own_images_are_never_recorded_as_the_sample(
    spelled, option, photos, web, recorded, monkeypatch
):
    monkeypatch.chdir(photos[0].anchor)  # on Windows, a relative path cannot cross drives
    unaudited = recorded(helpers.Lesson("x"), **{option: spelled(photos)})
    assert unaudited[1]["data"].startswith("own-") and "On 8 files of yours:" in unaudited[0]
    lesson = helpers.Lesson("x", images=photos[0].parent)
    table, record = recorded(lesson, **{option: spelled(lesson.photos(8))})
    assert record["data"].startswith("own-") and "of your images in photos:" in table
    table, record = recorded(lesson, **{option: spelled(web[:3])})
    assert record["data"] == "sample-1" and "On 3 example files:" in table


def test_rerunning_the_set_up_audits_aloud_and_loses_nothing(photos, recorded, capsys):
    lesson = helpers.Lesson("x", images=photos[0].parent)
    assert "8 readable images" in capsys.readouterr().out
    earlier, kept = lesson.photos(4), lesson.scratch / "kept"
    kept.touch()
    lesson = helpers.Lesson("x")
    gc.collect()
    assert kept.exists() and "your images in photos" in recorded(lesson, over=earlier)[0]


def test_a_large_effect_is_mentioned_only_when_it_is_missing():
    arms = {"slow": lambda: sum(range(100_000)) * 0, "fast": lambda: 0}
    arms["also slow"] = arms["slow"]
    factors = {"fast": 3, "also slow": 3}
    table = str(helpers.Lesson("x").compare("x", arms, at_least=factors, budget=0.1))
    assert table.count("at least") == 1
    assert "also slow is at least 3 times as fast: NO" in table
    with pytest.raises(ValueError, match="names no version"):
        helpers.Lesson("x").compare("x", arms, at_least={"other": 3})


def test_preparation_runs_before_every_call_and_off_the_clock():
    now, state = [0.0], []

    def arm(cost):
        now[0] += cost if state and state.pop() else 1000 * cost

    def prepare():
        now[0] += 5
        state.append("cold")

    arms = {"a": lambda: arm(0.02), "b": lambda: arm(0.01)}
    result = check_and_time(arms, exact, 0.3, None, clock=lambda: now[0], before=prepare)
    assert (result.seconds("a"), result.seconds("b")) == pytest.approx((0.02, 0.01))


def test_a_folder_of_the_readers_choice_is_checked_and_left_as_it_was(tmp_path):
    lesson = helpers.Lesson("x")
    with pytest.raises(ValueError, match="absent: no such folder"):
        lesson.folder_in(tmp_path / "absent", megabytes=1)
    with pytest.raises(ValueError, match="MB are needed"):
        lesson.folder_in(tmp_path, megabytes=10**12)
    (tmp_path / "mine").touch()
    code = "import helpers, sys; (helpers.Lesson('x').folder_in(sys.argv[1], 1) / 'big').touch()"
    subprocess.run([sys.executable, "-c", code, tmp_path], check=True)
    assert [path.name for path in tmp_path.iterdir()] == ["mine"]


def test_a_fact_that_fails_is_printed_where_tests_compare_it(capsys):
    helpers.show.fact("It grew", True)
    assert capsys.readouterr().out == ""
    helpers.show.fact("It grew", False)
    assert capsys.readouterr().out == "It grew: NO\n"


@pytest.mark.parametrize("persistent", [False, True])
def test_timing_a_loader_changes_no_setting_and_repeats_its_order(persistent):
    options = {"shuffle": True, "num_workers": 1, "persistent_workers": persistent}
    made = {name: torch.utils.data.DataLoader(range(20), 20, **options) for name in "ab"}
    before, runs = dict(vars(made["a"])), loaders.epochs(made)
    orders = [run()[0].tolist() for run in runs.values() for _ in range(2)]
    assert orders == orders[:1] * 4 and orders[0] != sorted(orders[0])
    changed = {name for name, value in before.items() if getattr(made["a"], name) is not value}
    assert changed - {"_iterator"} == {"dataset", "collate_fn"}
