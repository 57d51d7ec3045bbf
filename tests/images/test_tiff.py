import io
import struct

import imagecodecs
import numpy as np
import pytest
import tifffile
from image_cases import ALPHA, GREY, RGB, RGBA, deep, encode, on_white, pages, tiff
from PIL import Image

from loaderlab import UnreadableImage, read_rgb

BANDS = np.dstack([deep(RGB), deep(RGB), deep(RGB[..., :2])])
YCBCR = np.asarray(Image.fromarray(RGB).convert("YCbCr"))


def planes(pixels):
    return np.moveaxis(pixels, 2, 0).copy()


def retagged(data, **values):
    file = io.BytesIO(data)
    with tifffile.TiffFile(file) as opened:
        for name, value in values.items():
            opened.pages.first.tags[name].overwrite(value)
    return file.getvalue()


def error(data):
    return np.abs(read_rgb(data) - RGB.astype(int)).max()


@pytest.mark.parametrize("count", [2, 3, 4, 8])
def test_many_bands_are_refused_with_their_number(count):
    bands = BANDS[..., :count].copy()
    for data in (
        tiff(bands, "minisblack", planarconfig="contig"),
        tiff(planes(bands), "minisblack", planarconfig="separate", compression="lzw"),
        tiff(planes(bands), "minisblack", imagej=True, metadata={"axes": "CYX"}),
        tiff(planes(bands), "minisblack", ome=True, metadata={"axes": "CYX"}),
        tiff(planes(bands), "minisblack", metadata={"axes": "CYX"}),
        tiff(bands, "minisblack"),
    ):
        with pytest.raises(UnreadableImage, match=f"it has {count} bands"):
            read_rgb(data)


def test_a_stack_is_refused_and_a_pyramid_is_not(tmp_path):
    slices = np.stack([GREY, ALPHA])
    for data in (
        tiff(slices, "minisblack", imagej=True, metadata={"axes": "ZYX"}),
        tiff(slices, "minisblack", imagej=True, metadata={"axes": "ZYX"}, truncate=True),
        tiff(slices, "minisblack", ome=True, metadata={"axes": "TYX"}),
        tiff(slices, "minisblack", truncate=True),
        tiff(slices, "minisblack", volumetric=True),
        tiff(slices, "minisblack"),
        pages(RGB, RGB[1:, 2:]),
        pages(RGB, RGB[::4, ::4], RGB),
        pages(RGB[::4, ::4], RGB),
    ):
        with pytest.raises(UnreadableImage, match="several full-size pages.*key="):
            read_rgb(data)
    assert error(pages(RGB, RGB[::4, ::4], RGB[::2, ::2])) == 0
    with tifffile.TiffWriter(tmp_path / "masked.tif") as writer:
        writer.write(RGB, subifds=1, metadata=None)
        writer.write(RGB[::2, ::2], subfiletype=1, metadata=None)
        writer.write(GREY > 0, subfiletype=4, photometric="mask", metadata=None)
    assert error(tmp_path / "masked.tif") == 0


def test_alpha_and_named_colours_are_not_many_bands():
    data = tiff(np.dstack([GREY, ALPHA]), "minisblack", extrasamples=["unassalpha"])
    assert np.array_equal(read_rgb(data)[..., :1], on_white(GREY))
    assert error(tiff(RGB, ome=True)) == error(tiff(RGB, imagej=True)) == 0
    assert error(tiff(RGBA, extrasamples=["unspecified"])) == 0


@pytest.mark.parametrize("compression", [None, "lzw", "jpeg"])
@pytest.mark.parametrize("tile", [None, (32, 48)])
def test_ycbcr_is_converted(compression, tile):
    options = {"compression": compression, "tile": tile, "subsampling": (1, 1)}
    assert error(tiff(planes(YCBCR), "ycbcr", planarconfig="separate", **options)) <= 3
    assert error(tiff(YCBCR, "ycbcr", **options)) <= 3


def test_ycbcr_follows_the_files_own_constants():
    luma = np.array([0.2126, 0.7152, 0.0722])
    y = RGB @ luma
    cb, cr = ((RGB[..., n] - y) / (2 - 2 * luma[n]) for n in (2, 0))
    video = np.dstack([16 + y * 219 / 255, 128 + cb * 112 / 127, 128 + cr * 112 / 127])
    weights = (529, "2I", 3, (2126, 10_000, 7152, 10_000, 722, 10_000))
    data = tiff(video.round().astype(np.uint8), "ycbcr", extratags=[weights])
    levels = (16, 1, 235, 1, 128, 1, 240, 1, 128, 1, 240, 1)
    assert error(retagged(data, ReferenceBlackWhite=levels)) <= 2


@pytest.mark.parametrize("layout", ["blocks", "planes", "jpeg planes"])
@pytest.mark.parametrize(("across", "down"), [(2, 1), (2, 2), (4, 2)])
def test_subsampled_ycbcr_is_converted(across, down, layout):
    y, colour = YCBCR[..., 0], YCBCR[::down, ::across, 1:]
    if layout == "blocks":
        blocks = y.reshape(64 // down, down, -1, across).swapaxes(1, 2)
        blocks = np.dstack([blocks.reshape(*colour.shape[:2], -1), colour])
        data, parts = tiff(YCBCR, "ycbcr", rowsperstrip=32), np.split(blocks, 2)
    else:
        data, parts = tiff(planes(YCBCR), "ycbcr", planarconfig="separate"), [y, *planes(colour)]
    squeeze = imagecodecs.jpeg8_encode if "jpeg" in layout else imagecodecs.zlib_encode
    strips = [squeeze(part.copy()) for part in parts]
    lengths = [len(strip) for strip in strips]
    data = retagged(
        data + b"".join(strips),
        StripOffsets=(len(data) + np.cumsum([0, *lengths[:-1]])).tolist(),
        StripByteCounts=lengths,
        YCbCrSubSampling=(across, down),
        Compression=7 if "jpeg" in layout else 8,
    )
    assert error(data) <= 4


def test_jpeg_inside_is_checked_too():
    assert error(encode(RGB, "TIFF", compression="jpeg", quality=95)) <= 4  # with shared tables
    data = tiff(RGB, compression="jpeg")
    with pytest.raises(UnreadableImage, match="truncated"):
        read_rgb(data[:-60] + bytes(60))


def test_missing_strips_are_not_filled_in():
    data = tiff(RGB, compression="zlib", rowsperstrip=16)
    with pytest.raises(UnreadableImage, match="missing"):
        read_rgb(retagged(data, ImageLength=200))


def test_an_odd_tag_is_not_logged_but_the_users_own_reads_still_are(caplog):
    data = tiff(RGB, extratags=[(40000, "H", 1, 7)])
    data = data.replace(struct.pack("<HH", 40000, 3), struct.pack("<HH", 40000, 99))
    assert error(data) == 0 and not caplog.records
    tifffile.imread(io.BytesIO(data))
    assert caplog.records
