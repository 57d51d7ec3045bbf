"""The first page of a TIFF, through tifffile."""

import json
import math
import re
from typing import BinaryIO

import numpy as np
import tifffile
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC

from .jpeg import Jpeg
from .orientation import ORIENTATION_TAG, stated_orientation, upright
from .picture import (
    TRUNCATED,
    Picture,
    Refusal,
    from_bare_paper,
    from_ycbcr,
    in_pieces,
    to_8_bit,
    too_many_bands,
)
from .tiff_segments import as_jpeg, segments, subsampled, ycbcr_constants

MODES: dict[int, tuple[str, int]] = {  # a name, and how many bands hold colour
    PHOTOMETRIC.MINISWHITE: ("grey", 1),
    PHOTOMETRIC.MINISBLACK: ("grey", 1),
    PHOTOMETRIC.PALETTE: ("palette", 1),
    PHOTOMETRIC.RGB: ("RGB", 3),
    PHOTOMETRIC.YCBCR: ("YCbCr", 3),
    PHOTOMETRIC.SEPARATED: ("CMYK", 4),
}
ALPHAS = [(EXTRASAMPLE.ASSOCALPHA,), (EXTRASAMPLE.UNASSALPHA,)]
JPEGS = COMPRESSION.JPEG, COMPRESSION.JPEG_LOSSY, COMPRESSION.ALT_JPEG
XMP_TAG, INK_SET_TAG = 700, 332


class Tiff(Picture):
    format = "TIFF"

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._size = file.seek(0, 2)
        file.seek(0)
        pages = tifffile.TiffFile(file, name="image").pages
        if not pages:
            raise Refusal("truncated or damaged: the TIFF has no pages")
        self._page = page = pages.first
        if page.is_dng or (page.is_reduced and page.subifds):
            raise Refusal("a camera raw file, of which only a preview could be read; use rawpy")
        self.width, self.height = page.imagewidth, page.imagelength
        orientation, xmp = page.tags.valueof(ORIENTATION_TAG), page.tags.valueof(XMP_TAG)
        if orientation is None and isinstance(xmp, bytes):
            orientation = stated_orientation(None, xmp)
        self.orientation = int(orientation) if orientation in range(1, 9) else 1
        self._photometric = page.photometric
        interleaved = page.planarconfig == 1 and page.samplesperpixel == 3
        if page.photometric == PHOTOMETRIC.YCBCR and page.compression in JPEGS and interleaved:
            self._photometric = PHOTOMETRIC.RGB  # the JPEG decoder converts it
        name, self._colours = MODES.get(self._photometric, ("other colour space", 0))
        self.mode = name if page.bitspersample == 8 else f"{page.bitspersample}-bit {name}"
        if self._colours == 1 and (bands := _bands(page)) > 1:
            raise too_many_bands(bands)
        inks = page.samplesperpixel - len(page.extrasamples)
        if name == "CMYK" and (inks > 4 or page.tags.valueof(INK_SET_TAG, 1) != 1):
            raise too_many_bands(inks)

    def decode(self) -> np.ndarray:
        page = self._page
        ends = list(map(sum, zip(page.dataoffsets, page.databytecounts, strict=False)))
        if max(ends, default=self._size + 1) > self._size:
            raise Refusal(TRUNCATED)
        known = page.compression in tifffile.TIFF.DECOMPRESSORS
        old_jpeg = page.compression == COMPRESSION.OJPEG and page.photometric == PHOTOMETRIC.YCBCR
        if not self._colours or not known or old_jpeg:
            return self._decode_with_pillow()
        if len(ends) < math.prod(page.chunked) or page.samplesperpixel < self._colours:
            raise Refusal("damaged: some strips, tiles or bands are missing")
        if page.compression == COMPRESSION.JPEG and page.jpegheader is None:
            for segment in filter(None, segments(page)):  # tifffile would fill a short one in grey
                jpeg = Jpeg(as_jpeg(segment, page))
                jpeg.samples(8 if jpeg.scalable else 1)
        if self._photometric == PHOTOMETRIC.YCBCR and page.is_subsampled:
            samples = subsampled(page)
        else:
            # Axes: separate planes, depth, rows, columns, interleaved samples.
            planes = page.asarray(squeeze=False, maxworkers=1)[:, 0]
            samples = np.moveaxis(planes, 0, -1).reshape(self.height, self.width, -1)
        if self._photometric == PHOTOMETRIC.PALETTE:
            palette = np.asarray(page.colormap).T
            # The standard says 16 bits, but some writers store 8.
            palette = to_8_bit(palette, 65535 if palette.max() > 255 else 255)
            return in_pieces(lambda piece: palette[piece[..., 0].astype(np.uint16)], samples)
        plain = self._photometric in (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.RGB)
        convert = None if plain and page.extrasamples[:1] != ALPHAS[0] else self._convert
        return self.to_rgb(samples, 2**page.bitspersample - 1, convert)

    def _convert(self, samples: np.ndarray) -> np.ndarray:
        colours = samples[..., : self._colours]
        if self._page.extrasamples[:1] == ALPHAS[0]:  # the colours have been multiplied by it
            alpha = samples[..., self._colours : self._colours + 1].clip(1)
            colours = (colours * (np.float32(255) / alpha)).round().clip(0, 255).astype(np.uint8)
        if self._photometric == PHOTOMETRIC.SEPARATED:
            return from_bare_paper(255 - colours)
        if self._photometric == PHOTOMETRIC.YCBCR:
            return from_ycbcr(colours, **ycbcr_constants(self._page))
        return 255 - colours if self._photometric == PHOTOMETRIC.MINISWHITE else colours

    def _decode_with_pillow(self) -> np.ndarray:
        from PIL import Image, TiffImagePlugin

        from .pillow import PillowPicture

        self._file.seek(0)
        picture = PillowPicture(self._file.read(), TiffImagePlugin.TiffImageFile)
        # Pillow applies its size limit only if it has to allocate the image itself.
        picture.image.im = Image.new(picture.image.mode, (self.width, self.height)).im
        # Pillow turns a TIFF upright as it loads, so turn it back. Only 6 and 8 undo each other.
        return upright(picture.decode(), {6: 8, 8: 6}.get(self.orientation, self.orientation))


def _bands(page: tifffile.TiffPage) -> int:
    """How many a grey picture has, apart from alpha. Microscopes give each a page of its own."""
    if page.samplesperpixel > 1 + (page.extrasamples in ALPHAS):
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
