"""JPEG through libjpeg-turbo: whole, at reduced scale, or only the part that is needed."""

import struct
from contextlib import suppress

import numpy as np
import simplejpeg

from .jpeg_header import ARITHMETIC, END, JPEG_LS, LOSSLESS, START, Header
from .jpeg_runs import cut
from .jpeg_stream import HOLE, Stream, needed_segments
from .picture import TRUNCATED, Part, Picture, Refusal, from_bare_paper, from_ycbcr, too_many_bands

MODES = {1: "grey", 3: "RGB", 4: "CMYK"}
TURBO_SAMPLING = {
    bytes.fromhex(factors)
    for luma in ("11", "21", "12", "22", "41", "14")
    for factors in (f"{luma}1111", f"{luma}1111{luma}", "221212", "222121", "121212", "212121")
}
MAX_SIDE = 65_500


class Jpeg(Picture):
    format = "JPEG"

    def __init__(self, data: bytes) -> None:
        while data.startswith(START, 2):
            data = data[2:]
        self._data = data
        self.header = header = Header(data)
        self.height, self.width, self.orientation = header.height, header.width, header.orientation
        self._lossy = lossy = header.kind not in (LOSSLESS, JPEG_LS)
        if header.bits not in ((8, 12) if lossy else range(2, 17)):
            raise Refusal(f"unsupported: {header.bits}-bit {'lossy' if lossy else 'lossless'} JPEG")
        if max(self.height, self.width) > MAX_SIDE:
            raise Refusal(f"too large: a JPEG's sides may be {MAX_SIDE:,} pixels at most")
        depth = "" if header.bits == 8 else f"{header.bits}-bit "
        self.mode = depth + ("" if lossy else "lossless ") + MODES.get(header.channels, "bands")
        # simplejpeg must see no other kind of frame: a lossless one overruns its buffer.
        usual = header.channels == 1 or header.sampling in TURBO_SAMPLING
        self._suits_turbo = lossy and header.bits == 8 and usual
        self.scalable = self._suits_turbo and header.channels != 4

    def decode(self) -> np.ndarray:
        return self.decode_part(1)

    def decode_part(self, reduction: int, rows: int | None = None) -> np.ndarray:
        if self.scalable:
            return self.samples(reduction, rows)
        header = self.header
        inks = self._lossy or header.adobe_transform is not None
        if header.channels not in MODES or (header.channels == 4 and not inks):
            raise too_many_bands(header.channels)
        samples, white = self.samples(), 2**header.bits - 1
        if header.channels == 4:
            return self.to_rgb(samples, white, from_bare_paper)
        return self.to_rgb(samples, white, from_ycbcr if self._lossless_ycbcr() else None)

    def decode_box(self, reduction: int, rows: range, columns: range) -> Part:
        header = self.header
        plain = self.scalable and header.tidy and header.one_scan and header.kind not in ARITHMETIC
        if plain and header.restart_interval:
            # Two spare pixels each way, because subsampled colour is interpolated from neighbours.
            box = (
                range((r.start - 2) * reduction, (r.stop + 2) * reduction) for r in (rows, columns)
            )
            small = cut(self._data, header, *box)
            # In a narrower picture, libjpeg treats colour another way.
            if (
                small is not None
                and small.width >= 8 * reduction
                and small.data.find(HOLE, header.scan_data) < 0
            ):
                high, wide = -(-small.height // reduction), -(-small.width // reduction)
                with suppress(ValueError):  # the whole file will show what is wrong
                    pixels = simplejpeg.decode_jpeg(small.data, min_height=high, min_width=wide)
                    return Part(pixels, small.top // reduction, small.left // reduction)
        return super().decode_box(reduction, rows, columns)

    def samples(self, reduction: int = 1, rows: int | None = None) -> np.ndarray:
        """RGB if `scalable`, and otherwise at the file's own depth. Raises if any are missing."""
        header = self.header
        if header.kind == JPEG_LS:
            return self._jpeg_ls()
        # An arithmetic decoder gives no warning when its data runs out.
        warns = self._suits_turbo and header.kind not in ARITHMETIC
        if warns and header.tidy:
            if not header.one_scan:
                needed_segments(self._data, header)  # nor does any, if whole scans are missing
            try:
                top = self._top_rows(reduction, rows) if rows and header.one_scan else None
                return self._turbo(self._data, reduction) if top is None else top
            except ValueError:
                pass
        self.irregular = True
        stream = Stream(self._data, header)
        if warns:
            with suppress(ValueError):
                return self._turbo(stream.joined(), reduction)
        data = stream.proven(self._leniently, self._fails)
        return self._turbo(data, reduction, False) if self.scalable else self._leniently(data)

    def _fails(self, data: bytes) -> bool:
        """Whether libjpeg complains first of something worse than stray bytes."""
        try:
            if self._suits_turbo:
                self._turbo(data, 8)
        except ValueError as error:
            if "Insufficient memory" in str(error):
                raise
            return "extraneous bytes" not in str(error)
        return False

    def _turbo(self, data: bytes, reduction: int, strict: bool = True) -> np.ndarray:
        return simplejpeg.decode_jpeg(
            data,
            "RGB" if self.scalable else "CMYK",
            min_height=-(-self.height // reduction),
            min_width=-(-self.width // reduction),
            strict=strict,
        )

    def _top_rows(self, reduction: int, rows: int) -> np.ndarray | None:
        """Tell the decoder that the image is shorter than it is, so that it stops early."""
        header, data = self.header, self._data
        # Two spare rows, because subsampled colour is interpolated from the row below.
        height = (rows + 2) * reduction
        if height >= self.height or header.restart_interval or not data.endswith(END):
            return None
        if data.endswith(b"\0\0" + END) or data.find(HOLE, header.scan_data) >= 0:
            return None  # zeros in place of data show only once the whole scan is decoded
        shorter = bytearray(data)
        struct.pack_into(">H", shorter, header.frame + 5, height)
        out = np.empty((rows + 2, -(-self.width // reduction), 3), np.uint8)
        try:
            simplejpeg.decode_jpeg(shorter, min_height=len(out), min_width=out.shape[1], buffer=out)
        except ValueError as error:
            # Only this, the unwanted rows, comes after `out` is full and so can hide nothing.
            if not str(error).endswith("extraneous bytes before marker 0xd9"):
                raise
        return out

    def _lossless_ycbcr(self) -> bool:
        header = self.header
        ycbcr = header.jfif or bool(header.adobe_transform)
        return header.kind == LOSSLESS and header.channels == 3 and ycbcr

    def _leniently(self, data: bytes) -> np.ndarray:
        import imagecodecs

        space = "YCbCr" if self._lossless_ycbcr() else None  # which libjpeg will not convert
        return imagecodecs.jpeg8_decode(data, colorspace=space, outcolorspace=space)

    def _jpeg_ls(self) -> np.ndarray:
        """This decoder notices missing data itself, but takes seconds if the end marker is too."""
        import imagecodecs

        if self._data.find(END, self.header.scan_data) >= 0:
            return imagecodecs.jpegls_decode(self._data)
        length = len(self._data.rstrip(b"\0"))
        for zeros in range(3):
            with suppress(imagecodecs.JpeglsError):
                return imagecodecs.jpegls_decode(self._data[: length + zeros] + END)
        raise Refusal(TRUNCATED)
