"""PBM, PGM, PPM and PFM. Pillow decodes all but the commonest of them a sample at a time."""

import re

import numpy as np

from .picture import TRUNCATED, Picture, Refusal

GAP = rb"(?:\s|#[^\r\n]*+)++"
HEADER = re.compile(
    rb"P(?:(?P<bits>[14])|[2356fF])%b(?P<width>\d{1,9})%b(?P<height>\d{1,9})"
    rb"(?(bits)|%b(?P<white>[-+.\deE]{1,30}))(?:#[^\r\n]*+)?\s" % (GAP, GAP, GAP)
)


class Netpbm(Picture):
    def __init__(self, data: bytes) -> None:
        header = HEADER.match(data)
        if header is None:
            raise Refusal("truncated or damaged: the header gives no size")
        self._data, self._start, self._kind = data, header.end(), chr(data[1])
        self.width, self.height = int(header["width"]), int(header["height"])
        self._channels = 3 if self._kind in "36F" else 1
        self.mode = "RGB" if self._channels == 3 else "grey"
        if self._kind in "14":
            self.format, self.mode, self._white, self._type = "PBM", "1-bit", 1, "u1"
        elif self._kind in "fF":
            self.format, self.mode, self._white = "PFM", f"32-bit {self.mode}", 1
            self._type = "<f4" if float(header["white"]) < 0 else ">f4"
        else:
            self.format, self._white = "PPM" if self._channels == 3 else "PGM", int(header["white"])
            if not 0 < self._white < 2**16:
                raise Refusal(f"damaged: the header gives {self._white} for white")
            self._type = "u1" if self._white < 256 else ">u2"
            if (bits := self._white.bit_length()) != 8:
                self.mode = f"{bits}-bit {self.mode}"

    def decode(self) -> np.ndarray:
        samples = self._from_text() if self._kind in "123" else self._from_binary()
        samples = samples.reshape(self.height, self.width, self._channels)
        if self.format == "PFM":
            return self.to_rgb(samples[::-1], 1)
        if samples.max() > self._white:
            raise Refusal(f"damaged: it has samples above {self._white}, the header's white")
        samples = samples.astype(self._type)  # a copy, which can be written to
        return self.to_rgb(1 - samples if self.format == "PBM" else samples, self._white)

    def _from_binary(self) -> np.ndarray:
        row = -(-self.width // 8) if self._kind == "4" else self.width * self._channels
        spare = len(self._data) - self._start - self.height * row * np.dtype(self._type).itemsize
        if spare < 0:
            raise Refusal(TRUNCATED)
        self.irregular = spare > 2
        # One character ends the header, but a program on Windows may have written two.
        start = self._start + (spare > 0 and self._data.startswith(b"\r\n", self._start - 1))
        rows = np.frombuffer(self._data, self._type, self.height * row, start).reshape(-1, row)
        return np.unpackbits(rows, axis=1, count=self.width) if self._kind == "4" else rows

    def _from_text(self) -> np.ndarray:
        text = re.sub(rb"#[^\r\n]*", b"", self._data[self._start :])
        text, *more = re.split(rb"[^\d\s]", text, maxsplit=1)  # a second picture may follow
        self.irregular = bool(more)
        if self._kind == "1":  # whose digits need no spaces
            samples = np.frombuffer(b"".join(text.split()), np.uint8) - ord("0")
        else:
            samples = np.fromstring(text.strip(), np.uint64, sep=" ")
        count = self.height * self.width * self._channels
        if len(samples) != count:
            raise Refusal(f"truncated or damaged: it has {len(samples):,} samples, not {count:,}")
        return samples
