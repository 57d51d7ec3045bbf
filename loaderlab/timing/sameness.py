"""Is the answer still the same? Rules, and the tally of errors that they judge."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any, NamedTuple

import numpy as np

from .outputs import is_unfinished, kept, leaves, pieces


@dataclass(frozen=True)
class Rule:
    largest: float = math.inf
    mean: float = math.inf
    psnr: float | None = None
    peak: float = 255
    reason: str | None = None
    measure: bool = True

    @property
    def limits(self) -> str:
        """A tolerance in words. Empty for any other rule."""
        limits = [f"{self.largest:g}"] if 0 < self.largest < math.inf else []
        limits += [f"mean {self.mean:g}"] if self.mean < math.inf else []
        limits += [f"{self.psnr:g} dB"] if self.psnr is not None else []
        return f"limit {', '.join(limits)}" if limits else ""


exact = Rule(largest=0)
Sameness = Rule | Callable[[Any, Any], bool]


def within(
    largest: float = math.inf,
    *,
    mean: float = math.inf,
    psnr: float | None = None,
    peak: float = 255,
) -> Rule:
    """Allow this largest error, this mean error, or a PSNR in dB (white is `peak`) down to this."""
    if largest == mean == math.inf and psnr is None:
        raise ValueError("within() needs a limit: largest, mean or psnr")
    return Rule(largest, mean, psnr, peak)


def different(reason: str, *, measure: bool = True) -> Rule:
    """The outputs differ on purpose. The error is still shown, unless `measure` is False."""
    return Rule(reason=reason, measure=measure)


class Answer(NamedTuple):
    kind: str  # "identical", "close", "different on purpose" or "not the same"
    text: str  # the same in words, with the error


def _size(error: float, figures: int) -> str:
    return f"{float(f'{error:.{figures}g}'):g}"


class Tally:
    """The errors of one arm against the baseline, over all the outputs seen."""

    def __init__(self, same: Sameness) -> None:
        self.rule = same if isinstance(same, Rule) else exact
        self.by_function = None if isinstance(same, Rule) else same
        self.mismatch: str | None = None
        self.largest = self.total = self.squares = 0.0
        self.values = 0

    def add(self, expected: Any, actual: Any) -> None:
        """`expected` must be safe from later calls. `actual` is used up as it is compared."""
        if self.by_function is not None:
            if not self.by_function(expected, kept(actual) if is_unfinished(actual) else actual):
                self.mismatch = "refused by `same`"
            return
        pairs = zip_longest(leaves(expected), leaves(actual), fillvalue=("nothing", None))
        for (where, wanted), (place, got) in pairs:
            if where != place:
                self.mismatch = f"another structure, with {place} against {where}"
                break
            self._add_leaf(wanted, got, where)

    def _add_leaf(self, wanted: Any, got: Any, where: str) -> None:
        if not isinstance(wanted, np.ndarray | int) or not isinstance(got, np.ndarray | int):
            if type(wanted) is not type(got) or wanted != got:
                self.mismatch = f"{where} has another value"
            return
        wanted, got = np.asarray(wanted), np.asarray(got)
        if wanted.shape != got.shape:
            self.mismatch = f"shape {got.shape} against {wanted.shape}"
        elif wanted.dtype != got.dtype and wanted.ndim and self.rule is exact:
            self.mismatch = f"dtype {got.dtype} against {wanted.dtype}"
        else:
            for pair in pieces(wanted, got):
                self._add_values(*pair, where=where)

    def _add_values(self, wanted: np.ndarray, got: np.ndarray, *, where: str) -> None:
        self.values += wanted.size
        unequal = wanted != got
        if not unequal.any():
            return
        if wanted.dtype.kind not in "buifc" or got.dtype.kind not in "buifc":
            self.mismatch = f"{where} has another value"
            return
        wanted, got = wanted[unequal], got[unequal]
        both_nan = np.isnan(wanted) & np.isnan(got)
        wide = np.result_type(wanted, got, np.float64)
        errors = np.abs(wanted[~both_nan].astype(wide) - got[~both_nan])
        if wanted.dtype.kind in "iu" and got.dtype.kind in "iu":
            errors = errors.clip(1)  # float64 cannot tell large neighbouring integers apart
        if not np.isfinite(errors).all():
            self.mismatch = "NaN or infinity in one output only"
        elif errors.size:
            self.largest = max(self.largest, float(errors.max()))
            self.total += float(errors.sum())
            self.squares += float(errors @ errors)

    @property
    def psnr(self) -> float:
        power = self.squares / max(self.values, 1)
        return 10 * math.log10(self.rule.peak**2 / power) if power else math.inf

    @property
    def kind(self) -> str:
        rule = self.rule
        if rule.reason is not None and (self.mismatch or self.largest or not rule.measure):
            return "different on purpose"
        if self.mismatch or self.largest > rule.largest:
            return "not the same"
        if self.total / max(self.values, 1) > rule.mean or self.psnr < (rule.psnr or -math.inf):
            return "not the same"
        return "close" if self.largest or self.by_function else "identical"

    def answer(self) -> Answer:
        return Answer(self.kind, str(self))

    def __str__(self) -> str:
        """The error, which may vary with the processor, and then its limit, which does not."""
        rule, limit = self.rule, f" ({self.rule.limits})" if self.rule.limits else ""
        if self.kind == "identical":
            return f"identical{limit}"
        if self.by_function and not self.mismatch:
            return "accepted by your check"
        if self.mismatch or not rule.measure:
            error, limit = self.mismatch, ""
        elif rule.psnr is not None:
            error = f"PSNR {self.psnr:.0f} dB"
        elif rule.largest < math.inf:
            error = f"largest error {_size(self.largest, 3)}"
        else:
            error = f"mean error {_size(self.total / self.values, 2)}"
        if rule.reason is not None:
            return f"differs ({rule.reason})" + (f", {error}" if error else "")
        return f"{self.kind}, {error}{limit}"
