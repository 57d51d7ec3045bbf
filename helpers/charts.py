"""Charts for a lesson: lines, and spans along an axis."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import starmap
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib.colors import to_rgb
from matplotlib.patches import Patch

from loaderlab.display import units
from loaderlab.display.style import GREY, MARKERS, PALETTE, STYLE, name_rows, new_chart, publish

WASTE = ("waiting", "thrown away", "repeated")  # a kind of span with one of these words is orange
ORANGE, BROWN = PALETTE[1], "#6B4200"


class Span(NamedTuple):
    """One box in a row of `spans`. Its text is written in it if there is room."""

    start: float
    stop: float
    kind: str
    text: object = ""


@matplotlib.rc_context(STYLE)
def lines(
    series: Mapping[str, Any], xlabel: str, ylabel: str, title: str, *, dots: bool = False
) -> None:
    """Each series is a sequence of heights, or a mapping from x to height."""
    figure, axes = new_chart(title, 3.2)
    description = []
    for number, (name, points) in enumerate(series.items()):
        points = points if isinstance(points, Mapping) else dict(enumerate(points))
        marker = "." if dots else MARKERS[number % len(MARKERS)] + "-"
        marked = 1 if dots else (number, len(points) // 16 + 1)
        axes.plot([*points], [*points.values()], marker, label=name, ms=4, markevery=marked)
        description.append(f"{name} ends at {[*points.values()][-1]:.1f}")
    figure.set_label("; ".join(description))
    axes.set(xlabel=xlabel, ylabel=ylabel)
    axes.set_ylim(bottom=min(0, axes.get_ylim()[0]))
    axes.xaxis.set_major_formatter("{x:,.10g}")
    axes.grid(axis="y")
    if len(series) > 1:
        figure.legend(loc="outside lower center", ncols=min(len(series), 4))
    publish(figure)


def _colours(kinds: Sequence[str]) -> dict[str, str]:
    """A second kind of waste is a much darker orange."""
    for_waste = iter([ORANGE, BROWN])
    for_the_rest = iter(colour for colour in PALETTE if colour not in (ORANGE, PALETTE[5]))
    return {
        kind: next(for_waste if any(word in kind for word in WASTE) else for_the_rest, GREY)
        for kind in kinds
    }


def _describe(name: str, row: Sequence[tuple[Any, ...]]) -> str:
    totals: dict[str, float] = defaultdict(float)
    for start, stop, kind, *_ in row:
        totals[kind] += stop - start
    return "; ".join(f"{name}, {kind}: {units.three_figures(n)}" for kind, n in totals.items())


@matplotlib.rc_context(STYLE)
def spans(
    rows: Mapping[str, Sequence[tuple[Any, ...]]],
    label: str,
    title: str,
    *,
    marks: Mapping[str, float] | None = None,
    limit: float | None = None,
    ticks: bool = True,
) -> None:
    """A timeline, or a map of memory. Kinds get a colour each; `marks` are measured totals.

    Each row holds tuples of start, stop, kind and, if wanted, a text. Boxes that are numbered need
    no `ticks`.
    """
    every = [Span(*span) for row in rows.values() for span in row]
    kinds = list(dict.fromkeys(span.kind for span in every))
    kinds = sorted(kinds) if all(kind[-1].isdigit() for kind in kinds) else kinds
    colours = _colours(kinds)
    end = limit or max([span.stop for span in every] + [*(marks or {}).values()])
    tall = any("\n" in str(span.text) for span in every)
    figure, axes = new_chart(title, 1.3 + (0.6 if tall else 0.33) * len(rows))
    for place, row in enumerate(rows.values()):
        shown = [span for span in starmap(Span, row) if span.start < end and span.stop >= 0]
        boxes = [(start, max(stop - start, end / 900)) for start, stop, *_ in shown]  # never unseen
        fills = [colours[span.kind] for span in shown]
        edges = [0.6 if width > end / 100 else 0 for _, width in boxes]
        axes.broken_barh(boxes, (place - 0.39, 0.78), facecolors=fills, ec="white", lw=edges)
        for span, (start, width), fill in zip(shown, boxes, fills, strict=True):
            if span.stop <= end and 0 < min(len(str(span.text)), 6) < 65 * width / end:
                ink = "white" if np.mean(to_rgb(fill)) < 0.42 else "black"
                axes.text(
                    start + width / 2, place, str(span.text), ha="center", va="center", color=ink
                )
    figure.set_label("; ".join(map(_describe, rows, rows.values())))
    handles: list[Any] = [Patch(color=colour, label=kind) for kind, colour in colours.items()]
    if marks:
        places = [list(rows).index(name) for name in marks]
        handles += axes.plot([*marks.values()], places, "k|", ms=24, mew=2, label="measured peak")
    name_rows(axes, rows)
    axes.set(xlabel=label, xlim=(0, end * (1 if limit else 1.01)))
    axes.tick_params(bottom=ticks, labelbottom=ticks)
    figure.legend(handles=handles, loc="outside lower center", ncols=5, markerscale=0.5)
    publish(figure)
