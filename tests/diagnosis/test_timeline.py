"""The passes over a recording, on pretend jobs whose true times are known."""

import json
from itertools import count

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from loaderlab.diagnosis import saved
from loaderlab.diagnosis.account import account
from loaderlab.diagnosis.job import Outcome
from loaderlab.diagnosis.job_report import JobReport
from loaderlab.diagnosis.probe import events
from loaderlab.diagnosis.processor import Load, starved_workers
from loaderlab.diagnosis.recording import Recording
from loaderlab.diagnosis.timeline import timelines

FOLDERS = count()


class Pretend:
    """One process, with the loaders "train" and "valid"."""

    def __init__(self):
        self.now = 0.0
        self.events = [events.Process(0, "python"), events.Setting(None, "CPU", "", [0, 1], 1)]
        self.events += [events.Loader(name, name, "", 8, 100) for name in ("train", "valid")]

    def wait(self, loader, kind, seconds, **details):
        times = self.now, self.now + seconds, seconds
        self.events.append(events.Wait(loader, kind, *times, True, **details))
        self.now += seconds

    def epoch(self, batches, wait, step, loader="train", start=0, finished=True, **details):
        """`wait` and `step` are seconds, or functions of the batch's number."""
        if start:
            self.events.append(events.Start(loader, self.now, 1, False, 2, False, True, 100, 800))
            self.events.append(events.Worker(loader, 9, self.now, self.now + start))
        self.wait(loader, events.OPEN, 0)
        for number in range(batches):
            seconds = wait(number) if callable(wait) else wait
            self.wait(loader, events.BATCH, seconds + start * (number == 0), **details)
            self.now += step(number) if callable(step) else step
        if finished:
            self.wait(loader, events.END, 0)
        return self

    def outcome(self, parent, load=None):
        folder = parent / str(next(FOLDERS))
        folder.mkdir()
        stored = json.dumps([(type(event).__name__, event) for event in self.events])
        (folder / "1.jsonl").write_bytes(stored.encode() + b'\n[["Wait", ["half a li')
        return Outcome(Recording(folder), 0, self.now, load or Load([0, 0], 0), None, None)

    def figures(self, parent):
        return JobReport(self.outcome(parent)).figures

    def faults(self, parent):
        return [finding.fault for finding in self.figures(parent).findings]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("recordings")


@settings(max_examples=40)
@given(
    wait=st.floats(0.001, 1),
    step=st.floats(0.005, 1),
    peeks=st.lists(st.tuples(st.integers(1, 3), st.sampled_from(["train", "valid"])), max_size=3),
    compiling=st.lists(st.floats(5, 99), max_size=3),
    start=st.floats(0, 9),
)
def test_only_the_steady_loop_is_judged_and_the_account_adds_up(
    folder, wait, step, peeks, compiling, start
):
    job = Pretend()
    job.now = 4
    for batches, loader in peeks:
        job.epoch(batches, wait, 7, loader, finished=False)
    before = job.now
    job.epoch(40, wait, lambda n: compiling[n] if n < len(compiling) else step, start=start)
    outcome = job.outcome(folder)
    figures = JobReport(outcome).figures
    assert figures.waiting == pytest.approx(wait / (wait + step)) and figures.findings == []
    assert figures.step_seconds == pytest.approx(step)
    assert figures.samples_per_second == pytest.approx(8 / (wait + step))
    seconds = account(outcome, timelines(outcome.recording)[0])
    assert sum(seconds.values()) == pytest.approx(job.now)
    assert seconds["before the first step"] == pytest.approx(before)
    assert seconds["starting and stopping workers"] == pytest.approx(start, abs=1e-9)


def test_a_pause_that_comes_once_is_left_out_and_one_that_recurs_is_not(folder):
    once = Pretend().epoch(60, 0.09, lambda n: 30 if n == 29 else 0.01)
    assert once.figures(folder).waiting == pytest.approx(0.9)
    often = Pretend().epoch(61, 0.09, lambda n: 3 if n % 20 == 19 else 0.01)
    assert 0.3 < often.figures(folder).waiting < 0.45


def test_batches_that_workers_had_ready_after_the_warm_up_do_not_count(folder):
    job = Pretend().epoch(
        12, lambda n: 0 if n in (1, 2) else 0.09, lambda n: 0.01 if n else 9, start=1
    )
    job.events.append(events.Timing("train", events.LOADING, 0.1, 0, 0.1, 8, False, None))
    assert job.figures(folder).waiting == pytest.approx(0.9)


def test_a_wait_during_which_the_gpu_is_busy_costs_nothing(folder):
    job = Pretend().epoch(30, 0.09, 0.01)
    waits = [event for event in job.events if isinstance(event, events.Wait)]
    job.events += [events.DeviceIdle(wait.began, 0.01) for wait in waits]
    assert job.figures(folder).waiting == pytest.approx(0.1)


def test_validation_before_training_is_not_judged_as_training(folder):
    job = Pretend().epoch(99, 0.001, 0.05, "valid", gradients=False)
    assert "validation or inference" in JobReport(job.outcome(folder)).text()
    assert job.epoch(20, 0.08, 0.02).figures(folder).waiting == pytest.approx(0.8)


def test_a_loop_that_has_stopped_using_its_loader_gets_no_verdict(folder):
    job = Pretend().epoch(20, 0.08, 0.02)
    job.now += 40
    assert job.figures(folder).waiting is None


def test_a_few_steps_give_no_verdict(folder):
    report = JobReport(Pretend().epoch(4, 1, 1).outcome(folder))
    assert report.figures.waiting is report.figures.samples_per_second is None
    assert "too little data" in report.text() and "What to try" not in report.text()


def test_dropped_passes_are_found_unless_they_are_rare_and_cheap(folder):
    job, logging = Pretend(), Pretend()
    for _ in range(20):
        job.epoch(1, 0.01, 0.02, start=0.05, finished=False)
        logging.epoch(50, 0, 0.02).epoch(1, 0.01, 0.02, "valid", finished=False)
    assert job.faults(folder) == ["passes dropped after one batch"]
    assert job.figures(folder).waiting == pytest.approx(0.75) and logging.faults(folder) == []


def test_workers_that_start_again_and_again_are_found_only_if_that_costs_much(folder):
    for start, faults in (3, ["workers restarted every epoch"]), (0.02, []):
        job = Pretend()
        for _ in range(3):
            job.epoch(20, 0, 0.1).epoch(4, 0, 0.02, "valid", start=start)
        assert job.faults(folder) == faults
    assert Pretend().epoch(20, 0, 0.1, start=9).faults(folder) == []


def test_batches_with_no_step_are_told_from_accumulation_and_from_loading_them_all(folder):
    resumed = Pretend().epoch(90, 0.02, lambda n: 0.02 if n >= 60 else 1e-6)
    assert resumed.faults(folder) == ["batches loaded with no step"]
    assert resumed.figures(folder).waiting == pytest.approx(0.5)
    accumulating = Pretend().epoch(96, 0.02, lambda n: 0.3 if n % 16 == 15 else 1e-6)
    held = {"holds_old_batches": True}
    listed = Pretend().epoch(60, 0.02, 1e-6, **held).epoch(30, 0.02, 0.02, **held)
    counted = Pretend().epoch(60, 0.02, 1e-6, **held).epoch(30, 0.02, 0.02)
    assert counted.faults(folder) == ["batches loaded with no step"]
    assert "almost nothing" not in JobReport(accumulating.outcome(folder)).text()
    quick_validation = Pretend().epoch(30, 0.02, 0.02).epoch(60, 0.02, 1e-5, "valid")
    for job in accumulating, listed, quick_validation:
        assert job.faults(folder) == []
    assert "almost nothing" in JobReport(Pretend().epoch(60, 0.02, 1e-6).outcome(folder)).text()


@pytest.mark.parametrize(
    ("cores", "threads", "loop_threads", "busy", "delayed", "cause"),
    [
        ([0], 1, 1, 0, 1, "2 workers may use only 1 of the machine's 4 cores"),
        ([0, 1, 2, 3], 4, 1, 0, 1, "up to 4 busy threads"),
        ([0, 1, 2, 3], 1, 16, 0, 1, "own process runs 16 busy threads"),
        ([0, 1, 2, 3], 1, 1, 1, 1, "Other programs kept 3.0 of the 4 cores busy"),
        ([0, 1, 2, 3], 1, 1, 0, 1, None),
        ([0], 4, 16, 1, 0.1, None),
    ],
)
def test_the_cause_of_starved_workers_is_named(
    cores, threads, loop_threads, busy, delayed, cause, folder, monkeypatch
):
    monkeypatch.setattr("os.cpu_count", lambda: 4)
    monkeypatch.setattr("loaderlab.diagnosis.processor._quota", lambda: 99)
    job = Pretend()
    job.events.append(events.Start("train", 0, 2, False, 4, False, True, 100, 800))
    for pid in 7, 8:
        for done in 0, 1:
            times = done, done * delayed
            job.events.append(events.Usage("train", pid, 8, 0, 0, [], cores, threads, *times))
    record = job.outcome(folder).recording.loaders["train"]
    found = [each.evidence for each in starved_workers([record], loop_threads, Load([busy] * 4, 1))]
    assert [cause in evidence for evidence in found] == ([True] if cause else [])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_saved_report_is_read_however_an_editor_saves_it(encoding, folder):
    figures = Pretend().epoch(90, 0.02, lambda n: 0.02 if n >= 60 else 1e-6).figures(folder)
    saved.write(path := folder / "report.json", figures, "µs")
    path.write_bytes(path.read_text("utf-8").replace("\n", "\r\n").encode(encoding))
    assert (saved.read(path).waiting, saved.read(path).findings) == (
        figures.waiting,
        figures.findings,
    )


JSON = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers(-1, 2) | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.just("fault"), inner),
    max_leaves=4,
)


@given(st.dictionaries(st.sampled_from([*vars(saved.Figures()), "format"]), JSON, max_size=3))
def test_a_damaged_report_is_compared_or_refused_by_name(folder, changes):
    good = saved.Figures(waiting=0.5, samples_per_second=10)
    path = folder / "damaged.json"
    path.write_bytes(json.dumps({"format": 1, **vars(good), **changes}).encode())
    try:
        earlier = saved.read(path)
    except ValueError as error:
        assert str(error).startswith(f"{path}: not a report")
    else:
        assert "nan" not in " ".join(list(saved.changes(earlier, good))[:2]).split()


def test_a_small_change_is_not_called_a_gain():
    before, now = (saved.Figures(0.5, samples_per_second=rate) for rate in (100, 105))
    assert "can differ by that much" in next(saved.changes(before, now))
