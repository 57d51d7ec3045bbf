"""The rules that say how closely a version's answer must match the baseline's."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple


class Rule(NamedTuple):
    """How closely a version's answer must match the baseline's, for `compare`'s `same`.

    `exact`, the default, needs the same shape, dtype and values, and takes NaN as equal to NaN.
    `within` and `different` make the other rules.

    Example:
        >>> compare(versions, same={"lossless": exact, "lossy": within(psnr=40)})
    """

    largest: float = math.inf
    mean: float = math.inf
    psnr: float | None = None
    peak: float | None = None
    reason: str | None = None
    measure: bool = True
    limits: str = ""  # in words, such as " (limit 2, 40 dB)"


exact = Rule(largest=0)
Sameness = Rule | Callable[[Any, Any], bool]


def within(
    largest: float = math.inf,
    *,
    mean: float = math.inf,
    psnr: float | None = None,
    peak: float | None = None,
) -> Rule:
    """A rule for `compare` that allows small errors. Give at least one limit.

    Each array in each output must meet every limit by itself. Where a call returns several
    values, booleans and 32- or 64-bit integers are taken for labels, and must match exactly.

    Args:
        largest: The largest absolute error of any one value.
        mean: The largest mean absolute error.
        psnr: The lowest peak signal-to-noise ratio, in decibels. Higher is closer.
        peak: The distance from black to white, for `psnr`. By default it is 255 for uint8, and
            for other types the range of the values in the baseline's array.

    Example:
        >>> compare({"Pillow": old, "OpenCV": new}, over=paths, same=within(2, psnr=40))
    """
    named = {"{:g}": largest, "mean {:g}": mean, "{:g} dB": psnr}
    limits = [form.format(limit) for form, limit in named.items() if limit not in (None, math.inf)]
    if not limits:
        raise ValueError("within() needs a limit: largest, mean or psnr")
    return Rule(largest, mean, psnr, peak, limits=f" (limit {', '.join(limits)})")


def different(reason: str, *, measure: bool = True) -> Rule:
    """A rule for `compare` that accepts any answer, because the answers differ on purpose.

    Args:
        reason: A few words, which the table shows.
        measure: Whether to show the mean error too. Without it no output is kept in memory.

    Example:
        >>> compare({"bicubic": old, "nearest": new}, over=images, same=different("filter"))
    """
    return Rule(reason=reason, measure=measure)


class Answer(NamedTuple):
    """How a version's outputs stand to the baseline's.

    Attributes:
        kind: "identical", "close", "different on purpose", "not the same" or "not checked".
        text: The same in words, with the error and its limit.
    """

    kind: str
    text: str
