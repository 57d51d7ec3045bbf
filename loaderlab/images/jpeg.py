"""JPEG through libjpeg-turbo: whole, at reduced scale, or only down to the last row needed."""

import re
import struct

import numpy as np
import simplejpeg

from .picture import Picture, exif_orientation
from .pillow import PillowPicture

MARKER = re.compile(rb"\xff[^\x00\x01\xd0-\xd8\xff]")  # those that start a segment, and END
END, SCAN, EXIF = b"\xff\xd9", 0xDA, 0xE1
FRAMES = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
SEQUENTIAL = (0xC0, 0xC1)
# APP0 and APP14 say which colour space is used, so they are not mere metadata.
METADATA = {*range(0xE1, 0xEE), 0xEF, 0xFE}
LOST_PIXELS = re.compile("premature end|bad (huffman|arithmetic) code|instead of RST", re.I)


class Jpeg(Picture):
    format = "JPEG"

    def __init__(self, data: bytes) -> None:
        self._data = data
        self._segments: list[tuple[int, int, int]] = []  # kind, start, stop
        self._frame = 0
        self._tidy = True
        position, kind, exif_seen = 2, 0, False
        while kind != SCAN:
            found = MARKER.search(data, position)
            if found is None or found[0] == END:
                raise ValueError("truncated: the file ends inside its header")
            start = found.start()
            self._tidy &= start == position
            kind = data[start + 1]
            position = start + 2 + int.from_bytes(data[start + 2 : start + 4])
            self._segments.append((kind, start, position))
            if kind in FRAMES:
                self._frame = start
            elif kind == EXIF and not exif_seen and data.startswith(b"Exif\0", start + 4):
                self.orientation, exif_seen = exif_orientation(data[start + 10 : position]), True
        if not self._frame:
            raise ValueError("damaged: the header gives no size")
        self._scan = start
        self.height, self.width, channels = struct.unpack_from(">HHB", data, self._frame + 5)
        self.mode = {1: "grey", 3: "RGB"}.get(channels, "CMYK")
        self._sequential = data[self._frame + 1] in SEQUENTIAL
        self.scalable = self.mode != "CMYK"

    def decode(self) -> np.ndarray:
        return self.decode_part(1)

    def decode_part(self, reduction: int, rows: int | None = None) -> np.ndarray:
        if self.scalable and self._tidy:
            try:
                if rows is not None and self._sequential and self._data.endswith(END):
                    return self._top_rows(reduction, rows)
                return self._turbo(self._data, reduction, self.height)
            except ValueError:
                pass
        return self._decode_irregular(reduction)

    def _turbo(
        self, data: bytes | bytearray, reduction: int, height: int, out: np.ndarray | None = None
    ) -> np.ndarray:
        if reduction == 1:
            return simplejpeg.decode_jpeg(data, buffer=out)
        rows, columns = -(-height // reduction), -(-self.width // reduction)
        return simplejpeg.decode_jpeg(data, min_height=rows, min_width=columns, buffer=out)

    def _top_rows(self, reduction: int, rows: int) -> np.ndarray:
        """Tell the decoder that the image is shorter than it is, so that it stops early."""
        # Two spare rows, because subsampled colour is interpolated from the row below.
        height = min((rows + 2) * reduction, self.height)
        data = bytearray(self._data)
        struct.pack_into(">H", data, self._frame + 5, height)
        out = np.empty((-(-height // reduction), -(-self.width // reduction), 3), np.uint8)
        try:
            self._turbo(data, reduction, height, out)
        except ValueError as error:
            # With `out` filled, the decoder complains of the rows that it was told are not there.
            if "extraneous bytes" not in str(error) or height == self.height:
                raise
        return out

    def _decode_irregular(self, reduction: int) -> np.ndarray:
        """Forgive whatever leaves the pixels whole, and nothing else."""
        self.irregular = self.scalable
        kept = [self._data[a:b] for kind, a, b in self._segments[:-1] if kind not in METADATA]
        data = b"".join([b"\xff\xd8", *kept, self._data[self._scan :]])
        ended = self._data.find(END, self._scan) >= 0
        truncated = ValueError("truncated: the file ends before its pixels do")
        if not ended and not self._sequential:
            raise truncated
        data += b"" if ended else END
        try:
            pixels = self._turbo(data, reduction, self.height)
            if self.scalable:
                return pixels
        except ValueError as error:
            if not ended:
                raise truncated from error
            if LOST_PIXELS.search(str(error)):
                raise ValueError(f"truncated or damaged: {error}") from error
        from PIL import Image, JpegImagePlugin

        pixels = PillowPicture(data, JpegImagePlugin.JpegImageFile).decode()
        return pixels if reduction == 1 else np.array(Image.fromarray(pixels).reduce(reduction))
