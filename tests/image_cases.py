"""Awkward image files, each built from a known picture."""

import io
import struct
import zlib

import imagecodecs
import numpy as np
import tifffile
from PIL import Image, PngImagePlugin, features

COLOURS = np.array([(200, 30, 60), (40, 180, 70), (20, 70, 190), (230, 220, 90)], np.uint8)
INDICES = np.array([[0, 1], [2, 3]], np.uint8).repeat(32, axis=0).repeat(48, axis=1)
RGB = COLOURS[INDICES]
GREY = RGB[..., 1]
ALPHA = np.array([255, 128, 0, 60], np.uint8)[INDICES]
RGBA = np.dstack([RGB, ALPHA])
PILLOW_WRITES = ["PPM", "TGA", "PCX", "SGI", "DDS", "DIB"]
# How a camera stores an upright picture under each EXIF orientation.
STORED = {
    1: lambda a: a,
    2: np.fliplr,
    3: lambda a: np.rot90(a, 2),
    4: np.flipud,
    5: lambda a: a.swapaxes(0, 1),
    6: np.rot90,
    7: lambda a: np.rot90(a, 2).swapaxes(0, 1),
    8: lambda a: np.rot90(a, -1),
}


def encode(image, kind, **options):
    file = io.BytesIO()
    image = Image.fromarray(image) if isinstance(image, np.ndarray) else image
    defaults = {
        "JPEG": {"quality": 95, "subsampling": 0},
        "WEBP": {"lossless": True, "exact": True},
    }
    image.save(file, kind, **{**defaults.get(kind, {}), **options})
    return file.getvalue()


def tiff(pixels, photometric="rgb", **options):
    file = io.BytesIO()
    tifffile.imwrite(file, pixels, photometric=photometric, **options)
    return file.getvalue()


def pages(*pictures):
    file = io.BytesIO()
    with tifffile.TiffWriter(file, bigtiff=True) as writer:
        for picture in pictures:
            writer.write(picture, metadata=None)
    return file.getvalue()


def exif(orientation):
    tags = Image.Exif()
    tags[274] = orientation
    return tags.tobytes()


def deep(pixels):
    return pixels.astype(np.uint16) * 257 + 100


def on_white(pixels, alpha=ALPHA):
    opacity = alpha[..., None] / 255
    return (np.atleast_3d(pixels) * opacity + 255 * (1 - opacity)).round().astype(np.uint8)


def paletted(indices=INDICES):
    image = Image.fromarray(indices)
    image.putpalette(COLOURS.tobytes())
    return image


def chunk(kind, body):
    return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))


def with_chunk(data, kind, body, before=b"IDAT"):
    place = data.index(before) - 4
    return data[:place] + chunk(kind, body) + data[place:]


def png(width, height, rows, depth=8, interlace=0):
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, depth, 0, 0, 0, interlace))
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b"")


def deep_pgm(samples):
    return b"P5 %d %d 65535\n" % samples.shape[::-1] + samples.astype(">u2").tobytes()


def icns(kind, body):
    return struct.pack(">4sI4sI", b"icns", len(body) + 16, kind, len(body) + 8) + body


def cursor(pixels, sizes):
    return b"\0\0\2" + encode(pixels, "ICO", bitmap_format="bmp", sizes=sizes)[3:]


def readable():
    """name: (bytes, the right picture)"""
    jpeg, cmyk = encode(RGB, "JPEG"), Image.fromarray(RGB).convert("CMYK")
    tables = jpeg.index(b"\xff\xdb")
    long_text = PngImagePlugin.PngInfo()
    long_text.add_text("note", "x" * 3_000_000, zip=True)
    second = {"save_all": True, "append_images": [paletted(3 - INDICES).convert("RGB")]}
    colormap = np.zeros((3, 256), np.uint16)
    colormap[:, :4] = deep(COLOURS).T
    premultiplied = np.dstack([RGB // 2, np.full_like(GREY, 128)])
    keyed = on_white(RGB, 255 * (INDICES != 1))
    cases = {
        "jpeg": (jpeg, RGB),
        "jpeg progressive": (encode(RGB, "JPEG", progressive=True), RGB),
        "jpeg restarts": (encode(RGB, "JPEG", restart_marker_rows=1), RGB),
        "jpeg grey": (encode(GREY, "JPEG"), GREY),
        "jpeg rgb": (encode(RGB, "JPEG", keep_rgb=True), RGB),
        "jpeg cmyk": (encode(cmyk, "JPEG"), RGB),
        "jpeg two pictures": (encode(RGB, "MPO", quality=95, subsampling=0, **second), RGB),
        "jpeg with a trailer": (jpeg + b"\0\0\0\x18ftypmp42\xff\xd9", RGB),
        "jpeg without its end marker": (jpeg[:-2], RGB),
        "jpeg junk in header": (jpeg[:tables] + b"\0junk" + jpeg[tables:], RGB),
        "jpeg junk before end": (jpeg[:-2] + bytes(40) + jpeg[-2:], RGB),
        "jpeg broken exif": (encode(RGB, "JPEG", exif=b"Exif\0\0II*\0\xff\xff\xff\x7f"), RGB),
        "jpeg orientation 0": (encode(RGB, "JPEG", exif=exif(0)), RGB),
        "jpeg with a thumbnail": (
            encode(RGB, "JPEG", exif=exif(1) + encode(GREY[:8], "JPEG")),
            RGB,
        ),
        "png rgba": (encode(RGBA, "PNG"), on_white(RGB)),
        "png grey alpha": (encode(np.dstack([GREY, ALPHA]), "PNG"), on_white(GREY)),
        "png palette": (
            encode(paletted(), "PNG", transparency=bytes([255, 128, 0, 60])),
            on_white(RGB),
        ),
        "png colour key": (encode(RGB, "PNG", transparency=tuple(COLOURS[1].tolist())), keyed),
        "png grey key": (encode(GREY, "PNG", transparency=180), keyed[..., 1]),
        "png 1-bit": (encode(GREY > 100, "PNG"), (GREY > 100) * 255),
        "png 2-bit": (png(4, 1, b"\0\x1b", depth=2), np.array([[0, 85, 170, 255]])),
        "png interlaced": (png(2, 1, b"\0\x10\0\x20", interlace=1), np.array([[16, 32]])),
        "png 16-bit grey": (encode(deep(GREY), "PNG"), GREY),
        "png 16-bit rgba": (imagecodecs.png_encode(RGBA * np.uint16(257)), on_white(RGB)),
        "png long text": (encode(RGB, "PNG", pnginfo=long_text), RGB),
        "png animated": (encode(RGB, "PNG", **second), RGB),
        "png 3 by 4": (encode(RGB[30:33, 46:50], "PNG"), RGB[30:33, 46:50]),
        "tiff 16-bit big-endian": (tiff(deep(GREY), "minisblack", byteorder=">"), GREY),
        "tiff 16-bit planar": (tiff(np.moveaxis(deep(RGB), 2, 0), planarconfig="separate"), RGB),
        "tiff white is zero": (tiff(255 - GREY, "miniswhite"), GREY),
        "tiff fax": (encode(GREY > 100, "TIFF", compression="group4"), (GREY > 100) * 255),
        "tiff palette": (tiff(INDICES, "palette", colormap=colormap), RGB),
        "tiff cmyk": (encode(cmyk, "TIFF", compression="tiff_lzw"), RGB),
        "tiff ycbcr": (
            encode(Image.fromarray(RGB).convert("YCbCr"), "TIFF", compression="tiff_lzw"),
            RGB,
        ),
        "tiff jpeg tiles": (tiff(RGB, tile=(32, 16), compression="jpeg"), RGB),
        "tiff alpha": (tiff(RGBA, extrasamples=["unassalpha"]), on_white(RGB)),
        "tiff premultiplied": (tiff(premultiplied, extrasamples=["assocalpha"]), RGB // 2 + 127),
        "tiff float": (tiff(RGB / np.float32(255)), RGB),
        "tiff pages": (pages(RGB, RGB[::2, ::2], RGB[:9, :9]), RGB),
        "tiff float alpha": (tiff(RGBA / np.float32(255), extrasamples=[2]), on_white(RGB)),
        "webp rgba": (encode(RGBA, "WEBP"), on_white(RGB)),
        "webp lossy": (encode(RGB, "WEBP", lossless=False, quality=100), RGB),
        "webp animated": (encode(RGB, "WEBP", **second), RGB),
        "gif animated": (encode(paletted(), "GIF", transparency=1, **second), keyed),
        "bmp padded": (encode(RGB[:, :93], "BMP"), RGB[:, :93]),
        "bmp palette": (encode(paletted(), "BMP"), RGB),
    }
    cases |= rarer_formats()
    if features.check("avif"):
        cases["avif turned"] = (
            encode(STORED[6](RGB), "AVIF", exif=exif(6), subsampling="4:4:4"),
            RGB,
        )
    for orientation, store in STORED.items():
        for kind in ("JPEG", "PNG", "WEBP", "TIFF"):
            data = encode(store(RGB), kind, exif=exif(orientation))
            cases[f"{kind} orientation {orientation}"] = data, RGB
    return cases


def rarer_formats():
    bits, square = GREY > 100, RGB[:, 16:80]
    twelve = (RGB * (4095 / 255)).round().astype(np.uint16)
    large = RGB[:, 16:80].repeat(16, axis=0).repeat(16, axis=1)
    icon = encode(large, "PNG")
    sun = struct.pack(">8I", 0x59A66A95, 96, 64, 24, RGB.size, 3, 0, 0)
    psd = b"8BPS" + struct.pack(">H6xHIIHH14x", 1, 3, 64, 96, 8, 3)
    xpm = b'/* XPM */\nstatic char *a[] = {\n"2 1 2 1",\n"a c #C81E3C",\n"b c #28B446",\n"ab"\n};\n'
    clear = encode(np.dstack([RGB, 0 * GREY]), "TGA")
    cases = {kind.lower(): (encode(RGB, kind), RGB) for kind in PILLOW_WRITES}
    return cases | {
        "jpeg 12-bit": (imagecodecs.jpeg8_encode(twelve, 98, subsampling="444"), RGB),
        "ljpg 8-bit": (imagecodecs.jpeg8_encode(RGB, lossless=True), RGB),
        "ljpg 16-bit": (
            imagecodecs.jpeg8_encode(deep(GREY), lossless=True, bitspersample=16),
            GREY,
        ),
        "ljpg 12-bit": (imagecodecs.jpeg8_encode(twelve, lossless=True, bitspersample=12), RGB),
        "jls": (imagecodecs.jpegls_encode(RGB), RGB),
        "jls 16-bit": (imagecodecs.jpegls_encode(deep(GREY)), GREY),
        "jp2": (encode(RGBA, "JPEG2000"), on_white(RGB)),
        "jp2 cmyk": (encode(Image.fromarray(RGB).convert("CMYK"), "JPEG2000"), RGB),
        "j2k tiles": (encode(GREY, "JPEG2000", no_jp2=True, tile_size=(32, 32)), GREY),
        "jp2 12-bit": (imagecodecs.jpeg2k_encode(twelve, bitspersample=12), RGB),
        "jp2 white": (imagecodecs.jpeg2k_encode(deep(RGB) | 0xFFFF), RGB | 255),
        "pgm 16-bit": (deep_pgm(deep(GREY)), GREY),
        "pbm": (encode(bits[:, :93], "PPM"), bits[:, :93] * 255),
        "pfm": (b"Pf\n96 64\n-1.0\n" + (GREY[::-1] / 255).astype("<f4").tobytes(), GREY),
        "tga packed": (encode(RGBA, "TGA", rle=True), on_white(RGB)),
        "tga unused alpha": (clear[:17] + b"\0" + clear[18:], RGB),
        "qoi": (imagecodecs.qoi_encode(RGB), RGB),
        "qoi rgba": (imagecodecs.qoi_encode(RGBA), on_white(RGB)),
        "tga palette": (encode(paletted(), "TGA"), RGB),
        "pcx palette": (encode(paletted(), "PCX"), RGB),
        "dcx": (struct.pack("<3I", 0x3ADE68B1, 12, 0) + encode(RGB, "PCX"), RGB),
        "sgi grey": (encode(GREY, "SGI"), GREY),
        "ico": (encode(square, "ICO"), square),
        "ico bitmap": (encode(RGBA[:, 16:80], "ICO", bitmap_format="bmp"), on_white(RGB)[:, 16:80]),
        "icns": (icns(b"ic10", icon), large),
        "cur": (cursor(RGBA[:, 16:80], [(64, 64)]), on_white(RGB)[:, 16:80]),
        "blp": (encode(paletted(), "BLP"), RGB),
        "msp": (encode(bits, "MSP"), bits * 255),
        "xbm": (encode(bits, "XBM"), bits * 255),
        "xpm": (xpm, COLOURS[None, :2]),
        "sun": (sun + RGB.tobytes(), RGB),
        "psd": (psd + np.moveaxis(RGB, 2, 0).tobytes(), RGB),
        "gif cleared": (encode(paletted(), "GIF", disposal=2), RGB),
        "tiff lab lossy": (encode(Image.fromarray(RGB).convert("LAB"), "TIFF"), RGB),
    }


def fill(folder, files):
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)


JPEG = encode(RGB, "JPEG")
GOOD = {
    "cats/a.JPG": JPEG,
    "cats/deep/turned.jpg": encode(RGB, "JPEG", exif=exif(6)),
    "dogs/no_extension": JPEG,
    "dogs/really_png.jpg": encode(RGB, "PNG"),
    "tiny.gif": encode(RGB[:1, :1], "GIF"),
}
