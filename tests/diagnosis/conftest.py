import pytest

from loaderlab import diagnose


class Made:
    """A dataset whose samples come from a function of the index."""

    def __init__(self, load, length=8):
        self.load, self.length = load, length

    def __len__(self):
        return self.length

    def __getitem__(self, index):
        return self.load(index)


@pytest.fixture
def made():
    return Made


@pytest.fixture
def blamed():
    """The faults that are found, each with the place that its evidence leads with."""

    def blamed(data, step=None, budget=0.4):
        findings = diagnose(data, step, budget=budget).findings
        return {found.fault: found.evidence.partition("\n")[0] for found in findings}

    return blamed
