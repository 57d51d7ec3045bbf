"""Put pictures, charts and machine-dependent remarks into a notebook."""

from collections.abc import Mapping, Sequence
from typing import Any

from loaderlab import Comparison
from loaderlab.display import speedups, units
from loaderlab.display.charts import bars, lines, spans
from loaderlab.display.notes import note
from loaderlab.display.style import publish

from .drawings import grid, painted, pictures, pointers

__all__ = [
    "bars", "fact", "grid", "lines", "note", "painted", "pictures", "pointers", "rounds", "spans",
    "table", "timeline",
]  # fmt: skip


def fact(statement: str, holds: bool) -> None:
    """For what only some systems can measure: tests ignore a note, and fail on the printed NO."""
    (note if holds else print)(f"{statement}: {'yes' if holds else 'NO'}")


def rounds(results: Mapping[str, Comparison], title: str) -> None:
    """Every round's ratio as a dot, under the interval."""
    publish(speedups.rounds(results, title))


def table(results: Mapping[str, Comparison]) -> None:
    """Several comparisons of the same arms, as one table."""
    first = next(iter(results.values()))
    rows = [("", "", "speed-up (95%)", "verdict", "answer")]
    for name, result in results.items():
        for arm in result.rivals:
            figures = units.ratio_with_interval(result.speedup(arm)), result.verdict(arm)
            rows.append((name * (arm == result.rivals[0]), arm, *figures, result.answer(arm).text))
    print(f"On {first.remarks.data}, against {first.baseline}:\n{units.table(rows)}")


def timeline(log: Sequence[Mapping[str, Any]], title: str) -> None:
    """Workers above the training loop. An entry has a batch, a worker and three spans of time."""
    origin = min(entry["loading"][0] for entry in log)  # after the workers have started
    rows: dict[str, list[Any]] = {f"worker {n}": [] for n in sorted({e["worker"] for e in log})}
    rows["training loop"] = []
    for entry in log:
        for kind in ("loading", "waiting", "step"):
            row = f"worker {entry['worker']}" if kind == "loading" else "training loop"
            start, stop = (1000 * (moment - origin) for moment in entry[kind])
            rows[row].append((start, stop, kind, entry["batch"] if kind == "loading" else ""))
    spans(rows, "time since loading began (ms)", title)
