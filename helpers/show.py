"""Put bars, pictures and machine-dependent remarks into a notebook."""

from collections.abc import Mapping
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from loaderlab import charts, units
from loaderlab.notes import note

__all__ = ["bars", "note", "pictures"]


def bars(values: Mapping[str, float], label: str) -> None:
    """One bar for each value. `label` names the quantity and its unit."""
    with matplotlib.rc_context(charts.STYLE):
        figure = Figure(figsize=(charts.WIDTH, 0.75 + 0.29 * len(values)))
        axes = figure.subplots()
        drawn = axes.barh(list(values), list(values.values()), 0.62, color=charts.BLUE)
        figures = [
            f"{v:,}" if isinstance(v, int) else units.three_figures(v) for v in values.values()
        ]
        axes.bar_label(drawn, figures, padding=4)
        axes.set(xlabel=label, xlim=(0, max(values.values()) * 1.15 or 1))
        axes.invert_yaxis()
        charts.publish(figure)


def pictures(images: Mapping[str, Any], *, difference: bool = False) -> None:
    """Images in a row. With `difference`, a map of the last one's error against the first."""
    with matplotlib.rc_context(charts.STYLE):
        arrays = {title: np.asarray(image) for title, image in images.items()}
        first, last = (list(arrays.values())[end] for end in (0, -1))
        panels = len(arrays) + difference
        width = min(charts.WIDTH, 2.5 * panels)
        tallest = max(array.shape[0] / array.shape[1] for array in arrays.values())
        figure = Figure(figsize=(width, width / panels * min(tallest, 1.1) * 0.92 + 0.35))
        row = figure.subplots(1, panels, squeeze=False)[0]
        for axes, (title, array) in zip(row, arrays.items(), strict=False):
            axes.imshow(array, cmap="gray", vmin=0, vmax=255, interpolation="antialiased")
            axes.set_title(title)
        if difference:
            errors = np.atleast_3d(np.abs(first.astype(float) - last)).max(axis=2)
            drawn = row[-1].imshow(errors, cmap="cividis", vmin=0, vmax=max(errors.max(), 1))
            row[-1].set_title("difference")
            figure.colorbar(drawn, ax=row[-1], shrink=0.8, label="levels of 255")
        for axes in row:
            axes.set(xticks=[], yticks=[])
            axes.spines[:].set(visible=True, color="#BBBBBB")  # or a white image would vanish
        charts.publish(figure, photographic=True)
