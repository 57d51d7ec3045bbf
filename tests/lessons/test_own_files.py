"""The last section of some lessons, on files as readers really have them."""

import os
import re
import zipfile

import av
import h5py
import numpy as np
import pytest
import tifffile
from lesson_cells import run_after_setup, tagged
from PIL import Image

from helpers import sample
from loaderlab.course import catalogue

TIMED = r"(?s).*baseline.*identical"
RGB = np.tile(sample.photo("coffee"), (2, 1, 1))


def tiffs(folder):
    tifffile.imwrite(folder / "strips é.tif", RGB, compression="zlib", rowsperstrip=16)
    tifffile.imwrite(folder / "deep.tiff", RGB[..., 0].astype(">u2"), tile=(64, 64), bigtiff=True)
    tifffile.imwrite(folder / "stack.ome.tif", np.stack([RGB[..., 0]] * 5), ome=True)
    tifffile.imwrite(folder / "small.tif", RGB[:99, :99])
    (folder / "photo.tif").write_bytes(sample.web()[0].read_bytes())
    Image.fromarray(RGB).save(folder / "cut.tif", compression="tiff_lzw")  # its index is last
    os.truncate(folder / "cut.tif", 100_000)
    return {
        "cut.tif": "(?s).*cut.tif cannot be used: it has no image in it, so it may be truncated",
        "strips é.tif": TIMED,
        "deep.tiff": r"(?s).*\(800, 600\) uint16.*identical",
        "stack.ome.tif": TIMED,
        "photo.tif": "photo.tif cannot be used: not a TIFF",
    }


def for_astype(folder):
    tifffile.imwrite(
        folder / "huge.tif",
        shape=(40_000, 40_000),
        dtype=np.uint8,
        tile=(8000, 8000),
        compression="zlib",
        data=iter([np.zeros((8000, 8000), np.uint8)] + [None] * 24),
    )
    with tifffile.TiffWriter(folder / "thumbnail first.tif") as file:
        file.write(RGB[:90, :110])
        file.write(RGB)
    return tiffs(folder) | {
        "huge.tif": "(?s).*cannot be used: even its smallest level takes 1,600 MB",
        "thumbnail first.tif": r"(?s).*an image of \(800, 600, 3\).*identical",
    }


def for_crops(folder):
    tifffile.imwrite(folder / "half.tif", RGB, compression="lzw", rowsperstrip=16)
    os.truncate(folder / "half.tif", 100_000)
    tifffile.imwrite(folder / "half tiled.tif", RGB, tile=(64, 64))
    os.truncate(folder / "half tiled.tif", RGB.nbytes * 3 // 4)  # the centre is still there
    tifffile.imwrite(folder / "double.tif", RGB[..., 0] / 255, tile=(64, 64))
    return tiffs(folder) | {
        "small.tif": "(?s).*small.tif cannot be used: it is under 448 pixels",
        "half.tif": "half.tif cannot be used: it is truncated",
        "half tiled.tif": "half tiled.tif cannot be used: it is truncated",
        "double.tif": "(?s).*cannot read this kind of float64 TIFF. Save a copy as",
    }


def arrays(folder):
    np.save(folder / "foreign.npy", np.asfortranarray(RGB[:90].astype(">f4")))
    np.save(folder / "mask.npy", RGB[:90] > 99)
    np.save(folder / "objects.npy", np.array([{}, 1], object))
    np.save(folder / "names.npy", np.array(["a", "b"]))
    np.savez_compressed(folder / "both.npz", labels=np.arange(5), images=RGB[:90])
    np.lib.format.open_memmap(folder / "large.npy", "w+", np.uint8, (20_000, 10_000))
    (folder / "table.csv").write_bytes(b"1,2")
    zipfile.ZipFile(folder / "empty.npz", "w").close()
    return {
        "foreign.npy": r"(?s)\(90, 600, 3\) >f4 column by column.*identical",
        "mask.npy": TIMED,
        "both.npz": r"(?s)Using images.*'labels'.*NAME.*\(90, 600, 3\) uint8.*identical",
        "large.npy": r"(?s).*values of shape \(625, 1250\).*identical",
        "objects.npy": "objects.npy cannot be used: .*Python objects",
        "names.npy": "(?s).*does not hold real numbers",
        "table.csv": "table.csv cannot be used: its name must end in .npy or .npz",
        "empty.npz": r"(?s)Using nothing.*empty.npz cannot be used",
    }


def hdf5(folder):
    with h5py.File(folder / "nested.h5", "w") as file:
        file["notes"] = "text"
        file["link"] = h5py.ExternalLink("absent.h5", "/x")
        file.create_dataset("run/movie", data=RGB, chunks=(50, 50, 1), compression="lzf")
    with h5py.File(folder / "huge.h5", "w") as file:
        file.create_dataset("volume", (10**5, 2000, 2000), np.float32, chunks=(1, 500, 500))
    with h5py.File(folder / "flat.h5", "w") as file:
        file["values"] = np.arange(9)
    with h5py.File(folder / "plain.h5", "w") as file:
        file["table"] = RGB[..., 0]
    with h5py.File(folder / "tall.h5", "w") as file:
        file["signals"] = np.zeros((2_000_000, 3), np.uint8)
    with h5py.File(folder / "master.h5", "w") as file:
        file["mask"], file["data"] = RGB[:9, :9], h5py.ExternalLink("plain.h5", "/table")
    (folder / "text.h5").write_bytes(b"not HDF5")
    return {
        "nested.h5": r"(?s)/run/movie \(800, 600, 3\) uint8 chunks \(50, 50, 1\).*identical",
        "huge.h5": r"(?s)/volume \(100000, 2000, 2000\).*identical",
        "plain.h5": TIMED,
        "tall.h5": r"(?s).*a trace of \(10000,\).*identical",
        "master.h5": r"(?s)/table \(800, 600\).*identical",
        "flat.h5": "flat.h5 cannot be used: it has no array of numbers",
        "text.h5": "text.h5 cannot be used: .*signature",
    }


def clips(folder):
    kinds = {
        "late.mp4": "libx264",
        "other.mkv": "mpeg4",
        "web.webm": "libvpx",
        "short.mp4": "mpeg4",
        "broadcast.ts": "libx264",
        "b-frames.avi": "libx264",
        "h265.mp4": "libx265",
    }
    for name, codec in kinds.items():
        with av.open(folder / name, "w") as container:
            stream = container.add_stream(codec, 30, {"g": "12"}, width=64, height=64)
            for number in range(5 if name == "short.mp4" else 60):
                frame = av.VideoFrame.from_ndarray(RGB[:64, 4 * number :][:, :64].copy())
                frame.pts = 90 + number + number // 7  # it starts late, and its rate varies
                container.mux(stream.encode(frame))
            container.mux(stream.encode())
    (folder / "text.mp4").write_bytes(b"not a video")
    refused = {
        "broadcast.ts": "(?s).*cannot be used: .*a seek went past the wanted frame",
        "b-frames.avi": "(?s).*cannot be used: .*does not store the times of its frames",
        "short.mp4": ".*fewer than 16 frames",
        "text.mp4": "text.mp4 cannot be used: .*Invalid data",
    }
    return dict.fromkeys(kinds, TIMED) | refused


@pytest.mark.parametrize(
    ("lesson", "write"),
    [("01", for_astype), ("04", for_crops), ("05", arrays), ("14", hdf5), ("16", clips)],
)
def test_a_file_is_timed_or_refused_with_its_reason_and_never_changed(lesson, write, tmp_path):
    (folder := tmp_path / "mine").mkdir()
    expected = write(folder) | {"absent.npy": "absent.npy cannot be used: there is no such file"}
    expected["."] = "mine cannot be used: it is a folder"
    before = {path: (path.stat().st_size, path.stat().st_mtime_ns) for path in folder.iterdir()}
    notebook = catalogue.read(catalogue.lessons([lesson])[0])
    (own,) = [cell.source for cell in tagged(notebook, "own-file")]
    sources = [own.replace("FILE = None", f"FILE = {str(folder / name)!r}") for name in expected]
    failure, cells = run_after_setup(notebook, sources, tmp_path)
    assert failure is None
    for cell, (name, pattern) in zip(cells, expected.items(), strict=True):
        said = "".join(output.get("text", "") for output in cell.outputs)
        assert re.match(pattern, said), f"{name}: {said}"
    assert before == {p: (p.stat().st_size, p.stat().st_mtime_ns) for p in folder.iterdir()}
