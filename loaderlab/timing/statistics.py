"""From the ratio in each round to an interval, and from an interval to a verdict."""

import math
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np

MARGIN = 1.05
FEWEST_ROUNDS = 3
# For a 95% interval, by the number of rounds. SciPy has these, but installing it can replace NumPy.
STUDENTS_T = {2: 12.7062047, 3: 4.3026527, 4: 3.1824463, 5: 2.7764451}


class Speedup(NamedTuple):
    """The baseline's time divided by a version's time.

    Attributes:
        low: The lower end of the 95% interval.
        mid: The median over the rounds.
        high: The upper end of the 95% interval.
    """

    low: float
    mid: float
    high: float


def interval(ratios: Sequence[float]) -> Speedup:
    """The median of some ratios, with a 95% interval that a few wild ones cannot move.

    Example:
        >>> round(interval([1.9, 2.0, 2.0, 2.1, 2.2, 9.0]).mid, 2)
        2.05
    """
    logs = np.log(sorted(ratios))
    count = len(logs)
    # The sign test: the true median lies beyond this rank with a chance of under 2.5%.
    outcomes = accumulate(math.comb(count, below) for below in range(count))
    rank = sum(40 * so_far < 2**count for so_far in outcomes)
    if rank:
        low, high = logs[rank - 1], logs[-rank]
    else:  # too few rounds for ranks alone to reach 95%
        reach = STUDENTS_T[count] * logs.std(ddof=1) / count**0.5
        low = min(logs.mean() - reach, logs[0])
        high = max(logs.mean() + reach, logs[-1])
    return Speedup(*np.exp([low, np.median(logs), high]).tolist())


def verdict(speedup: Speedup) -> str:
    """A winner needs the whole interval beyond 5%, and "no difference" needs it inside.

    Example:
        >>> verdict(Speedup(1.02, 1.10, 1.20))
        'inconclusive'
    """
    if speedup.low > MARGIN:
        return "faster"
    if speedup.high < 1 / MARGIN:
        return "slower"
    if speedup.low >= 1 / MARGIN and speedup.high <= MARGIN:
        return "no difference"
    return "inconclusive"


def against_report(speedup: Speedup, reported: float | str) -> str:
    """Judge a published claim. Half to twice its gain counts as reproducing it.

    Args:
        speedup: What was measured here.
        reported: A ratio above 1, or just "faster".

    Example:
        >>> against_report(Speedup(1.06, 1.08, 1.10), 1.3)
        'holds, smaller'
    """
    here = verdict(speedup)
    gain = speedup.mid - 1
    claimed = gain if isinstance(reported, str) else reported - 1
    if here == "faster":
        if gain < claimed / 2:
            return "holds, smaller"
        return "holds, larger" if gain > claimed * 2 else "reproduced"
    if here == "slower":
        return "reversed"
    if here == "no difference" or speedup.high < max(MARGIN, 1 + claimed / 2):
        return "not reproduced"
    return "inconclusive"
