import os
import subprocess
import sys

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
