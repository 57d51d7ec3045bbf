import contextlib
import struct
import zlib

import imagecodecs
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from image_cases import (
    ALPHA,
    GREY,
    INDICES,
    RGB,
    RGBA,
    STORED,
    cursor,
    encode,
    exif,
    icns,
    on_white,
    paletted,
    rarer_formats,
    tiff,
    with_chunk,
)
from PIL import Image, ImageFile

from loaderlab import UnreadableImage, read_rgb
from loaderlab.images.formats import detect_format

RARER = rarer_formats()


@given(
    st.integers(1, 255) | st.integers(256, 65535) | st.sampled_from([255, 65535]),
    st.sampled_from("2356"),
    st.integers(1, 9),
    st.integers(0, 99),
)
def test_netpbm_is_scaled_by_its_own_white_or_refused(white, kind, width, seed):
    shape = (3, width, 3 if kind in "36" else 1)
    samples = np.random.default_rng(seed).integers(0, white + 1, shape)
    header = f"P{kind}\n# made by 3 4\n{width} 3 #and\n{white}\n".encode()
    text = " ".join(map(str, samples.ravel())).encode()
    body = text if kind in "23" else samples.astype("u1" if white < 256 else ">u2").tobytes()
    if white < 256 or kind in "25":
        assert np.abs(read_rgb(header + body, bits=16) - samples * 255 / white).max() <= 0.502
    else:
        with pytest.raises(UnreadableImage, match=f"unsupported: .* maximum value of {white}"):
            read_rgb(header + body)


def test_a_pgm_that_declares_12_bits_is_read_however_dark_unless_it_is_cut(monkeypatch):
    data = b"P5 2 1 4095\n" + np.array([16, 160], ">u2").tobytes()
    assert read_rgb(data)[0, :, 0].tolist() == read_rgb(data, bits=12)[0, :, 0].tolist() == [1, 10]
    for lenient in False, True:
        monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", lenient)
        with pytest.raises(UnreadableImage, match="truncated"):
            read_rgb(data[:-2])


def test_netpbm_as_it_is_really_written():
    assert read_rgb(b"P1\n3 1\n01 # note\n0")[0, :, 0].tolist() == [255, 0, 255]
    assert read_rgb(b"P3\r\n1 1\r\n255\r\n1 2 3\r\n").tolist() == [[[1, 2, 3]]]
    assert read_rgb(b"P5 2 1 255\n\n ")[0, :, 0].tolist() == [10, 32]
    assert read_rgb(b"P2 1 1 5\n1\nP2 1 1 5\n2\n").tolist() == [[[51] * 3]]
    assert read_rgb(b"P5\n" + b"# long\n" * 500 + b"1 1 255\n\7").tolist() == [[[7] * 3]]
    for data in (b"P2 2 1 5\n1 6\n", b"P2 2 1 5\n1\n", b"P2 1 1 5\n \n", b"P5 1 1 0\n\0"):
        with pytest.raises(UnreadableImage, match="damaged"):
            read_rgb(data)


TGA, PCX, BLP = RARER["tga"][0], RARER["pcx"][0], RARER["blp"][0]
MISREAD = {
    "header ends in CR LF": b"P6\r\n1 1\r\n255\r\n\1\2\3",
    "samples above 5": b"P5 2 1 5\n\1\6",
    "more samples than its header says": b"P2 2 1 5\n1 2 3 4\n",
    "PFM in colour": b"PF\n96 64\n-1.0\n" + (RGB[::-1] / 255).astype("<f4").tobytes(),
    "16-bit SGI": encode(GREY, "SGI", bpc=2),
    "uncompressed PCX": PCX[:2] + b"\0" + PCX[3:128] + RGB.swapaxes(1, 2).tobytes(),
    "palette at the end of the file is missing": RARER["pcx palette"][0][:-769] + bytes(769),
    "DCX with grey or palette": RARER["dcx"][0][:12] + RARER["pcx palette"][0],
    "cursor with several sizes": cursor(RGBA[:, 16:80], [(32, 32), (64, 64)]),
    "a mask that Pillow ignores": cursor(RGB[:, 16:80], [(64, 64)]),
    "TGA with interleaved rows": TGA[:17] + b"\x40" + TGA[18:],
    "BLP that holds a JPEG": BLP[:4] + b"\0" + BLP[5:],
    "not of the size that it states": icns(b"ic08", encode(RGB, "PNG")),
    "Photoshop": RARER["psd"][0].replace(b"\0\x08\0\3", b"\0\x08\0\7", 1),
}


@pytest.mark.parametrize("cause", MISREAD)
def test_kinds_that_pillow_would_misread_are_refused(cause):
    with pytest.raises(UnreadableImage, match=cause):
        read_rgb(MISREAD[cause])


def test_a_palettes_transparency_inside_an_icon_is_kept():
    square = np.s_[:, 16:80]
    inside = encode(paletted(INDICES[square]), "PNG", transparency=bytes([255, 128, 0, 60]))
    ico = struct.pack("<3H4B2H2I", 0, 1, 1, 64, 64, 0, 0, 1, 8, len(inside), 22) + inside
    for data in (ico, icns(b"icp6", inside)):
        assert np.array_equal(read_rgb(data), on_white(RGB[square], ALPHA[square]))


def test_formats_are_told_apart():
    like_pcx = encode(RGB, "TGA", id_section=b"ten bytes.")
    assert detect_format(like_pcx) == "TGA" and np.array_equal(read_rgb(like_pcx), RGB)
    names = [detect_format(RARER[name][0]) for name in ("ppm", "pbm", "jp2", "ico", "dib")]
    assert names == ["PPM", "PPM", "JPEG 2000", "ICO", "DIB"]
    with pytest.raises(UnreadableImage, match="^BMW.bmp: No such file"):
        read_rgb(b"BMW.bmp")
    assert read_rgb(b"P5 1 1 255 A").tolist() == [[[65] * 3]]


@pytest.mark.parametrize("lenient_pillow", [False, True])
@pytest.mark.parametrize("name", RARER)
def test_a_cut_file_is_refused_unless_its_pixels_are_all_there(name, lenient_pillow, monkeypatch):
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", lenient_pillow)
    data = RARER[name][0]
    whole = read_rgb(data)
    with pytest.raises(UnreadableImage):
        read_rgb(data[: len(data) // 2])
    for lost in (1, 2, 5, 30, 400, len(data) // 4):
        with contextlib.suppress(UnreadableImage):
            assert np.array_equal(read_rgb(data[:-lost]), whole)
    assert ImageFile.LOAD_TRUNCATED_IMAGES is lenient_pillow


def test_damage_that_pillows_decoders_find_is_reported():
    gif, pcx = encode(RGB, "GIF"), encode(RGB, "PCX")
    for data in (gif[:-90] + b"\xff" * 20 + gif[-70:], pcx[:200] + b"\xff" * 20 + pcx[220:]):
        with pytest.raises(UnreadableImage, match="damaged"):
            read_rgb(data)


def test_a_compressed_sgi_is_read_unless_it_is_cut_short_or_a_cut_would_not_show(monkeypatch):
    rows = [bytes([48, row[0], 48, row[-1], 0]) for row in GREY[::-1]]  # two runs of 48 pixels
    tables = struct.pack(">128I", *range(1024, 1024 + 5 * 64, 5), *[5] * 64)
    data = b"\x01\xda\x01" + encode(GREY, "SGI")[3:512] + tables + b"".join(rows)
    assert np.array_equal(read_rgb(data)[..., 0], GREY)
    for lost in (3, 100, 400):
        with pytest.raises(UnreadableImage, match="truncated"):
            read_rgb(data[:-lost])
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", True)
    for lost in (0, 3, 100, 400):
        with pytest.raises(UnreadableImage, match="unsupported: .*LOAD_TRUNCATED_IMAGES"):
            read_rgb(data[: len(data) - lost])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("turn", STORED)
@pytest.mark.parametrize("compression", [None, "tiff_lzw"])
def test_a_lab_tiff_is_turned_once_whatever_pillows_size_limit(turn, compression, monkeypatch):
    lab = Image.fromarray(STORED[turn](RGB)).convert("LAB")
    xmp = {700: b"<tiff:Orientation>%d</tiff:Orientation>" % turn}
    records = {274: turn}, xmp, {274: turn} | xmp
    files = [encode(lab, "TIFF", tiffinfo=tags, compression=compression) for tags in records]
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 10)
    for data in files:
        assert np.abs(read_rgb(data) - RGB.astype(int)).mean() < 2


def test_a_missing_jpeg_2000_tile_is_noticed():
    data = RARER["j2k tiles"][0]
    with pytest.raises(UnreadableImage, match="truncated"):
        read_rgb(data[: data.rindex(b"\xff\x90")] + data[-2:])


@pytest.mark.parametrize("turn", [3, 6])
@pytest.mark.parametrize("before", [b"IDAT", b"IEND"])
def test_orientation_in_a_pngs_text(turn, before):
    data, block = encode(STORED[turn](RGB), "PNG"), exif(turn)
    profile = f"\nexif\n{len(block):8}\n{block[:9].hex()}\n{block[9:].hex()}\n".encode()
    xmp = b'<rdf:Description tiff:Orientation="%d"/>' % turn
    for kind, body in (
        (b"tEXt", b"Raw profile type exif\0" + profile),
        (b"zTXt", b"Raw profile type exif\0\0" + zlib.compress(profile)),
        (b"iTXt", b"Raw profile type exif\0\1\0en\0\0" + zlib.compress(profile)),
        (b"tEXt", b"exif\0" + block),
        (b"iTXt", b"XML:com.adobe.xmp\0\0\0\0\0" + xmp),
    ):
        assert np.array_equal(read_rgb(with_chunk(data, kind, body, before)), RGB)
    broken = with_chunk(data, b"zTXt", b"Raw profile type exif\0\0junk", before)
    assert np.array_equal(read_rgb(broken), STORED[turn](RGB))


def test_xmp_gives_the_orientation_only_if_exif_does_not():
    xmp, stored = b"<tiff:Orientation>6</tiff:Orientation>", STORED[6](RGB)
    assert read_rgb(tiff(stored, extratags=[(700, "B", len(xmp), xmp)])).shape == RGB.shape
    for kind in ("JPEG", "WEBP"):
        assert read_rgb(encode(stored, kind, xmp=xmp)).shape == RGB.shape
        assert read_rgb(encode(stored, kind, xmp=xmp, exif=exif(1))).shape == stored.shape


def test_other_formats_are_named_and_never_run():
    deep_psd = RARER["psd"][0].replace(b"\0\x08\0\3", b"\0\x10\0\3", 1)
    for data, cause in (
        (imagecodecs.jpegxl_encode(RGB), "unsupported: JPEG XL"),
        (imagecodecs.rgbe_encode(RGB.astype(np.float32)), "unsupported: Radiance HDR"),
        (deep_psd, "unsupported: Photoshop"),
        (with_chunk(encode(RGB, "PNG"), b"CgBI", b"P\0 \2", b"IHDR"), "unsupported: .*CgBI"),
        (encode(RGB, "EPS"), "not an image"),
        (imagecodecs.jpeg2k_encode(np.dstack([RGB, RGB]), planar=False), "it has 6 bands"),
    ):
        with pytest.raises(UnreadableImage, match=cause):
            read_rgb(data)
