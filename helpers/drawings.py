"""The lessons' pictures: images side by side, what a read touched, and a list's pointers."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.transforms import Bbox
from PIL import Image

from loaderlab.course.locations import DOCS
from loaderlab.display.style import PALETTE, STYLE, WIDTH, publish, publish_image

from .counters import WatchedFile

OUTCOME_COLOURS = {
    "correct": "white",
    "right": "white",
    "rightly refused": "white",
    "an error": PALETTE[4],
}


def diagram(name: str) -> None:
    """One of the drawings in docs/pictures. Example: `diagram("jpeg_stages")`."""
    path = DOCS / f"pictures/{name}.png"
    with Image.open(path) as image:
        publish_image(path.read_bytes(), "image/png", WIDTH, image.info["Description"])


def _panels(count: int, aspect: float, title: str, columns: int) -> tuple[Figure, Any]:
    columns, rows = min(count, columns), -(-count // columns)
    width = WIDTH if rows > 1 else min(WIDTH, max(2.5 * columns, 4))
    figure = Figure(figsize=(width, rows * (width / columns * aspect * 0.92 + 0.45) + 0.3))
    figure.suptitle(title)
    panels = figure.subplots(rows, columns, squeeze=False).ravel()
    for axes in panels:
        axes.set(xticks=[], yticks=[])
        axes.spines[:].set(visible=True, color="#BBBBBB")  # or a white image would vanish
    return figure, panels


@matplotlib.rc_context(STYLE)
def pictures(images: Mapping[str, Any], *, difference: bool = False, title: str = "") -> None:
    """Images in a row. With `difference`, a map of the last one's error against the first."""
    arrays = [np.asarray(image) for image in images.values()]
    tallest = max(array.shape[0] / array.shape[1] for array in arrays)
    count = len(arrays) + 1 if difference else len(arrays)
    figure, row = _panels(count, min(tallest, 1.1), title, columns=count)
    for axes, name, array in zip(row, images, arrays, strict=False):
        axes.imshow(array, cmap="gray", vmin=0, vmax=255, interpolation="antialiased")
        axes.set_title(name)
    if difference:
        errors = np.atleast_3d(np.abs(arrays[0].astype(float) - arrays[-1])).max(axis=2)
        drawn = row[-1].imshow(errors, cmap="cividis", vmin=0, vmax=max(errors.max(), 1))
        row[-1].set_title("size of the difference")
        figure.colorbar(drawn, cax=row[-1].inset_axes((1.04, 0, 0.05, 1)), label="error (0 to 255)")
    publish(figure, photographic=True)


@matplotlib.rc_context(STYLE)
def painted(
    masks: Mapping[str, Any], title: str, *, under: Any = None, wanted: Any = None, columns: int = 4
) -> None:
    """What each mask covers, of a picture or a blank. `wanted`, one mask or several, is boxed."""
    aspect = 0.45 if under is None else 1
    figure, panels = _panels(len(masks), aspect, title, columns)
    for axes, (name, mask) in zip(panels, masks.items(), strict=False):
        axes.imshow(np.full((1, 1, 3), 0.93) if under is None else under, extent=(0, 1, 1, 0))
        layer = np.zeros((*np.shape(mask), 4))
        layer[mask] = (*to_rgb(PALETTE[1]), 1) if under is None else 0
        layer[~mask] = 0 if under is None else (1, 1, 1, 0.87)
        axes.imshow(layer, extent=(0, 1, 1, 0), interpolation="nearest", aspect="auto")
        for line, count in zip((axes.hlines, axes.vlines), np.shape(mask), strict=True):
            if under is None and count <= 40:
                line(np.arange(1, count) / count, 0, 1, color="white", lw=1.5)
        if (box := wanted.get(name) if isinstance(wanted, Mapping) else wanted) is not None:
            places = np.argwhere(box)[:, ::-1]
            low, high = places.min(0) / box.shape[::-1], (places.max(0) + 1) / box.shape[::-1]
            if under is not None:  # so that the black line shows on a photograph
                axes.add_patch(Rectangle(low, *(high - low), fill=False, color="white", lw=3))
            axes.add_patch(Rectangle(low, *(high - low), fill=False, lw=1.3))
        axes.set(title=name, box_aspect=aspect)
    publish(figure, photographic=under is not None)


def parts_read(
    readers: Mapping[str, tuple[Callable[..., Any], Path, Any]], pixels: np.ndarray, side: int
) -> None:
    """Paint what each reader reads for a central crop. It is given with its file, and with a grid
    of the (start, size) in bytes of that file's parts."""
    corner, masks = (len(pixels) - side) // 2, {}
    for name, (crop, path, parts) in readers.items():
        with WatchedFile(path) as file:
            crop(file, corner, corner)
        mask = file.touched(*parts)
        masks[f"{name}\n{mask.sum():,} of {mask.size:,} parts"] = mask
    box = np.pad(np.ones((side, side), bool), corner)
    painted(masks, "What was read to get the crop in the box", under=pixels[::10, ::10], wanted=box)


@matplotlib.rc_context(STYLE)
def pointers(values: Sequence[float], title: str) -> None:
    """A list's floats at their real addresses, and the same numbers packed as float32."""
    figure = Figure(figsize=(WIDTH, 3))
    figure.suptitle(title)
    axes, objects = figure.subplots(), sorted(values, key=id)

    def box(left: float, row: float, width: float, colour: int, text: str = "") -> None:
        axes.add_patch(Rectangle((left, row), width, 0.5, fc=PALETTE[colour], ec="white"))
        axes.text(left + width / 2, row + 0.25, text, ha="center", va="center", size=8)

    for slot, value in enumerate(values):
        left = 38 * (rank := [*map(id, objects)].index(id(value)))
        box(8 * slot, 3, 8, 1)
        box(left, 1.5, 16, 4, "header")
        box(left + 16, 1.5, 8, 2)
        box(4 * slot, 0, 4, 2)
        axes.annotate("", (left + 4, 2), (8 * slot + 4, 3), arrowprops={"arrowstyle": "->"})
        gap = f"+{id(value) - id(objects[rank - 1]):,} bytes" if rank else "lowest address"
        axes.text(left, 1.4, gap, va="top", size=8)
    names = [
        "a buffer:\n4 bytes a value",
        "float objects:\n24 bytes each",
        "a list:\n8-byte pointers",
    ]
    axes.set_yticks([0.25, 1.75, 3.25], names)
    axes.set(xlim=(-1, 38 * len(values)), ylim=(-0.2, 3.7), xticks=[], frame_on=False)
    axes.set_xlabel(
        "Green is the number. Under each object is its distance from the one before (not to scale)."
    )
    publish(figure)


@matplotlib.rc_context(STYLE)
def grid(table: Mapping[str, Mapping[str, str]], title: str) -> None:
    """A table of outcomes by row and column, with the errors and wrong answers in colour.

    Example: `grid({"JPEG": {"Pillow": "correct", "OpenCV": "an error"}}, title)`.
    """
    figure = Figure(figsize=(WIDTH, 0.8 + 0.33 * len(table)))
    figure.suptitle(title)
    words = [list(outcomes.values()) for outcomes in table.values()]
    colours = [[OUTCOME_COLOURS.get(word, PALETTE[1]) for word in row] for row in words]
    rows, columns = list(table), list(next(iter(table.values())))
    axes = figure.subplots()
    axes.table(
        words, colours, cellLoc="center", bbox=Bbox.unit(), rowLabels=rows, colLabels=columns
    )
    axes.set_axis_off()
    publish(figure)
