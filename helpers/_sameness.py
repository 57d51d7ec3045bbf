"""Is the answer still the same? Rules, and the tally of errors that they judge."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import Image

Leaves = list[tuple[str, Any]]


@dataclass(frozen=True)
class Rule:
    largest: float = math.inf
    mean: float = math.inf
    psnr: float | None = None
    peak: float = 255
    reason: str | None = None
    measure: bool = True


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


def leaves(output: Any, where: str = "output") -> Iterator[tuple[str, Any]]:
    """Flatten an output. Arrays are copied, or arms that share a buffer would always agree."""
    if isinstance(output, Mapping):
        for key in sorted(output, key=repr):
            yield from leaves(output[key], f"{where}[{key!r}]")
    elif isinstance(output, list | tuple | Iterator):
        for number, item in enumerate(output):
            yield from leaves(item, f"{where}[{number}]")
    elif hasattr(output, "detach"):
        tensor = output.detach().cpu().resolve_conj()
        yield where, np.array((tensor.float() if "bfloat" in str(tensor.dtype) else tensor).numpy())
    elif isinstance(output, Image.Image) and output.mode == "P":
        yield where, np.array(output.convert("RGBA"))
    elif isinstance(output, Image.Image | float) or hasattr(output, "__array__"):
        yield where, np.array(output)
    else:
        yield where, output


def _size(error: float, figures: int) -> str:
    # Below this lies float32's rounding, whose digits vary from one processor to another.
    return "under 1e-05" if error < 1e-5 else f"{float(f'{error:.{figures}g}'):g}"


class Tally:
    """The errors of one arm against the baseline, over all the outputs seen."""

    def __init__(self, same: Sameness) -> None:
        self.rule = same if isinstance(same, Rule) else exact
        self.by_function = None if isinstance(same, Rule) else same
        self.mismatch: str | None = None
        self.largest = self.total = self.squares = 0.0
        self.values = 0

    def add(self, expected: Leaves, actual: Leaves) -> None:
        if [where for where, _ in expected] != [where for where, _ in actual]:
            self.mismatch = f"another structure, of {len(actual)} parts against {len(expected)}"
            return
        for (where, wanted), (_, got) in zip(expected, actual, strict=True):
            if not isinstance(wanted, np.ndarray | int) or not isinstance(got, np.ndarray | int):
                if type(wanted) is not type(got) or wanted != got:
                    self.mismatch = f"{where} has another value"
                continue
            wanted, got = np.asarray(wanted), np.asarray(got)
            if wanted.shape != got.shape:
                self.mismatch = f"shape {got.shape} against {wanted.shape}"
            elif wanted.dtype != got.dtype and wanted.ndim and self.rule is exact:
                self.mismatch = f"dtype {got.dtype} against {wanted.dtype}"
            else:
                self._add_values(wanted.ravel(), got.ravel(), where)

    def _add_values(self, wanted: np.ndarray, got: np.ndarray, where: str) -> None:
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
        """One of "identical", "close", "different on purpose" and "not the same"."""
        rule = self.rule
        if rule.reason is not None and (self.mismatch or self.largest or not rule.measure):
            return "different on purpose"
        if self.mismatch or self.largest > rule.largest:
            return "not the same"
        if self.total / max(self.values, 1) > rule.mean or self.psnr < (rule.psnr or -math.inf):
            return "not the same"
        return "close" if self.largest or self.by_function else "identical"

    def __str__(self) -> str:
        if self.kind == "identical":
            return "identical"
        if self.by_function and not self.mismatch:
            return "accepted by your check"
        if self.mismatch or not self.rule.measure:
            error = self.mismatch
        elif self.rule.psnr is not None:
            error = "PSNR over 60 dB" if self.psnr > 60 else f"PSNR {self.psnr:.0f} dB"
        elif self.rule.largest < math.inf:
            error = f"largest error {_size(self.largest, 3)}"
        else:
            error = f"mean error {_size(self.total / self.values, 2)}"
        if self.rule.reason is not None:
            return f"differs ({self.rule.reason})" + (f", {error}" if error else "")
        return f"{self.kind}, {error}"
