import io
import re
import shutil

import imagecodecs
import numpy as np
import pytest
from image_cases import RGB, encode
from images.jpeg_cases import (
    ARITHMETIC,
    END,
    ENDINGS,
    KINDS,
    PHOTO,
    QUIRKS,
    RAMP,
    frame,
    put,
    scans,
    with_scans,
)
from PIL import Image

from loaderlab import UnreadableImage, read_rgb
from loaderlab.images.reader import opened


def part(data, reduction, rows=None):
    """As a scan or the loader asks for it."""
    with opened(data) as picture:
        reduction = reduction if picture.scalable else 1
        if rows is None:
            return picture.decode(reduction)
        return picture.decode_region(reduction, range(rows), range(picture.width)).pixels[:rows]


def refused(data, cause="truncated|damaged"):
    for reduction in (1, 8):
        with pytest.raises(UnreadableImage, match=cause):
            part(data, reduction)


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_frame_gives_the_picture(kind):
    truth = PHOTO[..., :1] if kind == "grey" else PHOTO
    error = np.abs(read_rgb(KINDS[kind]) - truth.astype(int)).mean()
    assert error <= (0 if kind == "lossless" else 9)


@pytest.mark.parametrize("quirk", QUIRKS)
@pytest.mark.parametrize("kind", KINDS)
def test_a_whole_file_with_quirks_gives_exactly_the_clean_pixels(kind, quirk, capfd):
    clean = {reduction: part(KINDS[kind], reduction) for reduction in (1, 2)}
    for ending in ENDINGS.values():
        data = QUIRKS[quirk](KINDS[kind])[:-2] + ending
        assert np.array_equal(read_rgb(data), clean[1])
        assert np.array_equal(part(data, 2, rows=30), clean[2][:30])
    assert not capfd.readouterr().err


@pytest.mark.parametrize("quirk", QUIRKS)
@pytest.mark.parametrize("kind", KINDS)
def test_no_quirk_or_ending_hides_a_truncation(kind, quirk):
    data = QUIRKS[quirk](KINDS[kind])
    cuts = [(scans(data)[0][1] + len(data)) // 2, len(data) - 150]
    for number, ending in enumerate(ENDINGS.values()):
        refused(data[: cuts[number % 2]] + ending)
        refused(data[: cuts[1 - number % 2]] + ending)


@pytest.mark.parametrize("kind", ["progressive", "progressive restarts", "not interleaved"])
def test_every_scan_is_needed(kind):
    data = KINDS[kind]
    for start, body in scans(data):
        end = re.compile(rb"\xff[\xc4\xd9\xda\xdd]").search(data, body).start()
        refused(data[:start] + END)
        refused(data[:start] + data[end:])
        refused(data[: (body + end) // 2] + data[end:])


@pytest.mark.skipif(not shutil.which("jpegtran"), reason="needs jpegtran")
@pytest.mark.parametrize(
    "script",
    [
        "0,1,2: 0-0,0,0;",
        "0,1,2: 0-0,0,0; 0: 1-63,0,0;",
        "0,1,2: 0-0,0,0; 0: 1-20,0,0; 1: 1-5,0,0; 2: 1-5,0,0;",
        "0,1,2: 0-0,0,1; 0: 1-63,0,1; 1: 1-63,0,1; 2: 1-63,0,1;",
        "0: 0-0,0,0; 1: 0-0,0,0; 2: 0-0,0,0; 0: 1-9,0,2; 0: 1-9,2,1;",
    ],
)
def test_a_progressive_file_that_leaves_out_detail_on_purpose_is_read(script):
    data = with_scans(script)
    for file in (data, QUIRKS["stray bytes in header"](data), data + b"a trailer"):
        assert np.abs(read_rgb(file) - np.array(Image.open(io.BytesIO(data)), int)).max() == 0
    refused(data[:-2])  # nothing then shows that no more scans were to come
    start, body = scans(data)[-1]
    for ending in (END, bytes(90_000) + END):
        refused(data[: (body + len(data)) // 2] + ending)
        refused(data[: start - 5] + ending)
    if script.startswith("0: "):
        refused(data[: data.rindex(b"\xff\xda", 0, scans(data)[2][1])] + END)  # a lost channel


@pytest.mark.parametrize("lost", [1, 8])
def test_lost_restart_intervals_are_noticed(lost):
    for data in (KINDS["restarts"], QUIRKS["stray bytes in scans"](KINDS["restarts"])):
        markers = [found.start() for found in re.finditer(rb"\xff[\xd0-\xd7]", data)]
        data = data[: markers[2]] + data[markers[2 + lost] :]
        refused(data)
        with pytest.raises(UnreadableImage, match="missing"):
            part(data, 1, rows=40)


@pytest.mark.parametrize("kind", sorted(set(KINDS) - {"progressive"}))  # which still decodes
def test_a_sector_of_zeros_is_noticed(kind):
    data = KINDS[kind]
    refused(put(data, scans(data)[-1][1] + 300, bytes(1024), 1024))


@pytest.mark.parametrize("quirk", ["none", "odd scan header", "stray bytes in scans"])
@pytest.mark.parametrize("kind", ["baseline", "restarts", "not interleaved", "progressive"])
def test_stopping_early_gives_the_right_rows_or_an_error(kind, quirk):
    data, clean = QUIRKS[quirk](KINDS[kind]), read_rgb(KINDS[kind])
    for rows in range(1, 160, 13):
        assert np.array_equal(part(data, 1, rows), clean[:rows])
    for ending in (END, b"", bytes(200) + END, bytes(90_000) + END):
        with pytest.raises(UnreadableImage):
            part(data[: len(data) // 4] + ending, 1, rows=50)
    start = len(data) // 4
    with pytest.raises(UnreadableImage):
        part(data[:start] + data[start + len(data) // 2 :], 1, rows=120)


@pytest.mark.parametrize("optimize", [False, True])
def test_data_that_ends_in_zeros_is_told_from_padding(optimize):
    files = []
    for left in range(100):
        pixels = np.hstack([PHOTO[:8, left : left + 8], np.full((8, 320, 3), 200, np.uint8)])
        files.append(encode(pixels, "JPEG", optimize=optimize))
    ending_in_zero = [data for data in files if re.search(rb"[^\xff]\0\xff\xd9$", data)]
    assert ending_in_zero
    for data in ending_in_zero:
        # Optimised tables make the flat part one long run of zeros, just as a truncation would.
        for ending in (b"", bytes(2)) if optimize else ENDINGS.values():
            assert np.array_equal(read_rgb(data[:-2] + ending), read_rgb(data))


def test_arithmetic_coding_is_read_and_checked():
    assert np.abs(read_rgb(ARITHMETIC) - RAMP.astype(int))[..., :2].mean() < 10
    assert part(ARITHMETIC, 2).shape == (16, 24, 3)
    for ending in (b"", END, bytes(500), bytes(500) + END):
        refused(ARITHMETIC[:-130] + ending)


@pytest.mark.parametrize("bits", range(2, 17))
def test_lossless_samples_of_any_depth_are_scaled(bits):
    white = 2**bits - 1
    samples = np.linspace(0, white, 64).astype("u1" if bits <= 8 else "u2").reshape(8, 8)
    data = imagecodecs.jpeg8_encode(samples, lossless=True, bitspersample=bits)
    assert np.array_equal(part(data, 8)[..., 0], (samples / white * 255).round())


def test_lossless_ycbcr_is_converted():
    ycbcr = np.asarray(Image.fromarray(RGB).convert("YCbCr"))
    data = imagecodecs.jpeg8_encode(ycbcr, lossless=True)
    data = put(data, data.index(b"Adobe") + 11, b"\1", 1)  # the flag for YCbCr
    assert np.abs(read_rgb(data) - RGB.astype(int)).max() <= 3


def test_jpeg_ls_needs_its_pixels_but_not_its_end_marker():
    data = imagecodecs.jpegls_encode(PHOTO)
    for ending in (b"", END, bytes(90_000)):
        assert np.array_equal(read_rgb(data[:-2] + ending), PHOTO)
        refused(data[: len(data) // 2] + ending)


def test_cmyk_is_converted_exactly_as_pillow_does(tmp_path):
    inks = np.random.default_rng(0).integers(0, 256, (700, 300, 4), np.uint8)
    Image.frombytes("CMYK", (300, 700), inks.tobytes()).save(tmp_path / "inks.jpg")
    with Image.open(tmp_path / "inks.jpg") as image:
        assert np.array_equal(read_rgb(tmp_path / "inks.jpg"), image.convert("RGB"))


def test_what_cannot_be_read_is_named_and_not_called_damaged():
    data, place = KINDS["baseline"], frame(KINDS["baseline"])
    for kind in b"\xc5\xc6\xc7\xcd\xce\xcf\xde":
        refused(put(data, place + 1, bytes([kind]), 1), ": unsupported: hierarchical JPEG$")
    refused(put(data, place + 1, b"\xcb", 1), ": unsupported: arithmetic-coded lossless JPEG$")
    refused(put(data, place + 4, b"\x10", 1), ": unsupported: 16-bit lossy JPEG$")
    refused(imagecodecs.jpeg8_encode(PHOTO[..., :2].copy()), "has 2 bands")


def test_a_thumbnail_is_never_taken_for_the_picture():
    exposed = b"\xff\xe1\0\x08Exif\0\0" + KINDS["grey"]  # the segment's length is too short
    refused(put(KINDS["baseline"], 2, exposed))
