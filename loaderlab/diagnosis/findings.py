"""What diagnose recognises, in words."""

from typing import NamedTuple


class Finding(NamedTuple):
    fault: str
    lesson: str
    evidence: str  # three lines: the place, what was measured there, and the remedy


def finding(fault: str, lesson: str, place: object, measured: str, remedy: str) -> Finding:
    return Finding(fault, lesson, f"{place}\n{measured}\n{remedy}")


def size(count: float) -> str:
    for unit, step in (("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if count >= step:
            return f"{count / step:,.{int(count < 10 * step)}f} {unit}"
    return f"{count:.0f} bytes"


def percent(share: float) -> str:
    return "under 1%" if share < 0.005 else f"{min(share, 1):.0%}"
