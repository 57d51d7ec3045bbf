"""Slides, JSON files and point clouds."""

import json
import os
from pathlib import Path

import numpy as np
import tifffile
import torch
from PIL import Image

from .loading import Calls, every_way, refused

RNG = np.random.default_rng(0)
CORNERS = [(0, 0), (37, 101), (76, 176)]  # the last is at the edge of 300 x 400
OUTSIDE = [(77, 0), (0, 177), (-1, 0), (-300, 0), (999, 999)]


def _slides():
    rgb = RNG.integers(0, 256, (300, 400, 3), np.uint8)
    deep = RNG.integers(0, 65536, (300, 400), np.uint16)
    slides = {
        "plain é.tif": (rgb, {}),
        "tiled.TIF": (rgb, {"tile": (64, 64), "compression": "zlib"}),
        "deep.tif": (deep, {"compression": "lzw", "rowsperstrip": 16}),
        "big-endian.tif": (deep, {"byteorder": ">"}),
        "float.tif": (RNG.normal(size=(300, 400)).astype(np.float32), {"tile": (128, 128)}),
        "map.tif": (deep, {"tile": (64, 64), "extratags": [(33550, "d", 3, (10, 10, 0), True)]}),
        "signed.tif": (deep.view(np.int16), {}),
    }
    for name, (pixels, options) in slides.items():
        tifffile.imwrite(name, pixels, **options)
    for name, options in {"cut.tif": {}, "cut tiles.tif": {"tile": (64, 64)}}.items():
        tifffile.imwrite(name, rgb, compression="jpeg" if options else None, **options)
        os.truncate(name, os.path.getsize(name) // 2)
    Path("text.tif").write_bytes(b"not a picture")
    tifffile.imwrite("stack.tif", np.stack([deep] * 5))
    tifffile.imwrite("bands.tif", [deep] * 4, photometric="minisblack", planarconfig="separate")
    return {name: pixels for name, (pixels, _) in slides.items()}


UNUSABLE = ["cut.tif", "cut tiles.tif", "text.tif", "stack.tif", "bands.tif", "absent.tif"]


def assert_equal(got, wanted):
    got = np.asarray(got)
    assert got.dtype == wanted.dtype.newbyteorder("=") and np.array_equal(got, wanted)


def patches(fix):
    slides = _slides()
    crops = [(name, *corner) for name in slides for corner in CORNERS]
    for index, (patch,) in every_way(Calls(fix.load_patch, crops)):
        name, top, left = crops[index]
        assert_equal(patch, slides[name][top : top + 224, left : left + 224])
    assert fix.load_patch("deep.tif").base is None, "the patch keeps the whole image in memory"
    wanted = slides["deep.tif"][:224, :224].astype(np.float32)
    assert_equal(fix.load_patch("deep.tif", dtype=np.float32), wanted)
    refused("deep.tif", fix.load_patch, "deep.tif", dtype=np.uint8)
    for name in UNUSABLE:
        refused(name, fix.load_patch, name, 76, 176)
    for corner in OUTSIDE:
        refused("deep.tif", fix.load_patch, "deep.tif", *corner)


def tiles(fix):
    slides = _slides()
    exif = Image.Exif()
    exif[274] = 6
    Image.fromarray(np.rot90(slides["tiled.TIF"])).save("turned.png", exif=exif)
    slides["turned.png"] = slides["tiled.TIF"]
    slides["satellite.tif"] = RNG.integers(0, 9999, (300, 400, 13), np.uint16)
    layout = {"photometric": "minisblack", "planarconfig": "contig"}
    tifffile.imwrite("satellite.tif", slides["satellite.tif"], **layout)
    slides["pyramid.tif"] = slides["tiled.TIF"]
    with tifffile.TiffWriter("pyramid.tif") as writer:
        for step in (1, 2, 4):
            writer.write(slides["pyramid.tif"][::step, ::step], tile=(32, 32), metadata=None)
    for name in slides:
        fix.save_as_tiles(name, f"new {name}.tif")
        with tifffile.TiffFile(f"new {name}.tif") as tiff:
            assert tiff.pages[0].is_tiled
    crops = [(Path(f"new {name}.tif"), *corner) for name in slides for corner in CORNERS]
    wanted = [pixels[y : y + 224, x : x + 224] for pixels in slides.values() for y, x in CORNERS]
    for workers in (0, 2):  # the fix chooses spawn itself
        loader = fix.crop_loader(fix.Crops(crops), 1, workers)
        for _ in range(2):
            got = sorted((crop.numpy().dtype.name, crop.numpy().tobytes()) for crop in loader)
            assert got == sorted((crop.dtype.name, crop.tobytes()) for crop in wanted)
    assert (
        loader.persistent_workers and loader.multiprocessing_context.get_start_method() == "spawn"
    )

    for name in ("mask.png", "mask.tif"):
        Image.fromarray(slides["tiled.TIF"]).quantize(5).save(name)
    for name in [*UNUSABLE, "mask.png", "mask.tif"]:
        refused(name, lambda name=name: fix.Crops([(name, 76, 176)])[0])
        refused(name, fix.save_as_tiles, name, "failed.tif")
        assert not Path("failed.tif").exists()
    for corner in OUTSIDE:
        refused("deep.tif", lambda corner=corner: fix.Crops([("deep.tif", *corner)])[0])
    for original in ("deep.tif", "float.tif"):
        refused(original, fix.save_as_tiles, "deep.tif", original)
        assert_equal(tifffile.imread(original), slides[original])
    edited = fix.Crops([("deep.tif", 0, 0)])
    edited[0]
    tifffile.imwrite("deep.tif", slides["float.tif"])
    assert_equal(edited[0], slides["float.tif"][:224, :224])


def json_files(fix):
    arrays = {
        "a/001.json": RNG.normal(size=(5, 3)).astype(np.float32),
        "b/001.json": RNG.normal(size=(5, 3)).astype(np.float32),
        "b/001.v2.JSON": np.array([2**40 + 1, -3]),
        "b/masqué.json": np.array([[True, False]]),
    }
    for name, values in arrays.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(json.dumps(values.tolist()), "utf-8-sig" if "é" in name else "utf-8")
    Path("a/001.npy").write_bytes(b"the reader's own")
    fix.convert(Path("a/001.json"))  # the others are converted when they are first loaded
    names = list(arrays)
    for index, (values,) in every_way(Calls(fix.load, [[name] for name in names])):
        assert_equal(values, arrays[names[index]])
    assert Path("a/001.npy").read_bytes() == b"the reader's own" and len(os.listdir("a")) == 2

    edited = Path("edited.json")
    for number in (1, 2):  # with the same size and time
        edited.write_text(f"[{number}.5]", "utf-8")
        os.utime(edited, (1, 1))
        assert fix.load(edited).tolist() == [number + 0.5]
    for text in ("[[1], [2, 3]]", "[1, null]", '["1"]', '{"a": 1}', "[1, 2", ""):
        edited.write_text(text, "utf-8")
        refused("edited.json", fix.load, edited)
    refused("absent.json", fix.load, "absent.json")


def point_clouds(fix):
    """The points are a metre apart, so each is a voxel. Each has a twin, a millimetre away."""
    lattice = np.indices((15, 15, 10)).reshape(3, -1).T.astype(float)
    far = lattice + (500_000, 4_800_000, 0)  # map coordinates, which float32 cannot hold
    coloured = np.column_stack([lattice, RNG.random(len(lattice))])
    voxels = [lattice, far + 0.123, lattice[:300], lattice[:1], coloured]
    clouds = [np.vstack([points, points + 0.001]) for points in voxels]
    dataset = fix.Patches([*clouds[:2], clouds[2].astype(np.float32), *clouds[3:]], 3, grid=0.0713)
    seen = set()
    for index, (patch,) in every_way(dataset):
        points = voxels[index // 3] + 0.0005
        distances = torch.cdist(patch - points[0], torch.tensor(points - points[0]))
        members = distances.argmin(dim=1)
        assert patch.shape == (1024, points.shape[1]) and distances.min(dim=1).values.max() < 1e-3
        assert len(members.unique()) == min(1024, len(points))
        from_centre = np.linalg.norm((points - points[members[0]])[:, :3], axis=1)
        assert from_centre[members].max() < np.sort(from_centre)[:1024].max() + 1e-2
        seen |= {int(members[0])} if index < 3 else set()
    assert len(seen) > 8
    dataset[9][:] = 99
    assert dataset[9].max() < 1, "a change to a patch reached the cache"
    for cloud in (np.empty((0, 3)), lattice[:, :2], np.vstack([lattice, [np.nan] * 3])):
        refused("cloud 1", fix.Patches, [lattice, cloud])


def rows_in_files(fix):
    rows = RNG.integers(0, 99, (6, 4))
    for number, row in enumerate(rows):
        np.save(f"{number}.npy", row)
    samples = [[[f"{n}.npy" for n in range(first, first + 3)]] for first in range(4)]
    for first, (sample,) in every_way(Calls(fix.load, samples)):
        assert_equal(sample, rows[first : first + 3])
    np.save("short.npy", rows[0, :2])
    for name in ("short.npy", "absent.npy"):
        refused(name, fix.load, ["0.npy", name])
