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
        kind, stop = data[start + 1], start + 2 + max(int.from_bytes(marker[1], "big"), 2)
        if kind in b"\xd8\xd9" or stop > len(data):
            return
        yield kind, start, stop


def _up_to_first_scan(data: bytes) -> list[tuple[int, int, int]]:
    """The header's segments. The last of them is the scan's."""
    found = []
    for kind, start, stop in segments(data):
        if kind in UNSUPPORTED:
            raise Refusal(f"unsupported: {UNSUPPORTED[kind]}")
        found.append((kind, start, stop))
        if kind == SCAN:
            return found
    raise Refusal("truncated or damaged: the header ends before any pixels")


def _late_height(data: bytes) -> int:
    """A scanner may give the height only after the first scan."""
    for kind, start, stop in segments(data):
        if kind == LATE_HEIGHT:
            return int.from_bytes(data[start + 4 : stop], "big")
    return 0


class Header:
    """Everything up to the first scan's data. Positions are offsets into the file."""

    def __init__(self, data: bytes) -> None:
        found = _up_to_first_scan(data)

        def bodies(wanted: int, label: bytes = b"") -> list[bytes]:
            """What follows the label, in each segment of this kind that has it."""
            return [
                data[start + 4 + len(label) : stop]
                for kind, start, stop in found
                if kind == wanted and data.startswith(label, start + 4, stop)
            ]

        frames = [(kind, start, stop) for kind, start, stop in found if kind in FRAMES]
        if not frames:
            raise Refusal("damaged: the header gives no size")
        self.kind, start, stop = frames[0]
        self.frame, self.size_offset = data[start + 4 : stop], start + 5
        self.bits, height, self.width, self.channels = struct.unpack_from(">BHHB", self.frame)
        self.height = height or _late_height(data)
        self.channel_ids = self.frame[6::3]
        self.sampling = self.frame[7::3]  # a byte for each channel: 0x21 is 2 across and 1 down

        self.data_start = found[-1][2]
        self.one_scan = self.kind not in PROGRESSIVE and bodies(SCAN)[0][0] == self.channels
        stray_bytes = self.data_start - len(START) - sum(stop - start for _, start, stop in found)
        self.regular = height > 0 and not stray_bytes
        intervals = bodies(RESTART_INTERVAL)  # in MCUs
        self.restart_interval = int.from_bytes(intervals[-1], "big") if intervals else 0

        self.jfif = bool(bodies(JFIF, b"JFIF\0"))
        transforms = [body[6] for body in bodies(ADOBE, b"Adobe") if len(body) > 6]
        self.adobe_transform = transforms[-1] if transforms else None
        profile_parts = {body[:1]: body[2:] for body in bodies(PROFILE, b"ICC_PROFILE\0")}
        self.profile = b"".join(profile_parts[number] for number in sorted(profile_parts))
        exif = next((body[1:] for body in bodies(METADATA, b"Exif\0") if body[1:]), None)
        xmp = bodies(METADATA, b"http://ns.adobe.com/xap/1.0/\0")
        self.orientation = stated_orientation(exif, xmp[-1] if xmp else None)

    def mcu_layout(self, channel_ids: bytes) -> tuple[int, int, int, int]:
        """For a scan of these channels: an MCU's height and width, and how many fit each way."""
        block = 1 if self.kind == LOSSLESS else 8
        own = self.sampling[self.channel_ids.index(channel_ids)] if len(channel_ids) == 1 else 0x11
        high = block * max(factors & 15 for factors in self.sampling) // (own & 15)
        wide = block * (max(self.sampling) >> 4) // (own >> 4)
        return high, wide, math.ceil(self.height / high), math.ceil(self.width / wide)
