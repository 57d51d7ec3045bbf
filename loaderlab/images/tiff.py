"""A TIFF that holds one picture, through tifffile."""

import json
import math
import re
import struct
from collections.abc import Iterator
from itertools import islice, product
from operator import add
from typing import BinaryIO, cast

import imagecodecs
import numpy as np
import tifffile
from PIL.ImageFile import ImageFile
from PIL.TiffImagePlugin import TiffImageFile
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC

from .colour import convert_in_strips, from_ycbcr, to_8_bit
from .jpeg import Jpeg
from .orientation import ORIENTATION_TAG, stated_orientation
from .picture import TRUNCATED, Picture, Refusal, mode_name, too_many_bands
from .pillow import PillowPicture

COLOUR_SPACES: dict[int, tuple[str, int]] = {  # a name, and how many bands hold colour
    PHOTOMETRIC.MINISWHITE: ("grey", 1),
    PHOTOMETRIC.MINISBLACK: ("grey", 1),
    PHOTOMETRIC.PALETTE: ("palette", 1),
    PHOTOMETRIC.RGB: ("RGB", 3),
    PHOTOMETRIC.YCBCR: ("YCbCr", 3),
    PHOTOMETRIC.SEPARATED: ("CMYK", 4),
}
PREMULTIPLIED_ALPHA, PLAIN_ALPHA = (EXTRASAMPLE.ASSOCALPHA,), (EXTRASAMPLE.UNASSALPHA,)
FULL_SIZE = 0.6  # of the first page's area. A pyramid's next level has half of it at most
JPEGS = COMPRESSION.JPEG, COMPRESSION.JPEG_LOSSY, COMPRESSION.ALT_JPEG


class Tiff(Picture):
    def __init__(self, file: BinaryIO, bits: int | None) -> None:
        pages = tifffile.TiffFile(file, name="image").pages
        if not pages:
            raise Refusal("truncated or damaged: the TIFF has no pages")
        self._page = page = pages.first
        if page.is_dng or (page.is_reduced and page.subifds):
            raise Refusal("a camera raw file, of which only a preview could be read; use rawpy")
        space, self._colours = COLOUR_SPACES.get(page.photometric, ("other colour space", 0))
        interleaved = page.planarconfig == 1 and page.samplesperpixel == 3
        if space == "YCbCr" and page.compression in JPEGS and interleaved:
            space = "RGB"  # the JPEG decoder converts it
        self._space, size = space, (page.imagewidth, page.imagelength)
        mode = mode_name(space, page.bitspersample)
        super().__init__("TIFF", size, mode, bits, _orientation(page))
        if self._colours == 1 and (bands := _count_bands(page)) > 1:
            raise too_many_bands(bands)
        inks = page.samplesperpixel - len(page.extrasamples)
        if space == "CMYK" and (inks > 4 or page.tags.valueof("InkSet", 1) != 1):
            raise too_many_bands(inks)
        if _is_a_stack(pages):
            raise Refusal(
                "it has several full-size pages, as a z-stack has, and nothing says which to read. "
                "Choose one with tifffile.imread(path, key=...)"
            )

    def decode(self, reduction: int = 1) -> np.ndarray:
        page, space = self._page, self._space
        ends = list(map(add, page.dataoffsets, page.databytecounts))
        if not ends or max(ends) > page.parent.filehandle.size:
            raise Refusal(TRUNCATED)
        known = page.compression in tifffile.TIFF.DECOMPRESSORS
        old_jpeg = page.compression == COMPRESSION.OJPEG and space == "YCbCr"
        if not self._colours or not known or old_jpeg:
            return self._decode_with_pillow()
        if len(ends) < math.prod(page.chunked) or page.samplesperpixel < self._colours:
            raise Refusal("damaged: some strips, tiles or bands are missing")
        if page.compression == COMPRESSION.JPEG and page.jpegheader is None:
            for segment, _ in _segments(page):
                if segment:  # tifffile would fill a short one in grey
                    Jpeg(_as_jpeg(segment, page)).decode_samples(8)
        if space == "YCbCr" and page.is_subsampled:
            samples = _upsampled_ycbcr(page)
        else:
            # Axes: separate planes, depth, rows, columns, interleaved samples.
            planes = page.asarray(squeeze=False, maxworkers=1)[:, 0]
            samples = np.moveaxis(planes, 0, -1).reshape(self.height, self.width, -1)
        white, pixels = 2**page.bitspersample - 1, self._colours_to_rgb(samples)
        # Ink that was multiplied by alpha is already as it would look on white.
        alphas = [PLAIN_ALPHA] if space == "CMYK" else [PLAIN_ALPHA, PREMULTIPLIED_ALPHA]
        undeclared = space == "RGB" and page.samplesperpixel == 4 and not page.extrasamples
        if undeclared or page.extrasamples[:1] in alphas:  # OpenCV does not declare its alpha
            return self.composited(pixels, samples[..., self._colours], white)
        return pixels

    def _colours_to_rgb(self, samples: np.ndarray) -> np.ndarray:
        page, space, white = self._page, self._space, 2**self._page.bitspersample - 1
        if space == "palette":
            palette = np.asarray(page.colormap).T
            # The standard says 16 bits, but some writers store 8.
            palette = to_8_bit(palette, 65535 if palette.max() > 255 else 255)
            return convert_in_strips(lambda strip: palette[strip[..., 0].astype(int)], samples)
        if space == "CMYK":
            return self.cmyk_to_rgb(samples, white, page.iccprofile)
        plain = space == "RGB" or page.photometric == PHOTOMETRIC.MINISBLACK
        convert = None if plain and page.extrasamples[:1] != PREMULTIPLIED_ALPHA else self._convert
        return self.to_rgb(samples, white, convert)

    def _convert(self, samples: np.ndarray) -> np.ndarray:
        page, colours = self._page, samples[..., : self._colours]
        if page.extrasamples[:1] == PREMULTIPLIED_ALPHA:
            colours = to_8_bit(colours / samples[..., self._colours, None].clip(1), white=1)
        if self._space == "YCbCr":
            constants = {}  # the tags hold fractions, as numerators and denominators in turn
            if luma := page.tags.valueof("YCbCrCoefficients"):
                constants["luma"] = np.divide(luma[::2], luma[1::2])
            if levels := page.tags.valueof("ReferenceBlackWhite"):
                scale = 255 / (2**page.bitspersample - 1)
                constants["levels"] = np.divide(levels[::2], levels[1::2]) * scale
            return from_ycbcr(colours, **constants)
        return 255 - colours if page.photometric == PHOTOMETRIC.MINISWHITE else colours

    def _decode_with_pillow(self) -> np.ndarray:
        """For Lab, and for obsolete kinds of compression."""
        file = self._page.parent.filehandle
        file.seek(0)
        data = bytearray(file.read())
        # Pillow would turn the picture upright as it loads, so hide both records of orientation.
        if tag := self._page.tags.get(ORIENTATION_TAG):
            struct.pack_into(f"{tag.valuebytecount}x", data, tag.valueoffset)  # zeros
        picture = PillowPicture("TIFF", bytes(data), self.bits, TiffImageFile)
        picture.image.getexif().pop(ORIENTATION_TAG, None)
        ImageFile.load_prepare(picture.image)  # the TIFF plugin's own applies Pillow's size limit
        return picture.decode()


def _orientation(page: tifffile.TiffPage) -> int:
    orientation, xmp = page.tags.valueof(ORIENTATION_TAG), page.tags.valueof("XMP")
    if orientation is None and isinstance(xmp, bytes):
        return stated_orientation(None, xmp)
    return int(orientation) if orientation in range(1, 9) else 1


def _is_a_stack(pages: tifffile.TiffPages) -> bool:
    """A pyramid's levels, thumbnails and masks are not further pictures."""
    first = pages.first
    # A very large stack may describe only its first page.
    described = first.is_imagej and re.search(r"\nimages=(?!1\n)\d", first.description)
    if first.imagedepth > 1 or described or '"truncated": true' in first.description:
        return True
    least = FULL_SIZE * first.imagewidth * first.imagelength
    others = (page.aspage() for page in islice(pages, 1, None))
    return any(
        page.imagewidth * page.imagelength > least and not (page.is_reduced or page.is_mask)
        for page in others
    )


def _count_bands(page: tifffile.TiffPage) -> int:
    """How many a grey picture has, apart from alpha. Microscopes give each a page of its own."""
    if page.samplesperpixel > (2 if page.extrasamples in (PREMULTIPLIED_ALPHA, PLAIN_ALPHA) else 1):
        return page.samplesperpixel
    if page.is_imagej or page.is_ome:
        found = re.search(r"""(?:\nchannels=|\sSizeC=["'])(\d+)""", page.description)
        return int(found[1]) if found else 1
    if page.is_shaped and page.description.startswith("{"):  # an array, saved by tifffile
        array = json.loads(page.description)
        shape, axes = array["shape"], array.get("axes", "")
        if "C" in axes:
            return shape[axes.index("C")]
        # Given (height, width, bands), it writes each row as a page.
        if not axes and len(shape) == 3 and shape[2] == page.imagewidth < min(*shape[:2], 33):
            return shape[2]
    return 1


def _segments(page: tifffile.TiffPage) -> Iterator[tuple[bytes | None, int]]:
    """The compressed strips or tiles, in order, each with its number. An empty one is None."""
    found = page.parent.filehandle.read_segments(page.dataoffsets, page.databytecounts, sort=False)
    return cast(Iterator[tuple[bytes | None, int]], found)


def _as_jpeg(segment: bytes, page: tifffile.TiffPage) -> bytes:
    return page.jpegtables[:-2] + segment[2:] if page.jpegtables else segment


def _upsampled_ycbcr(page: tifffile.TiffPage) -> np.ndarray:
    """Y, Cb and Cr at full size. tifffile does not read subsampled colour itself."""
    if (page.bitspersample, page.samplesperpixel, page.predictor) != (8, 3, 1):
        raise Refusal("unsupported: subsampled YCbCr with a predictor, alpha or over 8 bits")
    across, down = page.subsampling or (2, 2)
    height, width, planar = page.imagelength, page.imagewidth, page.planarconfig == 2
    tall, wide = page.tilelength or page.rowsperstrip, page.tilewidth or width
    samples = np.empty((height, width, 3), np.uint8)
    corners = product(range(3 if planar else 1), range(0, height, tall), range(0, width, wide))
    for (plane, top, left), (segment, _) in zip(corners, _segments(page), strict=True):
        if segment is None:
            raise Refusal("damaged: a strip or tile is empty")
        target = samples[top : top + tall, left : left + wide]
        rows, columns = math.ceil(len(target) / down), math.ceil(wide / across)
        if page.compression == COMPRESSION.JPEG:
            planes = {plane: imagecodecs.jpeg8_decode(_as_jpeg(segment, page))}
        else:
            data = tifffile.TIFF.DECOMPRESSORS[page.compression](segment)
            if planar:
                shape = (rows, columns) if plane else (len(target), wide)
                planes = {plane: np.ndarray(shape, np.uint8, data)}
            else:  # blocks of Y, each followed by its Cb and Cr
                blocks = np.ndarray((rows, columns, across * down + 2), np.uint8, data)
                luma = blocks[..., :-2].reshape(rows, columns, down, across).swapaxes(1, 2)
                planes = {0: luma.reshape(rows * down, -1), 1: blocks[..., -2], 2: blocks[..., -1]}
        for index, values in planes.items():
            if index:
                values = values.repeat(down, axis=0).repeat(across, axis=1)
            target[..., index] = values[: len(target), : target.shape[1]]
    return samples
