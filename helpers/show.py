"""Put pictures, charts and machine-dependent remarks into a notebook."""

import os
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from loaderlab import Comparison
from loaderlab.display import units
from loaderlab.display.bars import bars
from loaderlab.display.notes import note

from .charts import lines, spans
from .drawings import diagram, grid, painted, parts_read, pictures, pointers
from .speedups import rates, rounds
from .timelines import stages, timeline, turns

__all__ = [
    "bars", "diagram", "fact", "grid", "lines", "no_warnings", "note", "painted", "parts_read",
    "pictures", "pointers", "rates", "rounds", "spans", "stages", "table", "timeline", "turns",
]  # fmt: skip


def fact(statement: str, holds: bool) -> None:
    """A lesson's test of its own finding. It prints only if that fails, which fails the tests."""
    if not holds:
        print(f"{statement}: NO")


@contextmanager
def no_warnings() -> Iterator[None]:
    """Hide Python's warnings, and those that C libraries print, inside a `with` block."""
    with warnings.catch_warnings(action="ignore"), open(os.devnull, "wb") as nowhere:
        usual = os.dup(2)
        os.dup2(nowhere.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(usual, 2)
            os.close(usual)


def table(results: Mapping[str, Comparison]) -> None:
    """Several comparisons as one table, with a row for each version after the baseline."""
    rows = [("", "baseline", "", "speed-up (95%)", "verdict", "answer")]
    for name, result in results.items():
        for arm in result.rivals:
            figures = units.ratio_with_interval(result.speedup(arm)), result.verdict(arm)
            baseline = units.duration(result.seconds(result.baseline))
            rows.append((name, baseline, arm, *figures, result.answer(arm).text))
    data = next(iter(results.values())).remarks.data
    baselines = {result.baseline for result in results.values()}
    against = baselines.pop() if len(baselines) == 1 else "the first version of each comparison"
    print(f"On {data}, against {against}:\n{units.table(rows, right=[1])}")
    for result in results.values():
        for arm, least in result.remarks.at_least.items():
            fact(f"{arm} is at least {least:,g} times as fast", result.speedup(arm).mid >= least)
