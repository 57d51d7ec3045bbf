"""A bar chart for a notebook."""

from collections.abc import Mapping

import matplotlib

from . import units
from .style import BLUE, STYLE, new_chart, publish


@matplotlib.rc_context(STYLE)
def bars(values: Mapping[str, float], label: str, title: str = "") -> None:
    """One bar for each value. `label` names the quantity and its unit."""
    figure, axes = new_chart(title, 1.05 + 0.29 * len(values))
    drawn = axes.barh(list(values), list(values.values()), 0.62, color=BLUE)
    figures = [f"{v:,}" if isinstance(v, int) else units.three_figures(v) for v in values.values()]
    axes.bar_label(drawn, figures, padding=4)
    figure.set_label("; ".join(map("{}: {}".format, values, figures)))
    axes.set(xlabel=label, xlim=(0, max(values.values()) * 1.15 or 1))
    axes.locator_params(axis="x", integer=all(isinstance(v, int) for v in values.values()))
    axes.invert_yaxis()
    publish(figure)
