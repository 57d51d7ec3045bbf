"""Check that a JPEG's pixels are all there.

libjpeg cannot say: it fills any gap with grey, and reports only its first warning.
"""

import math
import re
import struct
import zlib
from collections.abc import Callable

import numpy as np

from .jpeg_header import (
    ARITHMETIC,
    END,
    PROGRESSIVE,
    RESTART_INTERVAL,
    SCAN,
    SEQUENTIAL,
    START,
    Header,
    segments,
)
from .picture import TRUNCATED, Refusal

SCAN_AND_TABLES = b"\xda\xc4\xcc\xdb\xdd"  # Huffman, arithmetic, quantisation, restart interval
PLAIN_JFIF = b"\xff\xe0\0\x10JFIF\0\1\1\0\0\1\0\1\0\0"
PLAIN_ADOBE = b"\xff\xee\0\x0eAdobe\0d\0\0\0\0"
END_OF_SCAN = re.compile(rb"\xff[^\0\xd0-\xd7\xff]|\Z")
RESTART_MARKER = re.compile(rb"(\xff[\xd0-\xd7])")
NOISE = b"\x80\x6c\xa5\xe9\x1b\x8e\x47\xb2\xf0\x59\x9a\xc4\x37\x7d\xe2\x8b"
# Quantisation tables under which a change to any coefficient shows, even in black or white.
SENSITIVE_TABLES = b"".join(b"\xff\xdb\0\x43%c\1" % table + b"\x10" * 63 for table in range(4))
LIBJPEG_FIRST_SCANS = b"\0\0\1\1\5\2"  # of each of two: first and last coefficient, and bits
UNSENT = -1
ZEROED_SECTOR = bytes(256)  # what a fault of the disk leaves; only very flat pictures have this
MISSING = "truncated or damaged: part of the pixel data is missing"


def needed_segments(data: bytes, header: Header) -> list[tuple[int, int, int]]:
    """The tables and scans, up to the scan that completes the picture. Raises if one is missing."""
    # For each channel's 64 coefficients, the lowest bit that has been sent so far.
    lowest_bits = {channel: [UNSENT] * 64 for channel in header.channel_ids}
    found, script = [], b""
    for kind, start, stop in segments(data):
        if kind in SCAN_AND_TABLES:
            found.append((kind, start, stop))
        if kind == SCAN:
            # A progressive scan takes a band of coefficients from one bit down to a lower one.
            script += data[stop - 3 : stop] if header.kind in PROGRESSIVE else b"\0\x3f\0"
            first, last, bits = script[-3:]
            band, length = slice(first, last + 1), last + 1 - first
            for channel in data[start + 5 : stop - 3 : 2]:
                if lowest_bits.get(channel, [])[band] != [bits >> 4 or UNSENT] * length:
                    raise Refusal(MISSING)
                lowest_bits[channel][band] = [bits & 15] * length
            if not any(map(any, lowest_bits.values())):
                return found
    # A progressive file may leave out fine detail on purpose, and then ends cleanly after a scan.
    # One that began with libjpeg's own scans, which always send everything, has been cut there.
    ended = kind == SCAN and next(END_OF_SCAN.finditer(data, stop))[0] == END
    has_every_channel = all(bits[0] != UNSENT for bits in lowest_bits.values())
    if ended and has_every_channel and not LIBJPEG_FIRST_SCANS.startswith(script[:6]):
        return found
    raise Refusal(TRUNCATED)


class Rebuilt:
    """A JPEG without its quirks, in pieces that each end where a restart interval or scan does."""

    def __init__(self, data: bytes, header: Header) -> None:
        self._arithmetic = header.kind in ARITHMETIC
        self._pieces: list[bytes] = []
        self._head, prefix, interval = _plain_header(header), b"", 0
        for kind, start, stop in needed_segments(data, header):
            if stop < header.data_start:
                self._head += data[start:stop]
            else:
                prefix += data[start:stop]
            if kind == RESTART_INTERVAL:
                interval = int.from_bytes(data[start + 4 : stop], "big")
            if kind != SCAN:
                continue
            if header.kind in SEQUENTIAL:  # where only these values have a meaning
                prefix = prefix[:-3] + b"\0\x3f\0"
            *_, down, across = header.mcu_layout(data[start + 5 : stop - 3 : 2])
            count = math.ceil(down * across / interval) if interval else 1
            end = next(END_OF_SCAN.finditer(data, stop))
            parts = iter(RESTART_MARKER.split(data[stop : end.start()]))  # data and markers in turn
            for number in range(count):
                if number:
                    prefix = next(parts, b"")
                    if prefix != b"\xff%c" % (0xD0 + (number - 1) % 8):
                        raise Refusal(MISSING)
                coded = next(parts).rstrip(b"\xff")
                self._pieces.append(prefix + coded)
            prefix = b""
        self._ended = end[0] == END
        # Zeros decode, so padding would pass for pixels. A zero after 0xFF belongs to that byte.
        kept = coded.rstrip(b"\0")
        self._zeros = len(coded) - len(kept) - (1 if kept.endswith(b"\xff") else 0)
        self._pieces[-1] = self._pieces[-1].removesuffix(bytes(self._zeros))

    def joined(self, tail: bytes = b"") -> bytes:
        return b"".join([self._head, *self._pieces, tail, END])

    def verified(
        self, decode: Callable[[bytes], np.ndarray], fails: Callable[[bytes], bool]
    ) -> bytes:
        """The whole file. If noise after any piece changes the pixels, that piece is too short.

        `fails` is the decoder's own opinion, which is exact but can be silenced by stray bytes.
        """

        def checksum(tail: bytes, between: bytes = b"", pieces: list[bytes] = self._pieces) -> int:
            data = self._head + SENSITIVE_TABLES + between.join(pieces) + tail + END
            return zlib.crc32(decode(data).data)

        def all_needed(zeros: bytes, pixels: int) -> bool:
            if self._ended and len(zeros) == self._zeros:  # forgive a few, as libjpeg does
                return len(zeros) <= 8 or checksum(zeros[:-8] + NOISE) != pixels
            changed = zeros[:-1] + b"\1"  # spare bits would have been ones
            return fails(self.joined(changed)) or checksum(changed + b"\0" + NOISE) != pixels

        if self._arithmetic:
            # This coder leaves out its last few zeros, so only a larger shortfall can show.
            sound = self._ended and not fails(self.joined())
            if sound and checksum(b"") == checksum(bytes(32) + NOISE):
                return self.joined()
            raise Refusal(MISSING)
        # The last zeros may be data after all: the first few, or all but an end marker's two.
        counts = dict.fromkeys((0, self._zeros, self._zeros - 2, 1, 2, 3, 4))
        for zeros in (bytes(count) for count in counts if 0 <= count <= self._zeros):
            if fails(self.joined(zeros)):
                continue
            pixels = checksum(zeros)
            if pixels != checksum(zeros + NOISE, NOISE) or (
                zeros and not all_needed(zeros, pixels)
            ):
                continue
            # A zeroed sector can fill the picture early, which leaves real data after it unread.
            shorter = list(map(_shortened_if_zeroed, self._pieces))
            if shorter != self._pieces and checksum(b"", pieces=shorter) == pixels:
                raise Refusal("damaged: part of the pixel data has been replaced by zeros")
            return self.joined(zeros)
        raise Refusal(MISSING if self._ended else TRUNCATED)


def _shortened_if_zeroed(piece: bytes) -> bytes:
    varied = len(set(piece[-64:])) > 24
    return piece[:-64].rstrip(b"\xff") + NOISE if varied and ZEROED_SECTOR in piece else piece


def _plain_header(header: Header) -> bytes:
    """The frame, and the two segments that say which colour space it is in."""
    data = START + PLAIN_JFIF if header.jfif else START
    if header.adobe_transform == 0:  # RGB or CMYK
        data += PLAIN_ADOBE + b"\0"
    elif header.adobe_transform:  # YCCK or YCbCr
        data += PLAIN_ADOBE + (b"\2" if header.channels == 4 else b"\1")
    start = struct.pack(">BHBH", header.kind, 2 + len(header.frame), header.bits, header.height)
    return data + b"\xff" + start + header.frame[3:]
