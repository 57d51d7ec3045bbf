"""One style for every chart, and a compact way to put a chart into a notebook."""

import io
from collections.abc import Collection
from typing import Any

import matplotlib
from cycler import cycler
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from PIL import Image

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
    "figure.titlesize": 10.5,
    "figure.titleweight": "bold",
    "figure.facecolor": "white",
    "figure.figsize": (WIDTH, 2.8),
    "font.size": 9.5,
    "legend.frameon": False,
}


def apply_style() -> None:
    matplotlib.rcParams.update(STYLE)


def new_chart(title: str, height: float) -> tuple[Figure, Axes]:
    """A figure of the course's width, with one pair of axes. `height` is in inches."""
    figure = Figure(figsize=(WIDTH, height))
    figure.suptitle(title)
    return figure, figure.subplots()


def name_rows(axes: Axes, names: Collection[str]) -> None:
    """Label the rows 0, 1, 2 and so on, from the top down."""
    axes.set(yticks=range(len(names)), yticklabels=list(names), ylim=(len(names) - 0.5, -0.5))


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


def publish_image(data: bytes, kind: str, inches: float, description: str) -> None:
    from IPython import display

    details = {"width": round(inches * 96), "alt": description}
    display.display({kind: data}, metadata={kind: details}, raw=True)


def publish(figure: Figure, *, photographic: bool = False) -> None:
    """Its description has its titles, and its label, in which a chart lists its values."""
    labels = [label for axes in figure.axes for label in (axes.get_title(), axes.get_xlabel())]
    labels = [*dict.fromkeys([figure.get_suptitle(), *labels, str(figure.get_label())])]
    kind = "image/jpeg" if photographic else "image/png"
    data = encode(figure, photographic=photographic)
    publish_image(data, kind, figure.get_figwidth(), "; ".join(filter(None, labels)))
