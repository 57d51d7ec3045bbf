"""Measure how far one version's outputs are from the baseline's, and judge them by a rule."""

import math
from contextlib import suppress
from enum import Enum
from itertools import zip_longest
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from .outputs import is_dataset, leaves
from .sameness import Answer, Rule, Sameness, exact

NUMBERS = np.ndarray, int, float, complex
PIECE = 262_144  # values; large arrays are compared this many at a time, to save memory


def _has_no_equality(value: Any) -> bool:
    """Such an object equals only itself, even if another holds the same data."""
    return value is not None and type(value).__eq__ is object.__eq__ and not isinstance(value, Enum)


def _are_equal(wanted: Any, got: Any) -> bool | None:
    """For anything but numbers and arrays. None if the type gives no way to tell."""
    with suppress(Exception):  # a class that holds arrays often cannot say
        if hasattr(wanted, "equals") and hasattr(got, "equals"):  # as in pandas; blanks are equal
            return wanted.equals(got)
        if wanted is not got and all(map(_has_no_equality, (wanted, got))):
            return None
        if wanted is got or type(wanted) is not type(got):
            return wanted is got
        if (equal := wanted.__eq__(got)) in (True, False):
            return bool(equal)
    return None


def error_sums(wanted: np.ndarray, got: np.ndarray) -> tuple[float, float, float]:
    """The largest absolute error, the sum of the errors, and the sum of their squares.

    NaN equals NaN. The sums are not finite if a difference has no size, as between two strings.
    """
    largest = total = squares = 0.0
    kinds = {wanted.dtype.kind, got.dtype.kind}
    pieces = np.nditer(
        (wanted, got), ["external_loop", "buffered", "refs_ok", "zerosize_ok"], buffersize=PIECE
    )
    for theirs, ours in pieces:
        unequal = (theirs != ours) & ((theirs == theirs) | (ours == ours))
        if not unequal.any():
            continue
        if not kinds.issubset("buifc"):
            return math.inf, math.inf, math.inf
        errors = abs(theirs[unequal].astype(np.result_type(theirs, float)) - ours[unequal])
        if kinds.issubset("iu"):
            errors = errors.clip(1)  # float64 cannot tell large neighbouring integers apart
        largest = max(largest, errors.max())
        total += errors.sum()
        squares += errors @ errors
    return largest, total, squares


def _peak(wanted: np.ndarray) -> float:
    """White minus black, judged from the baseline. A constant array has only its own size."""
    if wanted.dtype == np.uint8:
        return 255
    finite = wanted[np.isfinite(wanted)].real
    high = float(finite.max())
    return high - float(finite.min()) or abs(high)


def _rounded(error: float, figures: int) -> str:
    return f"{float(f'{error:.{figures}g}'):g}"


class _Error(NamedTuple):
    size: float  # more is worse
    limit: float
    words: str


def _errors_under(
    rule: Rule, wanted: np.ndarray, largest: float, total: float, squares: float
) -> list[_Error]:
    """Each error that the rule limits, from `error_sums`. The table shows the first."""
    errors = []
    if rule.psnr is not None:
        psnr = 10 * math.log10((rule.peak or _peak(wanted)) ** 2 * wanted.size / squares)
        errors.append(_Error(-psnr, -rule.psnr, f"PSNR {psnr:.0f} dB"))
    if rule.largest < math.inf:
        errors.append(_Error(largest, rule.largest, f"largest error {_rounded(largest, 3)}"))
    mean = total / wanted.size
    return [*errors, _Error(mean, rule.mean, f"mean error {_rounded(mean, 2)}")]


class Differences:
    """One version's differences from the baseline, over all the outputs added so far."""

    def __init__(self, same: Sameness) -> None:
        self._same = same
        self.rule = same if isinstance(same, Rule) else exact
        self._problem: str | None = None
        self._saw_a_value = False
        self._errors: list[_Error] = []  # one for each array that differs

    def add(self, expected: Any, actual: Any) -> str | None:
        """Compare two outputs. Returns the first difference so far that no limit allows."""
        self._problem = self._problem or self._first_problem(expected, actual)
        return self._problem

    def _first_problem(self, expected: Any, actual: Any) -> str | None:
        if callable(self._same):
            return None if self._same(expected, actual) else "refused by `same`"
        theirs = list(leaves(expected))
        self._saw_a_value |= any(leaf is not None for _, leaf in theirs)
        pairs = zip_longest(theirs, leaves(actual), fillvalue=("nothing", None))
        for (where, wanted), (place, got) in pairs:
            if where != place:
                return f"another structure, with {place} against {where}"
            if type(wanted) is type(got) and isinstance(got, int | float) and wanted == got:
                continue  # NumPy would take a hundred times as long to say so
            if isinstance(wanted, NUMBERS) and isinstance(got, NUMBERS):
                problem = self._array_problem(np.asarray(wanted), np.asarray(got), len(theirs) > 1)
            elif (equal := _are_equal(wanted, got)) is None and self.rule.reason is None:
                wanted_form = (
                    "a DataLoader of it" if is_dataset(got) else "arrays, lists or dictionaries"
                )
                raise ValueError(
                    f"The type {type(got).__name__} of {where} cannot be compared. Return "
                    f"{wanted_form}, or pass a function of two outputs as `same`."
                )
            else:
                problem = None if equal else "another value or type"
            if problem:
                return problem if where == "output" else f"{problem} in {where}"
        return None

    def _array_problem(self, wanted: np.ndarray, got: np.ndarray, one_of_many: bool) -> str | None:
        rule = self.rule
        if wanted.shape != got.shape:
            return f"shape {got.shape} against {wanted.shape}"
        if rule is exact and wanted.ndim and wanted.dtype != got.dtype:
            return f"dtype {got.dtype} against {wanted.dtype}"
        largest, total, squares = error_sums(wanted, got)
        if not total:
            return None
        if not math.isfinite(total):
            return "another value, or NaN or infinity on one side only"
        if rule.psnr is not None and not (rule.peak or _peak(wanted)):
            return "and PSNR needs `peak`, because the baseline has only zeros"
        errors = _errors_under(rule, wanted, largest, total, squares)
        for error, limit, words in errors:
            if error > limit:
                return words + rule.limits
        if one_of_many and wanted.dtype.name.endswith(("bool", "int32", "int64")):
            return f"unequal {wanted.dtype} values (taken for labels)"
        self._errors.append(errors[0])
        return None

    def answer(self) -> Answer:
        """The outcome in words: the error, which may vary with the processor, then its limit."""
        rule = self.rule
        problem = self._problem
        errors = self._errors
        if rule.reason is not None and (problem or errors or not rule.measure):
            text = f"differs ({rule.reason})"
            if problem:
                text += f", {problem}"
            elif errors:
                text += f", mean error {_rounded(fmean(error.size for error in errors), 2)}"
            return Answer("different on purpose", text)
        if problem:
            return Answer("not the same", f"not the same, {problem}")
        if callable(self._same):
            return Answer("close", "accepted by your check")
        if not self._saw_a_value:
            return Answer("not checked", "not checked: both return None")
        if errors:
            return Answer("close", f"close, {max(errors).words}{rule.limits}")
        return Answer("identical", f"identical{rule.limits}")
