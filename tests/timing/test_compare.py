"""The arguments of compare, its table, and what happens on the clock."""

import functools
import re
import subprocess
import sys
from types import SimpleNamespace

import pytest
import torch

from loaderlab import compare, exact, within
from loaderlab.timing.compare import check_and_time
from loaderlab.timing.comparison import Comparison, Remarks
from loaderlab.timing.sameness import Answer

TWO = {"a": int, "b": int}


@pytest.mark.parametrize(
    ("mistake", "error", "said"),
    [
        (lambda: compare({"a": 1, "b": 2}), TypeError, "'a' is not a function"),
        (lambda: compare({"a": int}), ValueError, "two or more versions"),
        (lambda: compare([int, int]), ValueError, "a dictionary"),
        (lambda: compare(TWO, budget=0), ValueError, "budget must be"),
        (lambda: compare(TWO, budget=float("nan")), ValueError, "budget must be"),
        (lambda: compare(TWO, over=iter([])), ValueError, "`over` is empty"),
        (lambda: compare(TWO, same={"c": exact}), ValueError, "does not exist: 'c'"),
        (lambda: compare(TWO, same=0.1), TypeError, "`same` must be"),
        (lambda: compare(TWO, seed=-1), ValueError, "Seed must be"),
        (lambda: compare(TWO, budget=1e-6).speedup("c"), KeyError, "'c'"),
        (lambda: within(peak=1), ValueError, "needs a limit"),
    ],
)
def test_a_mistake_is_explained(mistake, error, said):
    with pytest.raises(error, match=said):
        mistake()


def test_nothing_is_timed_after_a_refusal():
    calls = []
    with pytest.raises(ValueError, match="not the same"):
        compare({"old": int, "new": lambda: calls.append(1) or 1})
    assert calls == [1]


def test_every_input_is_checked_and_the_one_that_differs_is_named():
    with pytest.raises(ValueError, match="'same' for item 2 of `over` is not the same"):
        compare({"abs": abs, "same": lambda x: x}, over=[1, 2, -3, 4])


def test_a_lesson_can_show_a_broken_rule_instead_of_raising():
    result = check_and_time({"abs": abs, "b": int}, exact, 1e-6, [1, -3, 4], strict=False)
    assert result.answer("b") == ("not the same", "not the same, largest error 6")


def test_the_table():
    seconds = {"old": [0.04] * 6, "new": [0.02] * 6}
    result = Comparison(seconds, {"new": Answer("identical", "identical")}, per=2)
    table = (
        "     time each  speed-up (95%)     verdict  answer\n"
        "old    20.0 ms  baseline\n"
        "new    10.0 ms  2.00x (2.00-2.00)  faster   identical"
    )
    assert str(result) == table
    result.remarks = Remarks("2 files", {"new": 2.5}, {"new": 3})
    assert str(result) == (
        f"On 2 files:\n{table}\n\n"
        "new: reported 2.50x, measured 2.00x: reproduced\n"
        "new is at least 3 times as fast: NO"
    )


@pytest.mark.parametrize("over", [None, [1], [1, 2]])
def test_nothing_is_called_between_the_loop_and_the_version(over, answer):
    def version(*item):
        callers.append(sys._getframe(2).f_code.co_name)

    callers = []
    answer(version, version, over=over)
    assert callers[-1] == "_timed"


def test_versions_that_are_too_short_are_named():
    versions = {"sum": lambda: sum(range(9000)) * 0, "nothing": lambda: 0}
    assert "Too short to time well: nothing. " in str(compare(versions, budget=0.1))


ACCELERATOR = getattr(torch, "accelerator", torch.cuda)  # which came with torch 2.6


@pytest.fixture
def device(monkeypatch):
    """A pretend accelerator. Work is queued at no cost, and takes its time when it is awaited."""
    device = SimpleNamespace(now=0.0, queued=0.0, waits=0)

    def synchronize(card=None):
        device.now, device.queued, device.waits = device.now + device.queued, 0.0, device.waits + 1

    def queue(seconds):
        device.now += 1e-5
        device.queued += seconds - 1e-5

    monkeypatch.setattr(ACCELERATOR, "is_available", lambda: True)
    monkeypatch.setattr(ACCELERATOR, "synchronize", synchronize)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    monkeypatch.setattr(torch.mps, "synchronize", synchronize)
    device.versions = {"slow": lambda: queue(0.03), "fast": lambda: queue(0.01)}
    return device


@pytest.mark.parametrize("before", [None, int])
@pytest.mark.parametrize("cuda", [True, False], ids=["CUDA", "MPS"])
def test_queued_work_is_charged_to_the_version_that_queued_it(cuda, before, device, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: cuda)
    monkeypatch.setattr(torch.cuda, "is_initialized", lambda: cuda)
    result = check_and_time(device.versions, exact, 0.5, None, lambda: device.now, before=before)
    assert result.seconds("slow") == pytest.approx(0.03)
    assert result.ratios("fast") == pytest.approx([3] * len(result.ratios("fast")))


def test_a_gpu_that_nothing_has_used_is_left_alone(device, monkeypatch, answer):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "is_initialized", lambda: False)
    answer(int, int)
    assert device.waits == 0


def test_comparing_imports_neither_torch_nor_pandas():
    code = (
        "import sys, loaderlab;"
        "str(loaderlab.compare({'a': list, 'b': list}, over=[[1]], budget=1e-6));"
        "print({'torch', 'pandas'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code]).strip() == b"set()"


def test_work_on_another_gpu_is_awaited_and_an_unused_gpu_is_left_alone(device, monkeypatch):
    wait, awaited = ACCELERATOR.synchronize, set()

    def synchronize(card=0):
        awaited.add(card)
        if card == 2:
            wait()

    monkeypatch.setattr(ACCELERATOR, "synchronize", synchronize)
    monkeypatch.setattr(torch.cuda, "is_initialized", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 3)
    monkeypatch.setattr(torch.cuda, "memory_reserved", lambda card: 512 * (card == 2))
    result = compare(device.versions, budget=0.5, clock=lambda: device.now)
    assert result.seconds("slow") == pytest.approx(0.03) and awaited == {0, 2}


@pytest.mark.parametrize("nothing", [None, [None, None], {"a": (None,)}])
def test_versions_that_return_nothing_are_timed_and_called_unchecked(nothing):
    result = compare({"a": lambda: nothing, "b": lambda: nothing}, budget=0.01)
    assert result.answer("b").kind == "not checked" and result.ratios("b")
    assert "identical" not in str(result)
    sometimes = compare({"a": {1: 5}.get, "b": {1: 5}.get}, over=[0, 1, 2], budget=0.01)
    assert sometimes.answer("b").kind == "identical"


def test_a_slow_first_call_is_shown_beside_the_later_ones():
    clock = SimpleNamespace(now=0.0)

    def taking(seconds, function):
        def version(number):
            clock.now += seconds
            return function(number)

        return version

    plain = taking(0.02, abs)
    versions = {"plain": plain, "memoised": taking(1e-4, functools.cache(plain))}
    table = str(compare(versions, over=[1, 2, 3], clock=lambda: clock.now))
    assert re.search(r"memoised +100 µs +20.1 ms +200x", table) and "first call: memoised." in table
    cached = functools.cache(plain)
    lazily = {
        "plain": lambda: map(plain, [1, 2]),
        "lazy": lambda: map(taking(1e-4, cached), [1, 2]),
    }
    assert "first call: lazy." in str(compare(lazily, clock=lambda: clock.now))
    versions = {"plain": plain, "other": taking(1e-4, abs)}
    assert "first" not in str(compare(versions, over=[1, 2, 3], clock=lambda: clock.now))
