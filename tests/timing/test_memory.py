import numpy as np
import pytest
from PIL import Image

import loaderlab
from loaderlab.timing.memory import growth_by_polling


def test_peak_memory_sees_pillow_and_a_freed_temporary():
    peaks = loaderlab.peak_memory(
        {"pillow": lambda: Image.new("L", (8000, 8000), 1), "freed": lambda: np.ones(10**7).sum()}
    )
    assert peaks == pytest.approx({"pillow": 64e6, "freed": 80e6}, rel=0.15)


def test_peak_memory_names_an_arm_that_fails():
    with pytest.raises(RuntimeError, match="'bad'.*ZeroDivisionError"):
        loaderlab.peak_memory({"bad": lambda: 1 / 0})


def test_memory_can_be_measured_without_proc():
    assert growth_by_polling(lambda: np.ones(2 * 10**7)) == pytest.approx(160e6, rel=0.2)


def test_large_outputs_are_compared_in_pieces():
    def check():
        arms = {name: lambda v=v: np.full(25_000_000, v, np.float32) for v, name in enumerate("ab")}
        loaderlab.compare(arms, same=loaderlab.within(1), budget=0.01)

    assert loaderlab.peak_memory({"100 MB outputs": check})["100 MB outputs"] < 400e6
