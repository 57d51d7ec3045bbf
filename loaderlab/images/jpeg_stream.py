"""Are a JPEG's pixels all there? libjpeg cannot say: it fills gaps, and reports one warning."""

import re
import struct
import zlib
from collections.abc import Callable

import numpy as np

from . import jpeg_header as jpeg
from .jpeg_header import END, Header
from .picture import TRUNCATED, Refusal

TABLES = {0xC4, 0xCC, 0xDB, jpeg.INTERVAL}
PLAIN_JFIF = b"\xff\xe0\0\x10JFIF\0\1\1\0\0\1\0\1\0\0"
PLAIN_ADOBE = b"\xff\xee\0\x0eAdobe\0d\0\0\0\0"
END_OF_SCAN, RESTART = re.compile(rb"\xff[^\0\xd0-\xd7\xff]|\Z"), re.compile(rb"(\xff[\xd0-\xd7])")
NOISE = bytes.fromhex("806ca5e91b8e47b2f0599ac4377de28b")
# Quantisation tables under which a change to any coefficient shows, even in black or white.
LOUD = b"".join(b"\xff\xdb\0\x43" + bytes([table, 1, *[16] * 63]) for table in range(4))
HOLE = bytes(256)  # what a lost sector leaves; only a very flat picture has such data
MISSING = "truncated or damaged: part of the pixel data is missing"


def needed_segments(data: bytes, header: Header) -> list[tuple[int, int, int]]:
    """The tables and scans, up to the scan that completes the picture."""
    owed = {channel: set(range(64)) for channel in header.channel_ids}
    begun = {channel: [0] * 64 for channel in header.channel_ids}
    found = []
    for kind, start, stop in jpeg.segments(data):
        if kind in TABLES or kind == jpeg.SCAN:
            found.append((kind, start, stop))
        if kind != jpeg.SCAN:
            continue
        first, last, bits = data[stop - 3 : stop] if header.kind in jpeg.PROGRESSIVE else (0, 63, 0)
        band = range(first, last + 1)
        for channel in data[start + 5 : stop - 3 : 2]:
            # A progressive scan takes a band of coefficients from one bit down to a lower one.
            if channel not in owed or begun[channel][first : last + 1] != [bits >> 4] * len(band):
                raise Refusal(MISSING)
            begun[channel][first : last + 1] = [bits & 15] * len(band)
            if not bits & 15:
                owed[channel].difference_update(band)
        if not any(owed.values()):
            return found
    raise Refusal(TRUNCATED)


class Stream:
    """The picture without its quirks, in pieces that each end where a run of coded data does."""

    def __init__(self, data: bytes, header: Header) -> None:
        self._arithmetic = header.kind in jpeg.ARITHMETIC
        self._pieces: list[bytes] = []
        self._head, prefix, interval = _plain_header(data, header), b"", 0
        for kind, start, stop in needed_segments(data, header):
            if start < header.scan_data and kind != jpeg.SCAN:
                self._head += data[start:stop]
            else:
                prefix += data[start:stop]
            if kind == jpeg.INTERVAL:
                interval = int.from_bytes(data[start + 4 : stop])
            if kind != jpeg.SCAN:
                continue
            if header.kind in jpeg.SEQUENTIAL:  # where only these values have a meaning
                prefix = prefix[:-3] + b"\0\x3f\0"
            units = header.units(header.height, data[start + 5 : stop - 3 : 2])
            count = -(-units // interval) if interval else 1
            end = next(END_OF_SCAN.finditer(data, stop))
            parts = RESTART.split(data[stop : end.start()], count)
            markers = [bytes([0xFF, 0xD0 + n % 8]) for n in range(min(count - 1, len(parts)))]
            if parts[1::2][: count - 1] != markers:
                raise Refusal(MISSING)
            runs = [run.rstrip(b"\xff") for run in parts[: 2 * count : 2]]
            self._pieces += map(bytes.__add__, [prefix, *markers], runs)
            prefix = b""
        self._ended = end[0] == END
        # Zeros decode, so padding would pass for pixels. A zero after 0xFF belongs to that byte.
        kept = runs[-1].rstrip(b"\0")
        self._zeros = len(runs[-1]) - len(kept) - kept.endswith(b"\xff")
        self._pieces[-1] = self._pieces[-1][: len(self._pieces[-1]) - self._zeros]

    def joined(self, tail: bytes = b"") -> bytes:
        return b"".join([self._head, *self._pieces, tail, END])

    def proven(
        self, decode: Callable[[bytes], np.ndarray], fails: Callable[[bytes], bool]
    ) -> bytes:
        """The whole file. If noise after any run of data changes the pixels, that run is short.

        `fails` is the decoder's own opinion, which is exact but can be silenced by stray bytes.
        """

        def probe(tail: bytes, between: bytes = b"", pieces: list[bytes] = self._pieces) -> int:
            return zlib.crc32(decode(self._head + LOUD + between.join(pieces) + tail + END).data)

        def all_needed(zeros: bytes, pixels: int) -> bool:
            if self._ended and len(zeros) == self._zeros:  # forgive a few, as libjpeg does
                return len(zeros) <= 8 or probe(zeros[:-8] + NOISE) != pixels
            flipped = zeros[:-1] + b"\1"  # spare bits would have been ones
            return fails(self.joined(flipped)) or probe(flipped + b"\0" + NOISE) != pixels

        if self._arithmetic:
            # This coder leaves out its last few zeros, so only a larger shortfall can show.
            if self._ended and not fails(self.joined()) and probe(b"") == probe(bytes(32) + NOISE):
                return self.joined()
            raise Refusal(MISSING)
        # The last zeros may be data after all: the first few, or all but an end marker's two.
        counts = dict.fromkeys((0, self._zeros, self._zeros - 2, 1, 2, 3, 4))
        for zeros in (bytes(count) for count in counts if 0 <= count <= self._zeros):
            if fails(self.joined(zeros)) or (pixels := probe(zeros)) != probe(zeros + NOISE, NOISE):
                continue
            if zeros and not all_needed(zeros, pixels):
                continue
            # A hole can fill the picture early, which leaves real data unread at the run's end.
            cut = [_cut_if_holed(piece) for piece in self._pieces]
            if cut != self._pieces and probe(b"", pieces=cut) == pixels:
                raise Refusal("damaged: part of the pixel data has been replaced by zeros")
            return self.joined(zeros)
        raise Refusal(MISSING if self._ended else TRUNCATED)


def _cut_if_holed(piece: bytes) -> bytes:
    varied = len(set(piece[-64:])) > 24
    return piece[:-64].rstrip(b"\xff") + NOISE if varied and HOLE in piece else piece


def _plain_header(data: bytes, header: Header) -> bytes:
    """The frame, and the two segments that say which colour space it is in."""
    frame = bytearray(data[header.frame : header.frame + 10 + 3 * header.channels])
    struct.pack_into(">H", frame, 5, header.height)
    colours = PLAIN_JFIF * header.jfif
    if header.adobe_transform is not None:
        colours += PLAIN_ADOBE + bytes([header.adobe_transform and 1 + (header.channels == 4)])
    return jpeg.START + colours + frame
