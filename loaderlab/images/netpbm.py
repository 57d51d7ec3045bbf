"""PBM, PGM, PPM and PFM. Pillow decodes all but the commonest of them a sample at a time."""

import math
import re

import numpy as np

from .picture import TRUNCATED, Picture, Refusal, mode_name

GAP = rb"(?:\s|#[^\r\n]*+)++"
HEADER = re.compile(
    rb"P(?:(?P<bits>[14])|[2356fF])%b(?P<width>\d{1,9})%b(?P<height>\d{1,9})"
    rb"(?(bits)|%b(?P<white>[-+.\deE]{1,30}))(?:#[^\r\n]*+)?\s" % (GAP, GAP, GAP)
)


class Netpbm(Picture):
    """The character after the "P" gives the kind: 1 to 3 are text, and the others are binary."""

    def __init__(self, data: bytes) -> None:
        header = HEADER.match(data)
        if header is None:
            raise Refusal("truncated or damaged: the header gives no size")
        self._data, self._start, self._kind = data, header.end(), chr(data[1])
        self.width, self.height = int(header["width"]), int(header["height"])
        self._channels, colours, self.format = (
            (3, "RGB", "PPM") if self._kind in "36F" else (1, "grey", "PGM")
        )
        if self._kind in "fF":
            self.format, self.mode, self._white = "PFM", f"32-bit {colours}", 1
            self._dtype = "<f4" if float(header["white"]) < 0 else ">f4"
        elif self._kind in "14":
            self.format, self.mode, self._white, self._dtype = "PBM", "1-bit", 1, "u1"
        else:
            self._white = white = int(header["white"])
            if not 0 < white <= 65535:
                raise Refusal(f"damaged: the header gives {white} for white")
            self._dtype = "u1" if white < 256 else ">u2"
            self.mode = mode_name(colours, white.bit_length())

    def decode(self, reduction: int = 1) -> np.ndarray:
        samples = self._from_text() if self._kind in "123" else self._from_binary()
        samples = samples.reshape(self.height, self.width, self._channels)
        if self.format == "PFM":  # whose bottom row comes first
            return self.to_rgb(samples[::-1], 1)
        if samples.max() > self._white:
            raise Refusal(f"damaged: it has samples above {self._white}, the header's white")
        samples = samples.astype(self._dtype)  # a copy, which can be written to
        return self.to_rgb(1 - samples if self.format == "PBM" else samples, self._white)

    def _from_binary(self) -> np.ndarray:
        data, start, packed_bits = self._data, self._start, self._kind == "4"
        row = math.ceil(self.width / 8) if packed_bits else self.width * self._channels
        count = self.height * row
        spare = len(data) - start - count * np.dtype(self._dtype).itemsize
        if spare < 0:
            raise Refusal(TRUNCATED)
        self.irregular = spare > 2
        if spare and data.startswith(b"\r\n", start - 1):
            start += 1  # one character ends the header, but a program on Windows wrote two
        rows = np.frombuffer(data, self._dtype, count, start).reshape(-1, row)
        return np.unpackbits(rows, axis=1, count=self.width) if packed_bits else rows

    def _from_text(self) -> np.ndarray:
        text = re.sub(rb"#[^\r\n]*", b"", self._data[self._start :])
        text, *more = re.split(rb"[^\d\s]", text, maxsplit=1)  # a second picture may follow
        self.irregular = bool(more)
        if self._kind == "1":  # whose digits need no spaces
            samples = np.frombuffer(b"".join(text.split()), np.uint8) - ord("0")
        else:
            samples = np.fromstring(text.strip(), np.uint64, sep=" ")
        count = self.pixel_count * self._channels
        if len(samples) != count:
            raise Refusal(f"truncated or damaged: it has {len(samples):,} samples, not {count:,}")
        return samples
