"""The timer, on a pretend machine whose true speeds are known."""

import math
import re
from collections import Counter
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from loaderlab import compare
from loaderlab.timing.rounds import order
from loaderlab.timing.statistics import Speedup, against_report, interval, verdict


class Machine:
    def __init__(self, seed=0, noise=0.0, drift=0.0, spikes=0.0):
        self.now, self.rng = 0.0, np.random.default_rng(seed)
        self.noise, self.drift, self.spikes = noise, drift, spikes

    def version(self, cost):
        def call():
            spike = 30 if self.rng.random() < self.spikes else 1
            slowdown = (1 + self.drift * self.now) * self.rng.lognormal(0, self.noise)
            self.now += cost * spike * slowdown

        return call

    def compare(self, old, new, budget=0.6):
        arms = {"old": self.version(old), "new": self.version(new)}
        return compare(arms, budget=budget, clock=lambda: self.now)


TROUBLE = [{"noise": 0.15}, {"noise": 0.05, "drift": 3}, {"noise": 0.05, "spikes": 0.03}]


@pytest.mark.parametrize("trouble", TROUBLE)
def test_identical_versions_have_no_winner(trouble):
    verdicts = [Machine(seed, **trouble).compare(0.003, 0.003).verdict("new") for seed in range(30)]
    assert verdicts.count("faster") + verdicts.count("slower") <= 1


@pytest.mark.parametrize("trouble", TROUBLE)
def test_a_planted_gain_is_found(trouble):
    verdicts = [Machine(seed, **trouble).compare(0.005, 0.004).verdict("new") for seed in range(15)]
    assert verdicts.count("faster") >= 14


@pytest.mark.parametrize("rounds", [2, 3, 4, 5, 6, 7, 9, 17, 60, 400])
def test_the_interval_agrees_with_scipy(rounds):
    ratios = np.sort(np.random.default_rng(rounds).lognormal(0, 0.2, rounds))
    if rounds < 6:
        ends = np.exp(stats.ttest_1samp(np.log(ratios), 0).confidence_interval())
        wanted = min(ends[0], ratios[0]), max(ends[1], ratios[-1])
    else:
        wanted = stats.quantile_test(ratios).confidence_interval()
    assert interval(ratios)[::2] == pytest.approx(tuple(wanted))


@pytest.mark.parametrize("rounds", [3, 4, 5, 6, 9, 17, 60])
def test_the_interval_covers_the_truth_95_times_in_100(rounds):
    rng = np.random.default_rng(rounds)
    found = [interval(1.25 * rng.lognormal(0, 0.2, rounds)) for _ in range(1000)]
    assert 0.935 <= np.mean([low <= 1.25 <= high for low, _, high in found]) <= 0.99


@pytest.mark.parametrize("trouble", [*TROUBLE, {"noise": 0.6, "drift": 9}])
@pytest.mark.parametrize("new", [0.5, 0.11, 0.04, 0.0003])
def test_printed_times_divide_to_the_printed_speedup(trouble, new):
    units = {"s": 1, "ms": 1e-3, "µs": 1e-6}
    for seed in range(5):
        table = str(Machine(seed, **trouble).compare(0.05, new))
        old_time, new_time = (
            float(figure.replace(",", "")) * units[unit]
            for figure, unit in re.findall(r"([\d.,]+) (s|ms|µs) ", table)
        )
        printed = float(re.search(r"([\d.,]+)x", table)[1].replace(",", ""))
        assert old_time / new_time == pytest.approx(printed, rel=0.015)


@pytest.mark.parametrize("count", range(6, 401, 7))
def test_the_ranks_are_the_narrowest_that_reach_95_in_100(count):
    rank = round(interval(range(1, count + 1)).low)
    beyond = [sum(math.comb(count, k) for k in range(r)) / 2**count for r in (rank, rank + 1)]
    assert beyond[0] <= 0.025 < beyond[1]


def test_ranks_match_the_published_sign_test():
    assert interval(range(1, 21)) == pytest.approx((6, math.sqrt(110), 15))


def test_versions_of_many_seconds_get_three_rounds_after_the_check():
    machine = Machine()
    result = machine.compare(40, 20)
    assert result.speedup("new") == pytest.approx((2, 2, 2))
    assert machine.now == pytest.approx((40 + 20 + 40) + 3 * (40 + 20))


def test_short_calls_are_repeated_and_the_budget_is_kept():
    machine = Machine()
    result = machine.compare(2e-5, 1e-5)
    assert result.seconds("new") == pytest.approx(1e-5)
    assert 0.6 <= machine.now < 0.7


def test_a_slow_first_call_is_not_counted():
    machine, costs = Machine(), iter([0.5])

    def cold():
        machine.now += next(costs, 0.001)

    result = compare({"cold": cold, "warm": machine.version(0.001)}, clock=lambda: machine.now)
    assert result.verdict("warm") == "no difference"


@given(st.integers(2, 8))
def test_every_version_takes_every_place_and_follows_every_other_equally(count):
    names = list("abcdefgh"[:count])
    for place in zip(*(order(names, number) for number in range(2 * count)), strict=True):
        assert sorted(place) == sorted(names * 2)
    followed = Counter(pair for n in range(2 * count) for pair in pairwise(order(names, n)))
    assert list(followed.values()) == [2] * count * (count - 1)


@given(st.lists(st.floats(1e-3, 1e3), min_size=3, max_size=80))
def test_swapping_the_versions_inverts_the_interval(ratios):
    low, mid, high = interval(ratios)
    assert low <= mid <= high
    assert interval([1 / r for r in ratios]) == pytest.approx((1 / high, 1 / mid, 1 / low))


@pytest.mark.parametrize(
    ("speedup", "plain", "judged"),
    [
        ((1.2, 1.3, 1.4), "faster", "reproduced"),
        ((1.06, 1.08, 1.1), "faster", "holds, smaller"),
        ((2.0, 2.1, 2.2), "faster", "holds, larger"),
        ((0.97, 1.0, 1.04), "no difference", "not reproduced"),
        ((1.03, 1.05, 1.08), "inconclusive", "not reproduced"),
        ((0.9, 1.1, 1.4), "inconclusive", "inconclusive"),
        ((0.7, 0.8, 0.9), "slower", "reversed"),
    ],
)
def test_verdicts(speedup, plain, judged):
    assert verdict(Speedup(*speedup)) == plain
    assert against_report(Speedup(*speedup), 1.3) == judged


@pytest.mark.parametrize(
    ("speedup", "judged"),
    [
        ((1.06, 1.08, 1.1), "reproduced"),
        ((0.97, 1.0, 1.04), "not reproduced"),
        ((0.8, 0.9, 1.04), "not reproduced"),
        ((0.9, 1.02, 1.06), "inconclusive"),
        ((0.7, 0.8, 0.9), "reversed"),
    ],
)
def test_verdicts_on_a_claim_without_a_figure(speedup, judged):
    assert against_report(Speedup(*speedup), "faster") == judged


def test_few_rounds_get_students_t_interval():
    reach = 4.302653 * math.log(2) / math.sqrt(3)  # from the table of t, for 2 degrees of freedom
    assert interval([1, 2, 4]) == pytest.approx((2 / math.exp(reach), 2, 2 * math.exp(reach)))
