"""Choose the part of a reader's file that a lesson times, describe it, or say why it cannot."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from .sample import corner

MOST_BYTES = 500e6  # of one decoded image


@contextmanager
def _whole_tiff(path: Path) -> Iterator[Any]:
    import tifffile

    with tifffile.TiffFile(path) as tiff:
        if not tiff.pages:
            raise ValueError("it has no image in it, so it may be truncated")
        first = tiff.pages.first
        if np.add(first.dataoffsets, first.databytecounts).max() > tiff.filehandle.size:
            raise ValueError("it is truncated")
        yield tiff


@contextmanager
def tiff_level(path: Path) -> Iterator[Any]:
    """The largest level under 500 MB. Example: `with tiff_level(path) as page: page.asarray()`."""
    import tifffile

    with _whole_tiff(path) as tiff:
        largest = max(tiff.series, key=lambda series: series.size)
        pages = [level.keyframe for level in largest.levels]
        for number, page in enumerate(pages):
            compression = tifffile.COMPRESSION(page.compression).name
            print(f"level {number}: {page.shape} {page.dtype}, compression {compression}")
        small_enough = [page for page in pages if page.nbytes < MOST_BYTES]
        if not small_enough:
            raise ValueError(f"even its smallest level takes {pages[-1].nbytes / 1e6:,.0f} MB")
        yield small_enough[0]


def tiff_region(path: Path, at_least: int) -> tuple[int, int]:
    """The width and height that may be decoded. Example: `tiff_region(path, at_least=448)`."""
    import pyvips

    with _whole_tiff(path) as tiff:
        page = tiff.pages.first
        kind = "tiles" if page.is_tiled else "strips of whole rows"
        print(f"{page.shape} {page.dtype}, stored as {len(page.dataoffsets):,} {kind}")
        side = min(8192, int((MOST_BYTES / page.samplesperpixel / page.dtype.itemsize) ** 0.5))
        width, height = min(page.imagewidth, side), min(page.imagelength, side)
    if min(width, height) < at_least:
        raise ValueError(f"it is under {at_least} pixels on a side, so a crop has little to skip")
    try:
        pyvips.Image.tiffload(path, fail_on="error").crop(0, 0, 1, 1).numpy()
    except pyvips.Error as error:
        raise ValueError(
            f"libvips, which crops in this lesson, cannot read this kind of {page.dtype} TIFF. "
            "Save a copy as uint8, uint16 or float32"
        ) from error
    return width, height


def array_part(path: Path, name: str | None) -> np.ndarray:
    """At most a million values of a .npy file, or of one array in a .npz file.

    Example: `array_part(Path("features.npz"), "train")`.
    """
    if path.suffix.lower() not in (".npy", ".npz"):
        raise ValueError("its name must end in .npy or .npz")
    stored = np.load(path, mmap_mode="r")  # a .npy file is not read until it is used
    if isinstance(stored, np.lib.npyio.NpzFile):  # its arrays can only be read whole
        assert stored.zip
        sizes = {each: stored.zip.getinfo(f"{each}.npy").file_size for each in stored}
        name = name or max(sizes, key=sizes.__getitem__, default="nothing")
        print(f"Using {name}. To use another of {list(sizes)}, set NAME.")
        if sizes.get(name, 0) > 1e9:
            raise ValueError(f"{name} takes over 1 GB. Save it as a .npy file")
        stored = stored[name]
    print(stored.shape, stored.dtype, "column by column" if np.isfortran(stored) else "row by row")
    if stored.dtype.kind not in "biuf" or not stored.size:
        raise ValueError("it does not hold real numbers")
    return corner(stored, 10**6).astype(stored.dtype.newbyteorder("="))


@contextmanager
def hdf5_array(path: Path) -> Iterator[Any]:
    """The file's largest array of numbers. Example: `with hdf5_array(path) as data: data[0]`."""
    import h5py

    with h5py.File(path, "r") as file:
        names: list[str] = []
        file.visit_links(names.append)
        arrays = [data for data in map(file.get, names) if isinstance(data, h5py.Dataset)]
        arrays = [one for one in arrays if one.ndim > 1 and one.size and one.dtype.kind in "biuf"]
        if not arrays:
            raise ValueError("it has no array of numbers with two axes or more")
        data = max(arrays, key=lambda one: one.size)
        layout = f"chunks {data.chunks}, compression {data.compression}"
        print(data.name, data.shape, data.dtype, layout)
        yield data


def frame_and_trace(data: Any) -> dict[str, tuple[np.ndarray, tuple[Any, ...]]]:
    """For each kind of read: a corner of the array that holds one, and the slice that reads it.

    Example: `part, where = frame_and_trace(movie)["a trace"]`.
    """
    frame = np.array(data.shape[1:])
    frame_bytes = data.dtype.itemsize * math.prod(data.shape[1:])
    frames = min(len(data), 10_000, max(10**9 // frame_bytes, 1))  # a trace may touch whole frames
    while frame.prod(dtype=float) > 20_000_000:
        frame[frame.argmax()] //= 2
    inside = [slice(int(side)) for side in frame]
    return {
        "a frame": (data[:1, *inside], (0, *inside)),
        "a trace": (data[:frames, *[slice(2)] * len(frame)], (slice(frames), *[0] * len(frame))),
    }


def eight_frames(path: Path) -> tuple[list[int], list[float]]:
    """The numbers and the times of frames spread over the first 1,000.

    Example: `numbers, times = eight_frames(Path("clip.mp4"))`.
    """
    import av

    with av.open(path) as video:
        if not video.streams.video:
            raise ValueError("it has no video in it")
        track: Any = video.streams.video[0]
        packets: list[Any] = [p for p in islice(video.demux(track), 1020) if p.pts is not None]
        if len(packets) < 16:
            raise ValueError("it has fewer than 16 frames with a time, which is too few to seek in")
        keyframes, codec = sum(packet.is_keyframe for packet in packets), track.codec_context
        print(f"{codec.name} {codec.width} x {codec.height}:", end=" ")
        print(f"{len(packets)} frames, {keyframes} keyframes")
        shown = sorted(packet.pts for packet in packets if not packet.is_discard)[:1000]
        numbers = [n * (len(shown) - 1) // 7 for n in range(8)]
        return numbers, [float((shown[n] - track.start_time) * track.time_base) for n in numbers]
