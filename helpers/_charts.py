"""The course's chart style, and its charts of speed-ups."""

import io
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import matplotlib
import numpy as np
from cycler import cycler
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from PIL import Image

from . import _units
from ._statistics import MARGIN, Speedup

if TYPE_CHECKING:
    from ._compare import Comparison

# Okabe and Ito's palette, which colour-blind readers can tell apart.
PALETTE = ["#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#000000"]
BLUE, REPORTED, GREY = PALETTE[0], PALETTE[5], "#666666"
MARKERS = "os^vPX*"
WIDTH, DPI = 7.6, 170
STYLE: dict[Any, Any] = {
    "axes.prop_cycle": cycler(color=PALETTE),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 10,
    "axes.axisbelow": True,
    "grid.color": "#E4E4E4",
    "figure.constrained_layout.use": True,
    "figure.constrained_layout.h_pad": 0.07,
    "figure.constrained_layout.w_pad": 0.08,
    "figure.facecolor": "white",
    "figure.figsize": (WIDTH, 2.8),
    "font.size": 9.5,
    "legend.frameon": False,
}


def apply_style() -> None:
    matplotlib.rcParams.update(STYLE)


def encode(figure: Figure, *, photographic: bool = False) -> bytes:
    """A palette PNG, or a JPEG for photographs: a fraction of the size of matplotlib's own."""
    raw, packed = io.BytesIO(), io.BytesIO()
    figure.savefig(raw, format="png", dpi=130 if photographic else DPI, facecolor="white")
    image = Image.open(raw).convert("RGB")
    if photographic:
        image.save(packed, "JPEG", quality=85, subsampling=0)
    else:
        image.quantize(256, Image.Quantize.MAXCOVERAGE).save(packed, "PNG")
    return packed.getvalue()


def publish(figure: Figure, *, photographic: bool = False) -> None:
    from IPython import display

    labels = [label for axes in figure.axes for label in (axes.get_title(), axes.get_xlabel())]
    kind = "image/jpeg" if photographic else "image/png"
    details = {"width": round(figure.get_figwidth() * 96), "alt": "; ".join(filter(None, labels))}
    display.display(
        {kind: encode(figure, photographic=photographic)}, metadata={kind: details}, raw=True
    )


def plain_ticks(axis: Axis, low: float, high: float, suffix: str = "") -> None:
    """Round numbers on a logarithmic axis, however little or much it spans."""
    span = high / low
    steps = (
        (1.0,) if span > 150 else (1.0, 2.0, 5.0) if span > 6 else (1.0, 1.5, 2.0, 3.0, 5.0, 7.0)
    )
    rounded = ticker.MaxNLocator(6, steps=[1, 2, 5, 10])
    axis.set_major_locator(ticker.LogLocator(subs=steps) if span > 2.5 else rounded)
    axis.set_minor_locator(ticker.NullLocator())
    if span > 2e4:  # every decade's label would not fit
        axis.set_major_locator(ticker.LogLocator(base=100))
    axis.set_major_formatter(lambda value, _: f"{value:,.10g}{suffix}")


def _ratio_axis(axes: Axes, values: Sequence[float], along: str, room: float = 0.06) -> None:
    """Logarithmic, so that twice and half as fast are equally far from the grey band at 1x."""
    low, high = min(*values, 1 / MARGIN), max(*values, MARGIN)
    low, high = low / (high / low) ** 0.06, high * (high / low) ** room
    axes.set(**{f"{along}scale": "log", f"{along}lim": (low, high)})
    plain_ticks(getattr(axes, f"{along}axis"), low, high, "x")
    band, line = (axes.axvspan, axes.axvline) if along == "x" else (axes.axhspan, axes.axhline)
    band(1 / MARGIN, MARGIN, color="#ECECEC", zorder=0)
    line(1, color=GREY, linewidth=0.8)


def _reach(speedups: Sequence[Speedup]) -> list[list[float]]:
    return [[s.mid - s.low for s in speedups], [s.high - s.mid for s in speedups]]


@matplotlib.rc_context(STYLE)
def speedups(rows: Sequence[tuple[str, Speedup, float | str | None]], label: str) -> Figure:
    """One row each: a name, a measured speed-up with its interval, and any reported figure."""
    figure = Figure(figsize=(WIDTH, 1.05 + 0.27 * len(rows)))
    axes = figure.subplots()
    names, measured, _ = zip(*rows, strict=True)
    claims = {row: c for row, (_, _, c) in enumerate(rows) if isinstance(c, int | float)}
    mids, places = [speedup.mid for speedup in measured], range(len(rows))
    style: dict[str, Any] = {"fmt": "o", "capsize": 3, "markersize": 5, "color": BLUE}
    axes.errorbar(mids, places, xerr=_reach(measured), label="measured, with 95% interval", **style)
    if claims:
        axes.plot(
            [*claims.values()], [*claims], "D", color=REPORTED, mfc="none", ms=7, label="reported"
        )
    for row, mid in enumerate(mids):
        axes.text(1.02, row, _units.ratio(mid), va="center", transform=axes.get_yaxis_transform())
    _ratio_axis(axes, [*np.ravel(measured), *claims.values()], "x")
    axes.set_yticks(places, names)
    axes.set(ylim=(len(rows) - 0.4, -0.6), xlabel=label)
    axes.grid(axis="y")
    figure.legend(loc="outside upper right", ncols=2, borderpad=0)
    return figure


@matplotlib.rc_context(STYLE)
def sweep(
    results: Mapping[Any, "Comparison"], label: str, reported: float | None, cost_per: str | None
) -> Figure:
    """Times on the left and speed-ups on the right, against a number or a list of cases."""
    first = next(iter(results.values()))
    numeric = not isinstance(next(iter(results)), str)
    figure = Figure(figsize=(WIDTH, 3.3 if numeric else 3.6))
    left, right = figure.subplots(1, 2)
    places = np.array(list(results) if numeric else range(len(results)), float)
    times = {name: np.array([r.seconds(name) for r in results.values()]) for name in first._seconds}
    times = {name: seconds / (places if cost_per else 1) for name, seconds in times.items()}
    shortest, longest = np.min(list(times.values())), np.max(list(times.values()))
    unit, size = (
        ("ms", 1e-3) if longest > 1e-3 else ("µs", 1e-6) if shortest > 1e-6 else ("ns", 1e-9)
    )
    extent = [reported or 1.0]
    for number, name in enumerate(times):
        style: dict[str, Any] = {
            "color": PALETTE[(number - 1) % len(PALETTE)] if number else GREY,
            "marker": MARKERS[number % len(MARKERS)],
            "linestyle": "-" if numeric else "none",
            "markersize": 4.5,
        }
        shifted = places + (0 if numeric else 0.12 * (number - (len(times) - 1) / 2))
        left.plot(shifted, times[name] / size, label=name, **style)
        if number:
            gains = [result.speedup(name) for result in results.values()]
            right.errorbar(shifted, [g.mid for g in gains], _reach(gains), capsize=2, **style)
            extent += list(np.ravel(gains))
    if reported:
        right.axhline(reported, color=REPORTED, linestyle="--", linewidth=1, label="reported")
    left.set(yscale="log", ylabel=f"{unit} per {cost_per}" if cost_per else f"time ({unit})")
    plain_ticks(left.yaxis, shortest, longest)
    right.set(ylabel="speed-up, with 95% interval")
    _ratio_axis(right, extent, "y")
    for axes in (left, right):
        axes.set(xlabel=label)
        axes.grid(axis="y")
        if numeric:
            axes.set(xscale="log")
            plain_ticks(axes.xaxis, places.min(), places.max())
            if places.max() < 10:
                axes.set_xticks(places)
        else:
            axes.set_xticks(places, list(results), rotation=30, ha="right", rotation_mode="anchor")
            axes.set_xlim(-0.5, len(places) - 0.5)
    figure.legend(loc="outside upper center", ncols=min(len(times) + bool(reported), 5))
    return figure
