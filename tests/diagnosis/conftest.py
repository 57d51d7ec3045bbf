import contextlib
import json
import os
import subprocess
import sys

import psutil
import pytest

from loaderlab import diagnose


class Made:
    """A dataset whose samples come from a function of the index."""

    def __init__(self, load, length=64):
        self.load, self.length = load, length

    def __len__(self):
        return self.length

    def __getitem__(self, index):
        return self.load(index)


@pytest.fixture
def made():
    return Made


@pytest.fixture
def faults():
    """The faults that are found, each with the place that its evidence leads with."""

    def faults(data, budget=0.3):
        findings = diagnose(data, budget=budget).findings
        return {found.fault: found.evidence.partition("\n")[0] for found in findings}

    return faults


@pytest.fixture
def start_script(tmp_path):
    """Start `loaderlab diagnose` on some source text. It is killed if it outlives the test."""
    started = []

    def start(source, *arguments, seconds=0.5):
        (tmp_path / "train.py").write_bytes(source.encode())
        command = [sys.executable, "-m", "loaderlab", "diagnose", "--seconds", str(seconds)]
        child = subprocess.Popen(
            [*command, tmp_path / "train.py", *arguments],
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            env={**os.environ, "PYTHONIOENCODING": "utf-8", "PYTHON_COLORS": "0"},
            start_new_session=True,
        )
        started.append(child)
        return child

    yield start
    for child in started:
        child.kill()


class Job:
    """Runs `loaderlab diagnose` in a folder of its own, on a script made from `PRELUDE`."""

    PRELUDE = """
import os, sys, time
import torch
from torch.utils.data import DataLoader, Dataset, DistributedSampler

class Rows(Dataset):
    def __init__(self, count=4000, delay=0.0):
        self.count, self.delay = count, delay
    def __len__(self):
        return self.count
    def __getitem__(self, index):
        time.sleep(self.delay)  # a slow network
        return torch.full((3,), float(index))
"""

    def __init__(self, folder):
        self.folder = folder

    def write(self, source, name="train.py"):
        (self.folder / name).write_bytes((self.PRELUDE + source).encode())

    def run(self, *command, seconds=0.5, options=(), **variables):
        """Its `report` is the saved one, and its `faults` give each fault's evidence."""
        words = ["--seconds", str(seconds), "--out", "report.json", *options, "--"]
        child = subprocess.run(
            [sys.executable, "-m", "loaderlab", "diagnose", *words]
            + list(command or [sys.executable, "train.py"]),
            capture_output=True,
            encoding="utf-8",
            cwd=self.folder,
            env={**os.environ, "PYTHONIOENCODING": "utf-8", "PYTHON_COLORS": "0", **variables},
            timeout=300,
        )
        assert (self.folder / "report.json").exists(), child.stderr
        child.report = json.loads((self.folder / "report.json").read_bytes())
        child.faults = {each["fault"]: each["evidence"] for each in child.report["findings"]}
        # Other tests keep the machine busy, and that is then a true finding.
        if "Other programs" in child.faults.get("workers do not get the processor", ""):
            del child.faults["workers do not get the processor"]
        child.text = " ".join(child.stdout.split())
        return child

    def left_running(self):
        def is_here(process):
            with contextlib.suppress(psutil.Error):
                return process.cwd() == str(self.folder) and process.status() != "zombie"

        _, alive = psutil.wait_procs(list(filter(is_here, psutil.process_iter())), timeout=5)
        return [process.cmdline() for process in alive if is_here(process)]


@pytest.fixture
def job(tmp_path):
    return Job(tmp_path.resolve())
