import platform
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

import loaderlab
from loaderlab.system.processes import run_python
from loaderlab.timing import memory


def test_peak_memory_sees_pillow_and_a_freed_temporary():
    peaks = loaderlab.peak_memory(
        {"pillow": lambda: Image.new("L", (8000, 8000), 1), "freed": lambda: np.ones(10**7).sum()}
    )
    assert peaks == pytest.approx({"pillow": 64e6, "freed": 80e6}, rel=0.15)


def test_peak_memory_names_a_version_that_fails():
    with pytest.raises(RuntimeError, match="'bad'.*ZeroDivisionError"):
        loaderlab.peak_memory({"bad": lambda: 1 / 0})


AFTER_A_HIGHER_PEAK = """
import sys
from unittest.mock import Mock
from loaderlab.timing import memory
if sys.argv[1] == "without /proc":
    memory.Path = Mock(side_effect=OSError)
len(b"x" * 200_000_000)
print(memory.growth(lambda: len(b"x" * 80_000_000)), memory.growth(lambda: None))
"""


@pytest.mark.parametrize("system", ["as it is", "without /proc"])
def test_a_temporary_shows_after_a_higher_peak(system):
    temporary, nothing = map(int, run_python(AFTER_A_HIGHER_PEAK, system).last_line.split())
    assert temporary == pytest.approx(80e6, rel=0.05) and nothing < 2e6


AFTER_FREEING = """
from loaderlab.timing import memory
def blocks():
    return [b"x" * 50_000 for _ in range(1000)]
last = blocks()[::100]  # these keep the freed blocks between them in the process
print(memory.growth(blocks))
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="only glibc releases freed memory")
def test_memory_that_the_imports_freed_is_not_reused_unseen():
    assert int(run_python(AFTER_FREEING).last_line) == pytest.approx(50e6, rel=0.1)


def test_the_peak_on_windows_is_read_from_psutil(monkeypatch):
    readings = (SimpleNamespace(rss=100, peak_wset=peak) for peak in (100, 100, 100, 170))
    with monkeypatch.context() as patch:
        patch.setattr("psutil.Process", lambda: SimpleNamespace(memory_info=readings.__next__))
        patch.setattr(memory, "sys", SimpleNamespace(platform="win32"))
        assert memory.growth(int) == 70


def test_large_outputs_are_compared_in_pieces():
    def check():
        arms = {name: lambda v=v: np.full(25_000_000, v, np.float32) for v, name in enumerate("ab")}
        loaderlab.compare(arms, same=loaderlab.within(1), budget=0.01)

    assert loaderlab.peak_memory({"100 MB outputs": check})["100 MB outputs"] < 400e6
