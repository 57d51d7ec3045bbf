import contextlib
import sys

import numpy as np
import psutil
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from image_cases import RGB, encode, png, readable, tiff
from PIL import Image, ImageFile

from helpers import sample
from loaderlab import UnreadableImage, read_rgb
from loaderlab.images.orientation import stated_orientation

CASES = readable()
KINDS = ["JPEG", "PNG", "TIFF", "WEBP", "BMP", "GIF"]


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("read") / "猫 (1).dat"

    def read(data):
        path.write_bytes(data)
        return read_rgb(path)

    return read


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", CASES)
def test_the_right_picture_whatever_the_file(name, read, capfd, caplog):
    data, truth = CASES[name]
    pixels = read(data)
    assert pixels.shape == (*truth.shape[:2], 3) and pixels.dtype == np.uint8
    assert pixels.flags.c_contiguous and pixels.flags.writeable
    lossy = any(word in name.lower() for word in ("jpeg", "lossy", "ycbcr", "premul", "avif"))
    assert np.abs(pixels - np.atleast_3d(truth).astype(int)).mean() <= (2 if lossy else 0)
    assert not capfd.readouterr().err and not caplog.records


def test_plain_jpegs_match_pillow_exactly(web):
    for path in web[:30]:
        with Image.open(path) as image:
            assert np.array_equal(read_rgb(path), image.convert("RGB"))


@pytest.mark.parametrize("lenient_pillow", [False, True])
@pytest.mark.parametrize("kind", [*KINDS, "progressive", "CMYK"])
def test_truncation_anywhere_is_an_error(kind, lenient_pillow, read, monkeypatch):
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", lenient_pillow)
    cat = Image.fromarray(sample.photo("chelsea")).reduce(3)
    special = {"progressive": (cat, True), "CMYK": (cat.convert("CMYK"), False)}
    data = (
        encode(special[kind][0], "JPEG", progressive=special[kind][1])
        if kind in special
        else encode(cat, kind)
    )
    for share in (0.01, 0.3, 0.6, 0.98):
        with pytest.raises(UnreadableImage, match=r"猫 \(1\).dat: truncated"):
            read(data[: int(len(data) * share)])


def test_a_jpeg_with_a_hole_is_an_error(read, web):
    data = web[0].read_bytes()
    with pytest.raises(UnreadableImage, match="damaged"):
        read(data[: len(data) // 2] + data[-2:])


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"<html>404</html>", "not an image"),
        (b"BMW,Audi\n1,2\n" * 9, "not an image"),
        (png(30_000, 20_000, b""), "too large: 30000 x 20000"),
        (tiff(RGB.astype(np.int32) - 99), "no agreed black and white"),
        (b"\0\0\0\x18ftypheic\0\0\0\0mif1heic", "pip install pillow-heif"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_cause_is_named(data, cause, read, monkeypatch):
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    with pytest.raises(ValueError, match=cause):
        read(data)


def test_a_missing_file_or_a_folder_is_named(tmp_path):
    for path in (tmp_path / "absent.jpg", tmp_path):
        with pytest.raises(UnreadableImage, match=path.name):
            read_rgb(path)


@pytest.mark.filterwarnings("error")
def test_pillows_size_limit_applies_only_to_its_own_formats_and_never_changes(read, monkeypatch):
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 1)
    for name, (data, truth) in CASES.items():
        if name.lower().startswith(("jpeg", "ljpg", "jls", "jp2", "j2k", "png", "tiff")):
            assert read(data).shape[:2] == truth.shape[:2]
        else:
            with pytest.raises(UnreadableImage, match="too large.*MAX_IMAGE_PIXELS"):
                read(data)
    assert Image.MAX_IMAGE_PIXELS == 1


def test_no_handle_is_left_open(read):
    errors = []
    for data, _ in CASES.values():
        read(data)
        try:
            read(data[: len(data) // 2])
        except UnreadableImage as error:
            errors.append(error)  # keeps the frames alive, so that nothing is closed by luck
    assert errors and not [f for f in psutil.Process().open_files() if f.path.endswith(".dat")]


@pytest.mark.filterwarnings("ignore")
@settings(max_examples=400)
@given(st.sampled_from(sorted(CASES)), st.floats(0, 0.999), st.integers(0, 255))
def test_damage_gives_a_picture_or_our_error(read, name, place, value):
    data = bytearray(CASES[name][0])
    data[int(place**3 * len(data))] = value
    with contextlib.suppress(UnreadableImage), pytest.MonkeyPatch.context() as patch:
        patch.setattr("loaderlab.images.reader.MAX_PIXELS", 10**6)
        pixels = read(bytes(data))
        assert pixels.shape[2:] == (3,) and pixels.dtype == np.uint8


@given(st.binary(max_size=60))
def test_any_exif_gives_a_legal_orientation(tail):
    assert 1 <= stated_orientation(b"II*\0\x08\0\0\0\x01\0\x12\x01" + tail) <= 8
