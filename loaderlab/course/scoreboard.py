"""One run's findings as rows of text."""

from ..display import units
from .results import Run

HEADINGS = ("finding", "reported", "measured here (95%)", "verdict", "same answer")


def rows(run: Run) -> list[tuple[str, ...]]:
    """One row for each finding, with the columns of `HEADINGS`."""
    return [
        (
            f"{m.lesson[:2]} {m.finding}",
            units.claim(m.reported),
            units.ratio_with_interval(m.speedup),
            m.verdict,
            m.same,
        )
        for m in run.findings()
    ]


def text(run: Run) -> str:
    """The table that `loaderlab run` ends with."""
    found = rows(run)
    return units.table([HEADINGS, *found]) if found else "These lessons have no scoreboard rows."
