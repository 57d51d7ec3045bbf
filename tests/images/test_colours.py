"""Files whose stored numbers do not say enough: few bits in 16, inks, and transparency."""

import cv2
import imagecodecs
import numpy as np
import pytest
import pyvips
from image_cases import GREY, RGB, RGBA, deep, deep_pgm, encode, on_white, tiff
from PIL import Image, ImageCms

from loaderlab import UnreadableImage, read_rgb

TWELVE = (GREY * (4095 / 255)).round().astype(np.uint16)
UNDECLARED = {
    "png": encode(TWELVE, "PNG"),
    "png with alpha": imagecodecs.png_encode(np.dstack([TWELVE, np.full_like(TWELVE, 65535)])),
    "png with 12-bit alpha": imagecodecs.png_encode(np.dstack([TWELVE, 0 * TWELVE + 4095])),
    "tiff": tiff(np.dstack([TWELVE] * 3), byteorder=">"),
    "pgm": deep_pgm(TWELVE),
    "jp2": imagecodecs.jpeg2k_encode(TWELVE),
    "lossless jpeg": imagecodecs.jpeg8_encode(TWELVE, lossless=True, bitspersample=16),
}


@pytest.mark.parametrize("name", UNDECLARED)
def test_twelve_bits_in_sixteen_are_read_only_when_the_caller_says_so(name):
    with pytest.raises(UnreadableImage, match="ambiguous: it uses only 12 .*bits=12"):
        read_rgb(UNDECLARED[name])
    assert np.array_equal(read_rgb(UNDECLARED[name], bits=12)[..., 1], GREY)
    with pytest.raises(UnreadableImage, match="bits=10 is too few"):
        read_rgb(UNDECLARED[name], bits=10)


def test_bits_changes_only_16_bit_files():
    assert not read_rgb(encode(0 * TWELVE, "PNG")).any()
    assert np.array_equal(read_rgb(UNDECLARED["png"], bits=16)[..., 0], (TWELVE / 257).round())
    assert np.array_equal(read_rgb(encode(RGB, "PNG"), bits=12), RGB)
    assert np.abs(read_rgb(encode(deep(GREY) >> 2, "PNG"), np.int8(14))[..., 0] - GREY).max() == 0
    with pytest.raises(UnreadableImage, match="unsupported: 16-bit SGI"):
        read_rgb(encode(GREY >> 4, "SGI", bpc=2))
    for bits in (0, 17, 12.5, "12", True):
        with pytest.raises(ValueError, match="bits must be a whole number from 1 to 16"):
            read_rgb(UNDECLARED["png"], bits=bits)


@pytest.mark.parametrize("kind", ["PNG", "WEBP", "TIFF", "GIF"])
def test_a_black_drawing_on_nothing_is_black_on_white(kind):
    drawing = np.zeros((*GREY.shape, 4), np.uint8)
    drawing[GREY > 100, 3] = 255
    assert np.array_equal(read_rgb(encode(drawing, kind))[..., 0], 255 * (GREY <= 100))


@pytest.mark.parametrize("scale", [np.uint8(1), np.uint16(257)])
def test_opencvs_undeclared_alpha_in_a_tiff_is_alpha(scale):
    _, data = cv2.imencode(".tif", RGBA[..., [2, 1, 0, 3]] * scale)
    assert np.abs(read_rgb(data.tobytes()) - on_white(RGB).astype(int)).max() <= 1


@pytest.fixture(scope="module")
def printed():
    """Inks with libvips' own profile, and the colours that libvips shows for them."""
    image = pyvips.Image.new_from_array(RGB, interpretation="srgb")
    inks = image.icc_transform("cmyk", input_profile="srgb")
    colours = inks.icc_transform("srgb", embedded=True, intent="perceptual").numpy()
    picture = Image.frombytes("CMYK", (inks.width, inks.height), inks.numpy().tobytes())
    return colours, picture, inks.get("icc-profile-data")


@pytest.mark.parametrize("kind", ["JPEG", "TIFF"])
def test_inks_go_through_their_profile(kind, printed):
    colours, inks, profile = printed
    with_profile, without = (read_rgb(encode(inks, kind, icc_profile=p)) for p in (profile, None))
    assert np.abs(with_profile - colours.astype(int)).mean() < 3  # releases of lcms differ
    assert np.abs(without - colours.astype(int)).mean() > 8
    for_screens = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    assert np.array_equal(read_rgb(encode(inks, kind, icc_profile=for_screens)), without)
    with pytest.raises(UnreadableImage, match="damaged"):
        read_rgb(encode(inks, kind, icc_profile=profile[:500]))


def test_rgb_keeps_its_stored_values_whatever_its_profile():
    wide = pyvips.Image.black(1, 1, bands=3).icc_transform("p3", input_profile="srgb")
    assert np.array_equal(
        read_rgb(encode(RGB, "PNG", icc_profile=wide.get("icc-profile-data"))), RGB
    )
