"""JPEG through libjpeg-turbo: whole, at reduced scale, or only the region that is needed."""

import math
import re
import struct
from contextlib import suppress

import imagecodecs
import numpy as np
import simplejpeg

from .colour import from_ycbcr
from .jpeg_checks import ZEROED_SECTOR, Rebuilt, needed_segments
from .jpeg_crop import crop_by_intervals
from .jpeg_header import ARITHMETIC, END, JPEG_LS, LOSSLESS, START, Header
from .picture import TRUNCATED, Picture, Refusal, Region, mode_name, too_many_bands

MODES = {1: "grey", 3: "RGB", 4: "CMYK"}
# The sampling factors that simplejpeg takes, in hexadecimal: two digits for each channel.
COMMON_SAMPLING = re.compile(r"(11|21|12|22|41|14)1111\1?|221212|222121|121212|212121")
MARGIN = 2  # pixels decoded beyond a region, as subsampled colour is interpolated from neighbours


class Jpeg(Picture):
    """simplejpeg decodes the common kinds, and imagecodecs the others."""

    def __init__(self, data: bytes, bits: int | None = None) -> None:
        while data.startswith(START, 2):
            data = data[2:]
        self._data = data
        self.header = header = Header(data)
        lossy = header.kind not in (LOSSLESS, JPEG_LS)
        if header.bits not in ((8, 12) if lossy else range(2, 17)):
            raise Refusal(f"unsupported: {header.bits}-bit {'lossy' if lossy else 'lossless'} JPEG")
        if max(header.height, header.width) > 65_500:
            raise Refusal("too large: a JPEG's sides may be 65,500 pixels at most")
        colours = MODES.get(header.channels, "bands")
        mode = mode_name(colours if lossy else f"lossless {colours}", header.bits)
        super().__init__("JPEG", (header.width, header.height), mode, bits, header.orientation)
        self._is_cmyk = colours == "CMYK" and (lossy or header.adobe_transform is not None)
        self._is_lossless_ycbcr = (
            header.kind == LOSSLESS and colours == "RGB" and (header.jfif or header.adobe_transform)
        )
        # simplejpeg must see no other kind of frame: a lossless one overruns its buffer.
        self._common = self.mode == "grey" or (
            self.mode in ("RGB", "CMYK") and bool(COMMON_SAMPLING.fullmatch(header.sampling.hex()))
        )
        self.scalable = self._common and not self._is_cmyk

    def decode(self, reduction: int = 1) -> np.ndarray:
        if self.scalable:
            return self.decode_samples(reduction)
        if not (self._is_cmyk or self.header.channels in (1, 3)):
            raise too_many_bands(self.header.channels)
        samples, white = self.decode_samples(1), 2**self.header.bits - 1
        if self._is_cmyk:
            inks = np.subtract(white, samples, out=samples)  # JPEG stores no ink as white
            return self.cmyk_to_rgb(inks, white, self.header.profile)
        return self.to_rgb(samples, white, from_ycbcr if self._is_lossless_ycbcr else None)

    def decode_region(self, reduction: int, rows: range, columns: range) -> Region:
        header = self.header
        # Without restart markers, damage shifts all later pixels, and may show only at the end.
        in_parts = header.restart_interval and header.one_scan and header.kind not in ARITHMETIC
        if self.scalable and header.regular and in_parts:
            with suppress(ValueError):  # decoding the whole file will show if anything is wrong
                return self._decode_cropped(reduction, rows, columns)
        return Region(self.decode(reduction))

    def _decode_cropped(self, reduction: int, rows: range, columns: range) -> Region:
        """Raises ValueError if the file cannot be cropped safely."""
        rows, columns = (
            range((side.start - MARGIN) * reduction, (side.stop + MARGIN) * reduction)
            for side in (rows, columns)
        )
        data, top, left, height, width = crop_by_intervals(self._data, self.header, rows, columns)
        if data.find(ZEROED_SECTOR, self.header.data_start) >= 0:
            raise ValueError("zeros in place of data show only once the whole scan is decoded")
        if width < 8 * reduction:
            raise ValueError("libjpeg would interpolate so narrow a picture's colour differently")
        struct.pack_into(">HH", data, self.header.size_offset, height, width)
        height, width = math.ceil(height / reduction), math.ceil(width / reduction)
        pixels = np.empty((height, width, 3), np.uint8)
        simplejpeg.decode_jpeg(data, min_height=height, min_width=width, buffer=pixels)
        return Region(pixels, top // reduction, left // reduction)

    def decode_samples(self, reduction: int) -> np.ndarray:
        """RGB if `scalable`, and otherwise at the file's own depth. Raises if any are missing."""
        header = self.header
        if header.kind == JPEG_LS:
            return self._decode_jpeg_ls()
        # An arithmetic decoder gives no warning when its data runs out.
        warns = self._common and header.kind not in ARITHMETIC
        if warns and header.regular:
            if not header.one_scan:
                needed_segments(self._data, header)  # nor does any, if whole scans are missing
            with suppress(ValueError):
                return self._decode_common(self._data, reduction)
        self.irregular = True
        rebuilt = Rebuilt(self._data, header)
        if warns:
            with suppress(ValueError):
                return self._decode_common(rebuilt.joined(), reduction)
        data = rebuilt.verified(self._decode_leniently, self._fails)
        if self.scalable:
            return self._decode_common(data, reduction, strict=False)
        return self._decode_leniently(data)

    def _decode_common(self, data: bytes, reduction: int, strict: bool = True) -> np.ndarray:
        return simplejpeg.decode_jpeg(
            data,
            "CMYK" if self._is_cmyk else "RGB",
            min_height=math.ceil(self.height / reduction),
            min_width=math.ceil(self.width / reduction),
            strict=strict,
        )

    def _fails(self, data: bytes) -> bool:
        """Whether libjpeg's first warning is of something worse than stray bytes."""
        try:
            if self._common:
                self._decode_common(data, 8)
        except ValueError as error:
            if "Insufficient memory" in str(error):
                raise
            return "extraneous bytes" not in str(error)
        return False

    def _decode_leniently(self, data: bytes) -> np.ndarray:
        space = "YCbCr" if self._is_lossless_ycbcr else None  # which libjpeg will not convert
        return imagecodecs.jpeg8_decode(data, colorspace=space, outcolorspace=space)

    def _decode_jpeg_ls(self) -> np.ndarray:
        """This decoder notices missing data itself, but takes seconds if the end marker is too."""
        if self._data.find(END, self.header.data_start) >= 0:
            return imagecodecs.jpegls_decode(self._data)
        length = len(self._data.rstrip(b"\0"))
        for zeros in range(3):
            with suppress(imagecodecs.JpeglsError):
                return imagecodecs.jpegls_decode(self._data[: length + zeros] + END)
        raise Refusal(TRUNCATED)
