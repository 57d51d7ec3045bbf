"""Advice is in the order of its gain, and a GPU's queue or a busy machine does not mislead it."""

import io
import os
import subprocess
import sys
import time
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from PIL import Image
from torch.utils.data import DataLoader

from loaderlab import diagnose
from loaderlab.diagnosis.probe import device
from loaderlab.diagnosis.processor import Load

VALUES = np.random.default_rng(0).random(400_000)


def advice(found):
    return [
        " ".join(each.split()) for each in str(found).partition("What to try:")[2].split("\n- ")[1:]
    ]


@pytest.mark.parametrize(("cores", "first"), [(4, "Try num_workers=4"), (1, "For indexing")])
def test_workers_come_first_if_cores_are_idle_and_otherwise_not_at_all(
    cores, first, made, monkeypatch
):
    monkeypatch.setattr(Load, "available", lambda self, allowed: cores)
    found = advice(diagnose(DataLoader(made(lambda i: np.sort(VALUES)[0]), 8), budget=0.4))
    assert found[0].startswith(first) and not any("num_workers" in each for each in found[1:])


@pytest.mark.parametrize(("side", "is_advised"), [(100, True), (600, False)])
def test_shrinking_first_is_advised_only_if_the_sample_is_smaller(side, is_advised, made):
    picture = Image.fromarray(np.random.default_rng(0).integers(0, 256, (600, 600, 3), np.uint8))
    picture.save(file := io.BytesIO(), "JPEG")
    transforms = pytest.importorskip("torchvision.transforms")
    steps = transforms.Compose([transforms.ColorJitter(0.4, 0.4), transforms.CenterCrop(side)])

    def load(index):
        return np.array(steps(Image.open(io.BytesIO(file.getvalue())).convert("RGB")))

    text = " ".join(advice(diagnose(DataLoader(made(load), 4), budget=0.6)))
    assert "For changing colours" in text and "For decoding JPEG" in text
    assert ("crop or shrink" in text) == ("draft" in text) == is_advised


def test_a_few_short_samples_do_not_rank_the_lines(made):
    def load(index):
        time.sleep(0.01)
        time.sleep(0.01)
        return index

    text = str(diagnose(DataLoader(made(load)), budget=0))
    assert "too little data" in text and "time.sleep" not in text and "For sleeping" not in text


@pytest.mark.skipif(not os.path.exists("/proc/self/schedstat"), reason="only Linux counts delays")
def test_a_line_is_not_charged_for_the_time_that_other_programs_take(made):
    def load(index):
        end = time.thread_time() + 0.005
        while time.thread_time() < end:
            np.sort(VALUES[:20_000])
        time.sleep(0.012)  # a slow network
        return index

    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [min(allowed)])
    others = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(6)]
    try:
        found = diagnose(DataLoader(made(load), 2), budget=1.5)
    finally:
        os.sched_setaffinity(0, allowed)
        for other in others:
            other.kill(), other.wait()
    assert "time.sleep" in found.hotspots[0].function and "had no core" in str(found)
    assert found.hotspots[0].share == pytest.approx(12 / 17, abs=0.15)


class Queue:
    """A pretend GPU. Work is queued at no cost, and is done while the program goes on."""

    def __init__(self):
        self.busy_until = 0.0

    def add(self, seconds):
        self.busy_until = max(self.busy_until, time.perf_counter()) + seconds
        return self.busy_until

    def synchronize(self, card=None):
        time.sleep(max(self.busy_until - time.perf_counter(), 0))


@pytest.mark.parametrize(
    ("load", "waits_for_the_loss", "gain"), [(0.035, False, 1), (0.04, True, 2), (0.12, False, 3)]
)
def test_loading_that_a_queued_step_hides_is_no_gain(
    load, waits_for_the_loss, gain, made, monkeypatch
):
    gpu = Queue()

    def step(batch):
        gpu.add(0.04)
        if waits_for_the_loss:
            gpu.synchronize()

    loader = DataLoader(made(lambda i: time.sleep(load) or i), generator=torch.Generator())
    monkeypatch.setattr("loaderlab.timing.clocks.accelerator", lambda: gpu)
    found = diagnose(loader, step, budget=1.5)
    assert found.max_gain.mid == pytest.approx(gain, rel=0.2) and found.input_bound == (gain > 1)


def test_a_gpus_idle_time_is_measured_without_waiting_for_it(monkeypatch):
    gpu = Queue()

    class Event(SimpleNamespace):
        def record(self, stream):
            self.reached = gpu.add(0)

        def query(self):
            return self.reached <= time.perf_counter()

        def elapsed_time(self, other):
            return 1000 * (other.reached - self.reached)

    monkeypatch.setattr(torch.cuda, "Event", Event)
    monkeypatch.setattr(torch.cuda, "current_stream", lambda card: None)
    idle_times, seen = device.IdleTimes(0), []
    for began, queued in enumerate([0.3, 0, 0]):
        gpu.add(queued)
        mark = idle_times.mark()
        time.sleep(0.02)  # the wait for a batch
        seen.append(list(idle_times.end_wait(began, mark)))
        gpu.synchronize()
    (hidden, exposed), (last,) = seen[1:]
    assert seen[0] == [] and hidden == (0, 0) and min(exposed.seconds, last.seconds) >= 0.02
