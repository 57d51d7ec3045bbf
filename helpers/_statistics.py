"""From per-round ratios to an interval, and from an interval to a verdict."""

import math
import statistics
from collections.abc import Sequence
from typing import NamedTuple

MARGIN = 1.05
FEWEST_ROUNDS = 3
# Student's t at 97.5%, for the counts too small for ranks alone to reach 95%.
STUDENT = {3: 4.303, 4: 3.182, 5: 2.776}


class Speedup(NamedTuple):
    """Baseline time / this arm's time: the median over rounds, and its 95% interval."""

    low: float
    mid: float
    high: float


def interval(ratios: Sequence[float]) -> Speedup:
    """The interval comes from ranks, so that a few wild rounds cannot move it."""
    logs = sorted(map(math.log, ratios))
    count, mid = len(logs), statistics.median(logs)
    if count in STUDENT:
        mean = statistics.fmean(logs)
        reach = STUDENT[count] * statistics.stdev(logs) / math.sqrt(count)
        low, high = min(mean - reach, logs[0]), max(mean + reach, logs[-1])
    else:
        # Trim each end while the chance that the true median lies beyond it stays under 2.5%.
        trim, ways = 0, 1 + count
        while 40 * ways <= 2**count:
            trim += 1
            ways += math.comb(count, trim + 1)
        low, high = logs[trim], logs[-1 - trim]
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
