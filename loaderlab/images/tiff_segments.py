"""A TIFF's strips or tiles one by one, for what tifffile does not do: YCbCr, and checking JPEG."""

from collections.abc import Iterator
from itertools import product

import imagecodecs
import numpy as np
import tifffile

from .picture import Refusal

YCBCR_TAGS = {"luma": 529, "levels": 532}


def segments(page: tifffile.TiffPage) -> Iterator[bytes]:
    for offset, length in zip(page.dataoffsets, page.databytecounts, strict=False):
        page.parent.filehandle.seek(offset)
        yield page.parent.filehandle.read(length)


def as_jpeg(segment: bytes, page: tifffile.TiffPage) -> bytes:
    return page.jpegtables[:-2] + segment[2:] if page.jpegtables else segment


def ycbcr_constants(page: tifffile.TiffPage) -> dict[str, tuple[float, ...]]:
    """The arguments of from_ycbcr that the file states, for samples scaled to 8 bits."""
    fractions = {name: page.tags.valueof(tag) for name, tag in YCBCR_TAGS.items()}
    scale = {"luma": 1, "levels": 255 / (2**page.bitspersample - 1)}
    return {
        name: tuple(scale[name] * a / b for a, b in zip(parts[::2], parts[1::2], strict=True))
        for name, parts in fractions.items()
        if parts
    }


def subsampled(page: tifffile.TiffPage) -> np.ndarray:
    """Y, Cb and Cr at full size, each colour sample repeated over its block of pixels."""
    if page.bitspersample != 8 or page.samplesperpixel != 3 or page.predictor != 1:
        raise Refusal("unsupported: subsampled YCbCr with a predictor, alpha or over 8 bits")
    across, down = page.subsampling or (2, 2)
    height, width = page.imagelength, page.imagewidth
    tall, wide = page.tilelength or page.rowsperstrip, page.tilewidth or width
    samples = np.empty((height, width, 3), np.uint8)
    planar = page.planarconfig == 2
    places = product(range(3 if planar else 1), range(0, height, tall), range(0, width, wide))
    for (plane, top, left), segment in zip(places, segments(page), strict=True):
        target = samples[top : top + tall, left : left + wide]
        rows, columns = -(-len(target) // down), -(-wide // across)
        if page.compression == tifffile.COMPRESSION.JPEG:
            planes = {plane: imagecodecs.jpeg8_decode(as_jpeg(segment, page))}
        else:
            values = np.frombuffer(tifffile.TIFF.DECOMPRESSORS[page.compression](segment), np.uint8)
            if planar:
                shape = (rows, columns) if plane else (len(target), wide)
                planes = {plane: values[: shape[0] * shape[1]].reshape(shape)}
            else:  # blocks of Y, each followed by its Cb and Cr
                blocks = values[: rows * columns * (across * down + 2)]
                blocks = blocks.reshape(rows, columns, across * down + 2)
                luma = blocks[..., :-2].reshape(rows, columns, down, across).swapaxes(1, 2)
                planes = {0: luma.reshape(rows * down, -1), 1: blocks[..., -2], 2: blocks[..., -1]}
        for index, values in planes.items():
            values = values.repeat(down, axis=0).repeat(across, axis=1) if index else values
            target[..., index] = values[: len(target), : target.shape[1]]
    return samples
