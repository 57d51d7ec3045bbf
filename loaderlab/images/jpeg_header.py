"""A JPEG's header: the kind of frame, its size and sampling, and where its data starts.

A JPEG is a list of segments, each of which starts with a two-byte marker. The pixels follow a
"scan" segment, coded in MCUs (minimum coded units): tiles of 8 to 32 pixels a side.
"""

import math
import re
import struct
from collections.abc import Iterator

from .orientation import stated_orientation
from .picture import Refusal

START, END = b"\xff\xd8", b"\xff\xd9"
SEGMENT = re.compile(rb"(?s)\xff[\xc0-\xcf\xd8-\xfe](..)")  # any marker but a restart; a length
SCAN, LATE_HEIGHT, RESTART_INTERVAL = 0xDA, 0xDC, 0xDD
JFIF, METADATA, PROFILE, ADOBE = 0xE0, 0xE1, 0xE2, 0xEE
# The marker of the frame's segment says how the picture is coded.
SEQUENTIAL, PROGRESSIVE, ARITHMETIC = b"\xc0\xc1\xc9", b"\xc2\xca", b"\xc9\xca"
LOSSLESS, JPEG_LS = 0xC3, 0xF7
FRAMES = {*SEQUENTIAL, *PROGRESSIVE, LOSSLESS, JPEG_LS}
UNSUPPORTED = {0xCB: "arithmetic-coded lossless JPEG", 0xF9: "extended JPEG-LS"} | dict.fromkeys(
    b"\xc5\xc6\xc7\xcd\xce\xcf\xde", "hierarchical JPEG"
)


def segments(data: bytes) -> Iterator[tuple[int, int, int]]:
    """Each segment's kind, start and stop, up to the end marker or another picture's start."""
    stop = 2
    while marker := SEGMENT.search(data, stop):  # which passes over coded data and stray bytes
        start = marker.start()
        kind, stop = data[start + 1], start + 2 + max(int.from_bytes(marker[1]), 2)
        if kind in b"\xd8\xd9" or stop > len(data):
            return
        yield kind, start, stop


class Header:
    """Everything up to the first scan's data. Positions are offsets into the file."""

    frame = b""  # the body of the frame's segment
    restart_interval = 0  # in MCUs; 0 if there are no restart markers
    jfif = False
    adobe_transform: int | None = None
    regular = True  # there are no stray bytes between the segments

    def __init__(self, data: bytes) -> None:
        exif, xmp, expected = None, None, 2
        profile_parts = {}  # by their numbers
        for kind, start, stop in segments(data):
            self.regular &= start == expected
            expected, body = stop, data[start + 4 : stop]
            if kind == SCAN:
                break
            if kind in FRAMES and not self.frame:
                self.kind, self.frame, self.size_offset = kind, body, start + 5
            elif kind == JFIF and body.startswith(b"JFIF\0"):
                self.jfif = True
            elif kind == METADATA and body.startswith(b"Exif\0"):
                exif = exif or body[6:]
            elif kind == METADATA and body.startswith(b"http://ns.adobe.com/xap/1.0/\0"):
                xmp = body
            elif kind == PROFILE and body.startswith(b"ICC_PROFILE\0"):
                profile_parts[body[12:13]] = body[14:]
            elif kind == ADOBE and body.startswith(b"Adobe") and len(body) >= 12:
                self.adobe_transform = body[11]
            elif kind == RESTART_INTERVAL:
                self.restart_interval = int.from_bytes(body)
            elif kind in UNSUPPORTED:
                raise Refusal(f"unsupported: {UNSUPPORTED[kind]}")
        else:
            raise Refusal("truncated or damaged: the header ends before any pixels")
        if not self.frame:
            raise Refusal("damaged: the header gives no size")
        self.orientation = stated_orientation(exif, xmp)
        self.profile = b"".join(profile_parts[number] for number in sorted(profile_parts))
        self.data_start = stop
        self.bits, self.height, self.width, self.channels = struct.unpack_from(">BHHB", self.frame)
        self.channel_ids = self.frame[6::3]
        self.sampling = self.frame[7::3]  # a byte for each channel: 0x21 is 2 across and 1 down
        self.one_scan = self.kind not in PROGRESSIVE and body[0] == self.channels
        if not self.height:  # a scanner may give it only after the first scan
            self.regular = False
            for kind, start, stop in segments(data):
                if kind == LATE_HEIGHT:
                    self.height = int.from_bytes(data[start + 4 : stop])

    def mcu_layout(self, channel_ids: bytes) -> tuple[int, int, int, int]:
        """For a scan of these channels: an MCU's height and width, and how many fit each way."""
        block = 1 if self.kind == LOSSLESS else 8
        own = self.sampling[self.channel_ids.index(channel_ids)] if len(channel_ids) == 1 else 0x11
        high = block * max(factors & 15 for factors in self.sampling) // (own & 15)
        wide = block * (max(self.sampling) >> 4) // (own >> 4)
        return high, wide, math.ceil(self.height / high), math.ceil(self.width / wide)
