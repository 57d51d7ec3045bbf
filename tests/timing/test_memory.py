import numpy as np
import pytest
from PIL import Image

import loaderlab
from loaderlab.system.processes import run_python


def test_peak_memory_sees_pillow_and_a_freed_temporary():
    peaks = loaderlab.peak_memory(
        {"pillow": lambda: Image.new("L", (8000, 8000), 1), "freed": lambda: np.ones(10**7).sum()}
    )
    assert peaks == pytest.approx({"pillow": 64e6, "freed": 80e6}, rel=0.15)


def test_peak_memory_names_an_arm_that_fails():
    with pytest.raises(RuntimeError, match="'bad'.*ZeroDivisionError"):
        loaderlab.peak_memory({"bad": lambda: 1 / 0})


AFTER_A_HIGHER_PEAK = """
from loaderlab.timing.memory import growth_over_ballast
len(b"x" * 200_000_000)
print(growth_over_ballast(lambda: len(b"x" * 80_000_000)), growth_over_ballast(lambda: None))
"""


def test_the_systems_own_peak_shows_a_temporary_made_under_the_gil():
    temporary, nothing = map(int, run_python(AFTER_A_HIGHER_PEAK).last_line.split())
    assert temporary == pytest.approx(80e6, rel=0.05) and nothing < 2e6


def test_large_outputs_are_compared_in_pieces():
    def check():
        arms = {name: lambda v=v: np.full(25_000_000, v, np.float32) for v, name in enumerate("ab")}
        loaderlab.compare(arms, same=loaderlab.within(1), budget=0.01)

    assert loaderlab.peak_memory({"100 MB outputs": check})["100 MB outputs"] < 400e6
