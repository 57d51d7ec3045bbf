"""Example data that only one lesson needs. It is built in that lesson's scratch folder."""

import io
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from . import sample, show


class KnownFile(NamedTuple):
    """A file, with the upright 8-bit RGB picture in it. That is None if the file is damaged."""

    path: Path
    picture: np.ndarray | None

    def outcome_of(self, reader: Callable[[Path], Any]) -> str:
        """What a reader does with it, in the words of `show.grid`."""
        try:
            with show.no_warnings():
                pixels = reader(self.path)
        except Exception:  # each library raises its own kinds
            pixels = None
        if pixels is None:
            return "rightly refused" if self.picture is None else "an error"
        wanted = self.picture
        if wanted is None or (pixels.shape, pixels.dtype) != (wanted.shape, wanted.dtype):
            return "wrong, no error"
        return "correct" if np.abs(pixels - wanted.astype(float)).mean() < 4 else "wrong, no error"


def awkward_files(folder: Path) -> dict[str, KnownFile]:
    """One cat, saved in eight ways. Example: `awkward_files(folder)["CMYK JPEG"].path`."""

    def saved(name: str, image: Any, **options: Any) -> Path:
        image = Image.fromarray(image) if isinstance(image, np.ndarray) else image
        image.save(folder / name, **options)
        return folder / name

    photograph = Image.fromarray(sample.photo("chelsea")).reduce(2)
    cat, grey = np.asarray(photograph), np.asarray(photograph.convert("L"))
    sideways, exif = np.rot90(cat), Image.Exif()
    exif[274] = 6  # "turn a quarter clockwise"
    rows, columns = np.indices(grey.shape)
    inside = np.hypot(rows - 75, columns - 110) < 65
    cut_out = np.dstack([cat, 255 * inside.astype(np.uint8)])
    on_white = np.where(inside[..., None], cat, np.uint8(255))
    plain, cut_short = saved("plain.jpg", cat, quality=95), folder / "cut_short.jpg"
    cut_short.write_bytes(plain.read_bytes()[: plain.stat().st_size // 2])
    deep = saved("deep.png", grey.astype(np.uint16) * 257)
    return {
        "plain JPEG": KnownFile(plain, cat),
        "turned JPEG": KnownFile(saved("turned.jpg", sideways, quality=95, exif=exif), cat),
        "turned WebP": KnownFile(saved("turned.webp", sideways, lossless=True, exif=exif), cat),
        "CMYK JPEG": KnownFile(saved("inks.jpg", photograph.convert("CMYK"), quality=95), cat),
        "16-bit grey PNG": KnownFile(deep, np.dstack([grey] * 3)),
        "transparent PNG": KnownFile(saved("cut_out.png", cut_out), on_white),
        "transparent TIFF": KnownFile(saved("cut_out.tif", cut_out), on_white),
        "truncated JPEG": KnownFile(cut_short, None),
    }


def random_table(path: Path, rows: int, columns: int) -> Path:
    """A .npy file of float32. Example: `random_table(folder / "table.npy", 1000, 256)`."""
    np.save(path, np.random.default_rng(0).random((rows, columns), dtype=np.float32))
    return path


def robot_table(rows: int) -> tuple[dict[str, Any], Any]:
    """Two cameras' JPEGs and an action in each row: as columns, and as a Hugging Face dataset.

    Example: `columns, table = robot_table(400)`.
    """
    import datasets

    def view(photo: Image.Image, row: int) -> dict[str, bytes]:
        left, top, file = row // 2, row % 2 * 50, io.BytesIO()
        photo.crop((left, top, left + 320, top + 180)).save(file, "JPEG")
        return {"bytes": file.getvalue()}

    columns: dict[str, Any] = {}
    for camera, subject in {"front": "coffee", "wrist": "chelsea"}.items():
        photo = Image.fromarray(sample.photo(subject))
        columns[camera] = [view(photo, row) for row in range(rows)]
    columns["action"] = np.random.default_rng(0).random((rows, 6), np.float32)
    table = datasets.Dataset.from_dict(columns).cast_column("front", datasets.Image())
    return columns, table.cast_column("wrist", datasets.Image())


def clip(folder: Path, interval: int) -> Path:
    """282 frames of H.264 at 25 a second, with a keyframe at this interval.

    Example: `av.open(clip(lesson.scratch, interval=25))`.
    """
    import av

    path = folder / f"every-{interval}.mp4"
    if path.exists():
        return path
    subjects = "astronaut", "coffee", "rocket", "ihc"
    scene = np.hstack([sample.photo(name)[:360] for name in subjects])
    options = {"preset": "veryfast", "x264-params": f"keyint={interval}:scenecut=0"}
    with av.open(folder / "unfinished.mp4", "w") as container:  # in case it is interrupted
        stream: Any = container.add_stream("libx264", 25, options, width=640, height=360)
        for left in range(0, 5 * 282, 5):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(scene[:, left : left + 640])))
        container.mux(stream.encode())
    return (folder / "unfinished.mp4").replace(path)


def labelled_photos(folder: str, count: int, seed: int) -> None:
    """JPEGs of 1280 x 960, each tiled with one of four subjects, and their annotations.json.

    Example: `labelled_photos("photos", 96, seed=0)`.
    """
    rng = np.random.default_rng(seed)
    subjects = [sample.photo(name) for name in ("astronaut", "chelsea", "coffee", "rocket")]
    Path(folder).mkdir(exist_ok=True)
    annotations = {}
    for number, label in enumerate(rng.permutation(count) % 4):
        shifted = np.roll(subjects[label], rng.integers(300, size=2), axis=(0, 1))
        image = Image.fromarray(np.tile(shifted, (4, 3, 1))[:960, :1280])
        image.save(Path(folder, f"{number}.jpg"), quality=90)
        outline = rng.random((50, 2)).tolist()
        annotations[f"{number}.jpg"] = {"label": int(label), "outline": outline}
    Path(folder, "annotations.json").write_text(json.dumps(annotations), "utf-8")
