"""The facts in a JPEG's header: the kind of frame, its size and sampling, and where data starts."""

import struct
from collections.abc import Iterator

import numpy as np

from .orientation import stated_orientation
from .picture import Refusal

START, END = b"\xff\xd8", b"\xff\xd9"
MARKERS = {*range(0xC0, 0xD0), *range(0xD8, 0xFF)}  # all but the restart markers
IS_MARKER = np.isin(range(256), list(MARKERS))
SCAN, LINES, INTERVAL, JFIF, METADATA, ADOBE = 0xDA, 0xDC, 0xDD, 0xE0, 0xE1, 0xEE
XMP = b"http://ns.adobe.com/xap/1.0/\0"
SEQUENTIAL, PROGRESSIVE, ARITHMETIC = {0xC0, 0xC1, 0xC9}, {0xC2, 0xCA}, {0xC9, 0xCA}
LOSSLESS, JPEG_LS = 0xC3, 0xF7
FRAMES = {*SEQUENTIAL, *PROGRESSIVE, LOSSLESS, JPEG_LS}
UNSUPPORTED = {0xCB: "arithmetic-coded lossless JPEG", 0xF9: "extended JPEG-LS"} | dict.fromkeys(
    (0xC5, 0xC6, 0xC7, 0xCD, 0xCE, 0xCF, 0xDE), "hierarchical JPEG"
)


def _markers(data: bytes, start: int) -> np.ndarray:
    """Where they are, from `start` to the end of the file."""
    values = np.frombuffer(data, np.uint8, offset=start)
    places = np.flatnonzero(values[:-1] == 0xFF)
    return start + places[IS_MARKER[values[places + 1]]]


def segments(data: bytes, start: int = 2) -> Iterator[tuple[int, int, int]]:
    """Each segment's kind, start and stop, up to the end marker or another picture's start."""
    later = None
    while start + 4 <= len(data):
        if data[start] != 0xFF or data[start + 1] not in MARKERS:  # a scan's data, or stray bytes
            later = later or iter(_markers(data, start).tolist())
            start = next((place for place in later if place > start), len(data))
            continue
        kind, stop = data[start + 1], start + 2 + max(data[start + 2] << 8 | data[start + 3], 2)
        if kind in (0xD8, 0xD9) or stop > len(data):
            return
        yield kind, start, stop
        start = stop


class Header:
    """Everything up to the first scan's data. Places are offsets into the file."""

    frame = 0  # where the frame's segment starts
    restart_interval = 0  # in units; 0 if there are no restart markers
    jfif = False
    adobe_transform: int | None = None
    tidy = True  # no bytes between the segments

    def __init__(self, data: bytes) -> None:
        exif, xmp, expected = None, None, 2
        for kind, start, stop in segments(data):
            self.tidy &= start == expected
            expected = stop
            if kind == SCAN:
                break
            if kind in FRAMES:
                self.frame = self.frame or start
            elif kind == JFIF:
                self.jfif |= data.startswith(b"JFIF\0", start + 4)
            elif kind == METADATA and data.startswith(b"Exif\0", start + 4):
                exif = exif or data[start + 10 : stop]
            elif kind == METADATA and data.startswith(XMP, start + 4):
                xmp = data[start:stop]
            elif kind == ADOBE and data.startswith(b"Adobe", start + 4) and stop - start >= 16:
                self.adobe_transform = data[start + 15]
            elif kind == INTERVAL:
                self.restart_interval = int.from_bytes(data[start + 4 : stop])
            elif kind in UNSUPPORTED:
                raise Refusal(f"unsupported: {UNSUPPORTED[kind]}")
        else:
            raise Refusal("truncated or damaged: the header ends before any pixels")
        if not self.frame:
            raise Refusal("damaged: the header gives no size")
        self.orientation = stated_orientation(exif, xmp) if exif or xmp else 1
        self.scan_data = stop
        self.kind, self.bits, self.height, self.width, self.channels = struct.unpack_from(
            ">xB2xBHHB", data, self.frame
        )
        channels = data[self.frame + 10 : self.frame + 10 + 3 * self.channels]
        self.channel_ids = channels[0::3]
        self.sampling = channels[1::3]  # a byte for each channel: 0x21 is 2 across and 1 down
        self.one_scan = self.kind not in PROGRESSIVE and data[start + 4] == self.channels
        if not self.height:  # a scanner may give it only after the first scan
            later = (at for kind, at, _ in segments(data, stop) if kind == LINES)
            self.height = next((int.from_bytes(data[at + 4 : at + 6]) for at in later), 0)
            self.tidy = False

    def units(self, height: int, channel_ids: bytes) -> int:
        """How many minimum coded units a scan of these channels has in the first `height` rows."""
        block = 1 if self.kind == LOSSLESS else 8
        widest = block * max(factors >> 4 for factors in self.sampling)
        tallest = block * max(factors & 15 for factors in self.sampling)
        own = self.sampling[self.channel_ids.index(channel_ids)] if len(channel_ids) == 1 else 0x11
        return -(-self.width * (own >> 4) // widest) * -(-height * (own & 15) // tallest)
