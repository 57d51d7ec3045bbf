import mmap
import os
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import counters


def test_another_threads_passing_allocation_is_not_counted():
    sizes = iter([10**7])

    def interrupted():
        with ThreadPoolExecutor(1) as pool:
            pool.submit(lambda: len(bytes(next(sizes, 0))))
        return np.ones(10**6, np.uint8)

    assert counters.allocated(interrupted) == pytest.approx(1e6, rel=0.05)


def test_a_callers_tracing_keeps_its_traces_and_its_peak():
    tracemalloc.start(3)
    try:
        held = bytes(2_000_000)
        len(bytes(30_000_000))
        before = tracemalloc.get_traced_memory()
        assert counters.allocated(np.ones, 10**6) == pytest.approx(8e6, rel=0.01)
        with pytest.raises(ZeroDivisionError):
            counters.allocated(lambda: 1 / 0)
        assert tracemalloc.get_traced_memory() == pytest.approx(before, rel=0.02)
        assert tracemalloc.get_object_traceback(held) and tracemalloc.get_traceback_limit() == 3
    finally:
        tracemalloc.stop()
    counters.allocated(int)
    assert not tracemalloc.is_tracing()


def test_page_faults_on_windows_are_read_from_psutil(monkeypatch):
    process = SimpleNamespace(memory_info=lambda: SimpleNamespace(num_page_faults=12))
    monkeypatch.setattr(counters, "sys", SimpleNamespace(platform="win32"))
    monkeypatch.setattr(counters, "psutil", SimpleNamespace(Process=lambda: process))
    assert counters.page_faults() == 12


def test_allocations_lines_and_faults_are_counted():
    def loop(count):
        for _ in range(count):
            pass

    assert counters.allocated(np.ones, 10**6) == pytest.approx(8e6, rel=0.01)
    assert counters.lines_run(loop, 200) - counters.lines_run(loop, 100) == 200
    if not (before := counters.page_faults()):
        pytest.skip("Wine counts no page faults")
    with mmap.mmap(-1, 100 * mmap.PAGESIZE) as pages:
        pages[:: mmap.PAGESIZE] = bytes(100)
    assert counters.page_faults() - before >= 100


@given(st.lists(st.tuples(st.integers(0, 120), st.integers(0, 30)), max_size=6))
def test_a_watched_file_knows_which_blocks_were_read(tmp_path_factory, reads):
    path = tmp_path_factory.getbasetemp() / "watched"
    path.write_bytes(bytes(range(100)))
    seen = []
    with counters.WatchedFile(path) as file:
        for start, size in reads:
            file.seek(start)
            seen += file.read(size)
    assert file.bytes_read == len(seen)
    assert set(np.flatnonzero(file.touched(range(0, 100, 10), 10))) == {b // 10 for b in seen}


def test_the_page_cache_is_seen_page_by_page(tmp_path):
    if not counters.can_read_cold(tmp_path):
        pytest.skip("files cannot be made cold here")
    with open(tmp_path / "file", "w+b", buffering=0) as file:
        file.write(os.urandom(50 * mmap.PAGESIZE))
        os.fsync(file.fileno())
        for advice in (os.POSIX_FADV_DONTNEED, os.POSIX_FADV_RANDOM):
            os.posix_fadvise(file.fileno(), 0, 0, advice)
        os.pread(file.fileno(), 1, 7 * mmap.PAGESIZE)
    assert (counters.cached_ranges(tmp_path / "file") // mmap.PAGESIZE).tolist() == [[7, 8]]
    assert [path.name for path in tmp_path.iterdir()] == ["file"]
