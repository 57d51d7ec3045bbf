"""Charts of speed-ups."""

from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure

from loaderlab.display import units
from loaderlab.display.style import (
    BLUE,
    GREY,
    MARKERS,
    PALETTE,
    REPORTED,
    STYLE,
    WIDTH,
    name_rows,
    new_chart,
    publish,
)
from loaderlab.timing.comparison import Comparison
from loaderlab.timing.statistics import MARGIN, Speedup

SLANTED: dict[str, Any] = {"rotation": 30, "ha": "right", "rotation_mode": "anchor"}


def _plain_ticks(axis: Axis, low: float, high: float, suffix: str = "") -> None:
    """Round numbers on a logarithmic axis, however little or much it spans."""
    span = high / low
    steps = (
        (1.0,) if span > 150 else (1.0, 2.0, 5.0) if span > 6 else (1.0, 1.5, 2.0, 3.0, 5.0, 7.0)
    )
    rounded = ticker.MaxNLocator(6, steps=[1, 2, 5, 10])
    base = 100 if span > 2e4 else 10  # every decade's label would not fit
    axis.set_major_locator(ticker.LogLocator(base, steps) if span > 2.5 else rounded)
    axis.set_minor_locator(ticker.NullLocator())
    axis.set_major_formatter(lambda value, _: f"{value:,.10g}{suffix}")


def _ratio_axis(axes: Axes, values: Sequence[float], along: str) -> None:
    """Logarithmic, so that twice and half as fast are equally far from the grey band at 1x."""
    low, high = min(*values, 1 / MARGIN), max(*values, MARGIN)
    low, high = low / (high / low) ** 0.06, high * (high / low) ** 0.13
    axes.set(**{f"{along}scale": "log", f"{along}lim": (low, high)})
    _plain_ticks(getattr(axes, f"{along}axis"), low, high, "x")
    band, line = (axes.axvspan, axes.axvline) if along == "x" else (axes.axhspan, axes.axhline)
    band(1 / MARGIN, MARGIN, color="#ECECEC", zorder=0, label="within 5% of no change")
    line(1, color=GREY, linewidth=0.8)


def _reach(speedups: Sequence[Speedup]) -> np.ndarray:
    """How far each interval reaches below its middle, and above it."""
    return np.diff(speedups).T


@matplotlib.rc_context(STYLE)
def speedups(rows: Sequence[tuple[str, Speedup, float | str | None]], label: str) -> Figure:
    """One row each: a name, a measured speed-up with its interval, and any reported figure."""
    figure, axes = new_chart("", 1.05 + 0.27 * len(rows))
    names, measured, _ = zip(*rows, strict=True)
    claims = {row: c for row, (_, _, c) in enumerate(rows) if isinstance(c, int | float)}
    mids = [speedup.mid for speedup in measured]
    axes.errorbar(
        mids,
        range(len(rows)),
        xerr=_reach(measured),
        label="measured, with 95% interval",
        fmt="o",
        capsize=3,
        markersize=5,
        color=BLUE,
    )
    if claims:
        axes.plot(
            [*claims.values()], [*claims], "D", color=REPORTED, mfc="none", ms=7, label="reported"
        )
    for row, mid in enumerate(mids):
        axes.text(1.02, row, units.ratio(mid), va="center", transform=axes.get_yaxis_transform())
    _ratio_axis(axes, [*np.ravel(measured), *claims.values()], "x")
    name_rows(axes, names)
    axes.set_xlabel(label)
    axes.grid(axis="y")
    figure.legend(loc="outside upper right", ncols=3, borderpad=0)
    return figure


@matplotlib.rc_context(STYLE)
def sweep(
    results: Mapping[Any, Comparison],
    label: str,
    reported: float | None,
    cost_per: str | None,
    title: str,
) -> None:
    """Times on the left and speed-ups on the right, against a number or a list of cases."""
    first = next(iter(results.values()))
    numeric = not isinstance(next(iter(results)), str)
    figure = Figure(figsize=(WIDTH, 3.8))
    left, right = figure.subplots(1, 2)
    places = np.array(list(results) if numeric else range(len(results)), float)
    times = {
        name: np.divide([r.seconds(name) for r in results.values()], places if cost_per else 1)
        for name in [first.baseline, *first.rivals]
    }
    shortest, longest = np.min(list(times.values())), np.max(list(times.values()))
    unit, size = (
        ("ms", 1e-3) if longest > 1e-3 else ("µs", 1e-6) if shortest > 1e-6 else ("ns", 1e-9)
    )
    extent = [reported or 1.0]
    description = []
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
            for value, place, gain in zip(results, shifted, gains, strict=True):
                text = units.ratio(gain.mid)
                if number == 1:  # the labels of several versions would cover each other
                    right.annotate(
                        text,
                        (place, gain.mid),
                        (0, 7),
                        textcoords="offset points",
                        ha="center",
                        bbox={"color": "white", "pad": 0},
                        size=8,
                    )
                description.append(f"{name} at {value}: {text}")
                extent += gain
    if reported:
        right.axhline(reported, color=REPORTED, linestyle="--", label="reported")
    quantity = f"{unit} per {cost_per}" if cost_per else f"time in {unit}"
    left.set(yscale="log", ylabel=f"{quantity} (log scale)")
    _plain_ticks(left.yaxis, shortest, longest)
    right.set(
        ylabel="speed-up (log scale)",
        title="with 95% intervals",
        xmargin=0.12,
    )
    _ratio_axis(right, extent, "y")
    labels = [f"{value:,}" if numeric else value for value in results]
    slant = SLANTED if len(labels) * max(map(len, labels)) > 38 else {}  # if they would touch
    for axes in (left, right):
        axes.grid(axis="y")
        if numeric:
            axes.set(xscale="log", xlabel=f"{label}, log scale")
            axes.minorticks_off()
        else:
            axes.set(xlim=(-0.5, len(places) - 0.5), xlabel=label)
        axes.set_xticks(places, labels, **slant)
    figure.suptitle(title)
    figure.set_label("; ".join(description))
    figure.legend(loc="outside lower center", ncols=4)
    publish(figure)


@matplotlib.rc_context(STYLE)
def rounds(results: Mapping[str, Comparison], title: str) -> None:
    """For each comparison's first rival: every round's ratio, and the interval drawn from them."""
    figure, axes = new_chart(title, 1.3 + 0.85 * len(results))
    rng, extent = np.random.default_rng(0), []
    for row, result in enumerate(results.values()):
        ratios, speedup = result.ratios(result.rivals[0]), result.speedup(result.rivals[0])
        heights = row + rng.uniform(-0.3, 0.3, len(ratios))
        (dots,) = axes.plot(ratios, heights, ".", color=PALETTE[4], ms=5, alpha=0.7, mew=0)
        bar = axes.errorbar([speedup.mid], [row], xerr=_reach([speedup]), fmt="k|", capsize=9)
        extent += [*ratios, *speedup]
    _ratio_axis(axes, extent, "x")
    name_rows(axes, results)
    axes.set_xlabel("speed-up of the second version (log scale; grey: within 5% of no change)")
    names = ["one round", "their median, with its 95% interval"]
    handles: list[Any] = [dots, bar]
    figure.legend(handles, names, loc="outside lower center", ncols=2)
    publish(figure)


@matplotlib.rc_context(STYLE)
def rates(result: Comparison, unit: str, title: str) -> None:
    """A bar for each version, in `unit` a second. "no loading" is grey, as it is only a limit.

    The intervals are those of the speed-ups. Example: `rates(result, "images", "After each fix")`.
    """
    names, first = [result.baseline, *result.rivals], 1 / result.seconds(result.baseline)
    gains = [result.speedup(name) for name in names]
    speeds = first * np.array(gains)
    figure, axes = new_chart(title, 1.2 + 0.36 * len(names))
    colours = ["#BBBBBB" if name.startswith("no loading") else BLUE for name in names]
    figures = [f"{float(f'{speed:.3g}'):,g}" for speed in speeds[:, 1]]
    labels = list(map("{}: {}".format, names, figures))
    axes.barh(labels, speeds[:, 1], 0.64, xerr=first * _reach(gains), color=colours)
    figure.set_label("; ".join(labels))
    axes.set_xlabel(f"{unit} a second (the black lines are 95% confidence intervals)")
    axes.xaxis.set_major_formatter("{x:,.10g}")
    axes.invert_yaxis()
    publish(figure)
