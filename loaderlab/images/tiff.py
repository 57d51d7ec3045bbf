"""The first page of a TIFF, through tifffile."""

from typing import BinaryIO

import numpy as np
import tifffile
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC

from .picture import ORIENTATION_TAG, Picture, to_8_bit, to_three_channels, upright
from .pillow import PillowPicture

MODES: dict[int, str] = {
    PHOTOMETRIC.MINISWHITE: "grey",
    PHOTOMETRIC.MINISBLACK: "grey",
    PHOTOMETRIC.RGB: "RGB",
    PHOTOMETRIC.PALETTE: "palette",
    PHOTOMETRIC.SEPARATED: "CMYK",
}


class Tiff(Picture):
    format = "TIFF"

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._size = file.seek(0, 2)
        file.seek(0)
        pages = tifffile.TiffFile(file, name="image").pages
        if not pages:
            raise ValueError("truncated or damaged: the TIFF has no pages")
        self._page = page = pages.first
        if page.is_dng or (page.is_reduced and page.subifds):
            raise ValueError("a camera raw file, of which only a preview could be read; use rawpy")
        self.width, self.height = page.imagewidth, page.imagelength
        orientation = page.tags.valueof(ORIENTATION_TAG)
        self.orientation = int(orientation) if orientation in range(1, 9) else 1
        self._photometric = page.photometric
        if page.photometric == PHOTOMETRIC.YCBCR and page.compression == COMPRESSION.JPEG:
            self._photometric = PHOTOMETRIC.RGB  # the JPEG decoder converts it
        depth = "" if page.bitspersample == 8 else f"{page.bitspersample}-bit "
        self.mode = depth + MODES.get(self._photometric, "other colour space")

    def decode(self) -> np.ndarray:
        page = self._page
        ends = map(sum, zip(page.dataoffsets, page.databytecounts, strict=False))
        if max(ends, default=self._size + 1) > self._size:
            raise ValueError("truncated: the file ends before its pixels do")
        if self._photometric not in MODES or page.compression not in tifffile.TIFF.DECOMPRESSORS:
            return self._decode_with_pillow()
        # Axes: separate planes, depth, rows, columns, interleaved samples.
        planes = page.asarray(squeeze=False, maxworkers=1)[:, 0]
        samples = np.moveaxis(planes, 0, -1).reshape(self.height, self.width, -1)
        if self._photometric == PHOTOMETRIC.PALETTE:
            palette = np.asarray(page.colormap).T
            # The standard says 16 bits, but some writers store 8.
            palette = to_8_bit(palette, 16) if palette.max() > 255 else palette.astype(np.uint8)
            return palette[samples[..., 0].astype(np.uint16, copy=False)]
        colours = {"grey": 1, "RGB": 3, "CMYK": 4}[MODES[self._photometric]]
        pixels = to_8_bit(samples[..., :colours], page.bitspersample)
        if tuple(page.extrasamples[:1]) == (EXTRASAMPLE.ASSOCALPHA,):
            alpha = to_8_bit(samples[..., colours : colours + 1], page.bitspersample)
            pixels = (pixels * (np.float32(255) / alpha.clip(1))).round().clip(0, 255)
            pixels = pixels.astype(np.uint8)
        if self._photometric == PHOTOMETRIC.MINISWHITE:
            pixels = 255 - pixels
        if self._photometric == PHOTOMETRIC.SEPARATED:
            paper = (255 - pixels).astype(np.uint16)
            pixels = ((paper[..., :3] * paper[..., 3:] + 127) // 255).astype(np.uint8)
        return to_three_channels(pixels)

    def _decode_with_pillow(self) -> np.ndarray:
        from PIL import TiffImagePlugin

        self._file.seek(0)
        pixels = PillowPicture(self._file.read(), TiffImagePlugin.TiffImageFile).decode()
        # Pillow turns a TIFF upright as it loads, so turn it back. Only 6 and 8 undo each other.
        return upright(pixels, {6: 8, 8: 6}.get(self.orientation, self.orientation))
