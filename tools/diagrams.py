"""Draw the diagrams in docs/pictures. They explain ideas, and hold no measurements.

python tools/diagrams.py
"""

import io
import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from PIL import Image, PngImagePlugin
from scipy.fft import dctn

from loaderlab.course.catalogue import ENTRIES
from loaderlab.course.locations import DOCS, PHOTOGRAPHS
from loaderlab.display import style

BLUE, ORANGE, GREEN, GREY = "#BFE0F5", "#F7CF7C", "#B4E3D3", "#E8E8E8"
PATH = {
    "Disk": "The files, on a local drive or in remote storage.",
    "Page cache": "Recently read files, which the operating\nsystem keeps in memory.",
    "Decode": "The worker reads the bytes, and turns them\ninto an array.",
    "Transform": "The array is resized, cropped and augmented.",
    "Collate": "Samples are stacked into a batch.",
    "Main process": "The batch leaves the worker, and reaches\nthe training loop.",
    "GPU": "The batch is copied, and the model takes a step.",
}


def canvas(title: str, height: float) -> tuple[Figure, Axes]:
    """Axes that count tenths of an inch, from the top left."""
    figure = Figure(figsize=(style.WIDTH, height / 10 + 0.35))
    figure.suptitle(title)
    axes = figure.subplots()
    axes.set(xlim=(-0.3, 76.3), ylim=(height, 0))
    axes.set_axis_off()
    return figure, axes


def box(axes: Axes, place: tuple[float, ...], colour: str, text: str = "", **font: Any) -> None:
    left, top, width, height = place
    axes.add_patch(Rectangle((left, top), width, height, fc=colour, ec="#777777", lw=0.6))
    axes.text(left + width / 2, top + height / 2, text, ha="center", va="center", **font)


def arrow(axes: Axes, start: tuple[float, float], end: tuple[float, float]) -> None:
    axes.annotate("", end, start, arrowprops={"arrowstyle": "->", "shrinkA": 0, "shrinkB": 0})


def save(figure: Figure, name: str, description: str) -> None:
    details = PngImagePlugin.PngInfo()
    details.add_text("Description", f"{figure.get_suptitle()}. {description}")
    image = Image.open(io.BytesIO(style.encode(figure)))
    image.save(DOCS / f"pictures/{name}.png", pnginfo=details)


@rc_context(style.STYLE)
def sample_path() -> None:
    figure, axes = canvas("The path of one sample, from the disk to the GPU", 46)
    axes.text(59, 1.5, "Lessons", weight="bold", va="center")
    for row, (stage, meaning) in enumerate(PATH.items()):
        numbers = [name[:2] for name, entry in ENTRIES.items() if stage in entry["stages"]]
        lessons = textwrap.fill(", ".join(numbers), 16)
        top = 3.5 + 6.2 * row
        box(axes, (6, top, 13, 4.2), ORANGE if 2 <= row <= 4 else BLUE, stage, weight="bold")
        axes.text(21, top + 2.1, meaning, va="center")
        axes.text(59, top + 2.1, lessons, va="center")
        if row:
            arrow(axes, (12.5, top - 2), (12.5, top))
    box(axes, (0, 15.9, 4.5, 16.6), ORANGE, "In each worker\nprocess", rotation=90)
    stages = ", ".join(PATH)
    save(figure, "sample_path", f"The stages, in order: {stages}.")


@rc_context(style.STYLE)
def jpeg_stages() -> None:
    figure, axes = canvas("The stages of JPEG decoding, and how much of each you can skip", 45)
    eye = Image.open(PHOTOGRAPHS / "chelsea.png").crop((140, 85, 204, 149))
    brightness, *colour = eye.convert("YCbCr").split()
    blocks = (np.asarray(brightness) - 128.0).reshape(8, 8, 8, 8)
    frequencies = np.log1p(abs(dctn(blocks, axes=(1, 3), norm="ortho") / 8).round()).reshape(64, 64)
    results: list[Any] = [
        ("1. Huffman\ndecoding", "frequencies, for\neach 8 × 8 block", [frequencies]),
        ("2. Inverse DCT", "brightness, and two\ncolour channels", [brightness, *colour]),
        ("3. Chroma\nupsampling", "the two colour\nchannels, enlarged", colour),
        ("4. Colour\nconversion", "RGB pixels", [eye]),
    ]
    places: list[Any] = [
        [(2.5, 6, 9)],
        [(0.3, 6, 9), (9.5, 6, 4.4), (9.5, 10.6, 4.4)],
        [(0, 5.6, 9), (4.6, 6.4, 9)],
        [(2.5, 6, 9)],
    ]
    for column, (stage, result, images) in enumerate(results):
        left = 16.5 + 15.1 * column
        box(axes, (left, 0.3, 13.6, 4.7), GREY, stage, weight="bold")
        arrow(axes, (left - 1.5, 2.6), (left, 2.6))
        axes.text(left + 7, 15.7, result, ha="center", va="top", size=9)
        for image, (x, y, side) in zip(images, places[column], strict=True):
            extent = (left + x, left + x + side, y + side, y)
            axes.imshow(image, cmap="gray", extent=extent, aspect="auto", interpolation="nearest")
    box(axes, (0, 0.3, 15, 4.7), "white", "The file's\ncompressed bytes")
    axes.text(0, 10.5, "What each\nstage produces", va="center")
    axes.text(46, 20.5, "How much each stage must process", ha="center", va="center", weight="bold")
    every, fewer, crop = (
        ("the whole image", ORANGE),
        ("fewer pixels", BLUE),
        ("only the crop", BLUE),
    )
    ways = {
        "Full decode": [every] * 4,
        "Reduced scale\n(this lesson)": [every, fewer, fewer, fewer],
        "Partial decode\n(a crop)": [("down to the\ncrop's last row", ORANGE), *[crop] * 3],
        "A crop, with restart\nmarkers (lesson 04)": [crop] * 4,
    }
    for row, (way, work) in enumerate(ways.items()):
        axes.text(0, 24.2 + 5.8 * row, way, va="center")
        for column, (amount, fill) in enumerate(work):
            box(axes, (16.5 + 15.1 * column, 21.7 + 5.8 * row, 13.6, 5), fill, amount, size=9)
    axes.set(xlim=(-0.3, 76.3), ylim=(45, 0))
    summary = "Reduced scale shortens stages 2 to 4. Only restart markers let a crop skip stage 1."
    save(figure, "jpeg_stages", f"Huffman decoding, inverse DCT, upsampling, colour. {summary}")


@rc_context(style.STYLE)
def fresh_memory() -> None:
    figure, axes = canvas("Writing one array into three kinds of memory (not to scale)", 25)
    kinds = {
        "Fresh memory,\n4 kB pages": (24, "One page fault for every 4 kB: 256 for each megabyte."),
        "Fresh memory,\n2 MB huge pages": (2, "Few page faults. The pages must still be zeroed."),
        "Reused memory": (0, "The process has these pages already, so it only writes."),
    }
    for row, (kind, (pages, meaning)) in enumerate(kinds.items()):
        top = 2 + 8 * row
        axes.text(0, top + 1.5, kind, va="center", weight="bold")
        box(axes, (17, top, 48, 3), BLUE)
        for left in np.linspace(17, 65, pages, endpoint=False):
            box(axes, (left, top, 48 / pages, 3), ORANGE)
            axes.plot(left + 0.6, top - 0.7, "kv", ms=4)
        axes.text(17, top + 4.6, meaning, va="center")
    axes.text(66, 1.3, "▼ page fault", va="center", size=9)
    save(figure, "fresh_memory", " ".join(meaning for _, meaning in kinds.values()))


@rc_context(style.STYLE)
def copy_on_write() -> None:
    figure, axes = canvas("The pages that hold a dataset, after fork", 23)
    cases = {"Just after fork": 0, "After reading a list": 4, "After reading an array": 0}
    meanings = (
        "Both processes use\nthe same pages.",
        "Each page holds reference\ncounts, so each was copied.",
        "Nothing was written,\nso nothing was copied.",
    )
    for column, (case, copied) in enumerate(cases.items()):
        left = 26 * column
        axes.text(left + 12, 1, case, ha="center", va="center", weight="bold")
        for place, process in enumerate(("main process", "worker")):
            start = left + 12.5 * place
            box(axes, (start, 3, 11.5, 3.5), GREY, process, size=9)
            arrow(axes, (start + 5.7, 6.5), (start + 5.7 if copied else left + 10 + 4 * place, 11))
        groups = [(0.2, GREEN, "private"), (12.7, ORANGE, "private copy")]
        for start, colour, name in groups if copied else [(6.4, BLUE, "shared")]:
            for page in range(4):
                box(axes, (left + start + 2.8 * page, 11, 2.8, 3.5), colour)
            axes.text(left + start + 5.6, 16, name, ha="center", va="center", size=9)
        axes.text(left + 12, 18.3, meanings[column], ha="center", va="top")
    save(
        figure,
        "copy_on_write",
        "A worker that reads a list copies its pages. An array's stay shared.",
    )


@rc_context(style.STYLE)
def restart_markers() -> None:
    figure, axes = canvas("Cropping a JPEG by its restart markers", 26)
    under_the_crop = 5, 6, 9, 10

    def file(top: float, name: str, intervals: Sequence[int]) -> None:
        axes.text(22, top - 1.5, name, va="center", weight="bold")
        box(axes, (22, top, 6, 3.5), GREY, "header", size=8)
        left = 28.0
        for number in intervals:
            width = 2.2 + 0.6 * (number * 5 % 4)  # compressed lengths differ
            colour = BLUE if number in under_the_crop else "white"
            box(axes, (left, top, width, 3.5), colour, str(number), size=8)
            box(axes, (left + width, top, 0.8, 3.5), "black")
            left += width + 0.8

    axes.text(0, 2.5, "The picture", va="center", weight="bold")
    for number in range(12):
        place = 4.5 * (number % 4), 4 + 4.5 * (number // 4), 4.5, 4.5
        box(axes, place, BLUE if number in under_the_crop else "white", str(number))
    axes.add_patch(Rectangle((5.4, 9.3), 7.2, 7.4, fill=False, lw=1.6, ls="--"))
    axes.text(0, 19, "Each box is one restart\ninterval. The dashed\nline is the crop.", va="top")
    file(4, "The file's bytes", range(12))
    axes.text(
        22,
        9.5,
        "Black is a marker. The intervals between the markers have different lengths.",
        va="center",
    )
    file(17, "The small JPEG that we decode", under_the_crop)
    axes.text(
        22,
        22,
        "Its header states the smaller size, and its markers\nare numbered in order again.",
        va="top",
    )
    save(
        figure, "restart_markers", "The header and the intervals under the crop make a small JPEG."
    )


if __name__ == "__main__":
    (DOCS / "pictures").mkdir(exist_ok=True)
    for draw in (sample_path, jpeg_stages, fresh_memory, copy_on_write, restart_markers):
        draw()
