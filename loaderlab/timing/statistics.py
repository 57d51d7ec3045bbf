"""From per-round ratios to an interval, and from an interval to a verdict."""

import math
import statistics
from collections.abc import Sequence
from typing import NamedTuple

MARGIN = 1.05
FEWEST_ROUNDS = 3


class Speedup(NamedTuple):
    """Baseline time / this arm's time: the median over rounds, and its 95% interval."""

    low: float
    mid: float
    high: float


def interval(ratios: Sequence[float]) -> Speedup:
    """The interval comes from ranks, so that a few wild rounds cannot move it."""
    from scipy import stats  # on demand: it takes longer to import than the rest of the package

    logs = sorted(map(math.log, ratios))
    count, mid = len(logs), statistics.median(logs)
    # The sign test: the true median lies beyond this rank with a chance of under 2.5%.
    rank = int(stats.binom.ppf(0.025, count, 0.5))
    if rank:
        low, high = logs[rank - 1], logs[-rank]
    else:  # too few rounds for ranks alone to reach 95%
        mean = statistics.fmean(logs)
        reach = stats.t.ppf(0.975, count - 1) * statistics.stdev(logs) / math.sqrt(count)
        low, high = min(mean - reach, logs[0]), max(mean + reach, logs[-1])
    return Speedup(math.exp(low), math.exp(mid), math.exp(high))


def verdict(speedup: Speedup) -> str:
    if speedup.low > MARGIN:
        return "faster"
    if speedup.high < 1 / MARGIN:
        return "slower"
    if speedup.low >= 1 / MARGIN and speedup.high <= MARGIN:
        return "no difference"
    return "inconclusive"


def against_report(speedup: Speedup, reported: float | str) -> str:
    """Judge a public claim: a ratio above 1, or just "faster". Half to twice its gain counts."""
    here = verdict(speedup)
    gain = None if isinstance(reported, str) else reported - 1
    if here == "faster":
        if gain is None or gain / 2 <= speedup.mid - 1 <= gain * 2:
            return "reproduced"
        return "holds, smaller" if speedup.mid - 1 < gain else "holds, larger"
    if here == "slower":
        return "reversed"
    if here == "no difference" or speedup.high < max(MARGIN, 1 + (gain or 0) / 2):
        return "not reproduced"
    return "inconclusive"
