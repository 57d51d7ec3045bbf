"""Figures as text. notebooks/conftest.py masks exactly these shapes when outputs are compared."""

import math
from collections.abc import Sequence


def three_figures(value: float) -> str:
    """Rounded by at most 1%, so that printed figures can be divided."""
    if 0 < value < 0.5:
        return f"{value:.{2 - math.floor(math.log10(value))}f}"
    decimals = 0 if value >= 99.95 else 1 if value >= 9.995 else 2
    return f"{value:,.{decimals}f}"


def duration(seconds: float) -> str:
    for unit, size in (("s", 1.0), ("ms", 1e-3), ("µs", 1e-6)):
        if seconds >= size:
            return f"{three_figures(seconds / size)} {unit}"
    return f"{three_figures(seconds / 1e-9)} ns"


def ratio(value: float) -> str:
    return f"{three_figures(value)}x"


def ratio_with_interval(speedup: tuple[float, float, float]) -> str:
    low, mid, high = speedup
    return f"{ratio(mid)} ({three_figures(low)}-{three_figures(high)})"


def claim(reported: float | str | None) -> str:
    return "-" if reported is None else reported if isinstance(reported, str) else ratio(reported)


def megabytes(count: float) -> str:
    return f"{three_figures(count / 1e6)} MB" if count >= 1e4 else f"{count:,.0f} bytes"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def table(rows: Sequence[Sequence[str]], right: Sequence[int] = ()) -> str:
    """Pad cells into columns. Those numbered in `right` are aligned right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join(
            cell.rjust(width) if number in right else cell.ljust(width)
            for number, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in rows
    )
