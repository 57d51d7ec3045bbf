"""Cut a small JPEG out of one that has restart markers, as lesson 04 does."""

import math
import struct
from typing import NamedTuple

import numpy as np

from .jpeg_header import END, Header


class Cut(NamedTuple):
    """A JPEG of its own, and where it lies in the whole picture."""

    data: bytearray
    top: int
    left: int
    height: int
    width: int


def unit_size(header: Header) -> tuple[int, int]:
    """The height and width of the groups of blocks that a restart interval counts."""
    if header.channels == 1:
        return 8, 8
    return 8 * max(f & 15 for f in header.sampling), 8 * max(f >> 4 for f in header.sampling)


def _numbers(count: int) -> np.ndarray:
    """The second bytes of the markers that end this many runs."""
    numbers = np.arange(count, dtype=np.uint8) & 7 | 0xD0
    numbers[-1] = END[1]
    return numbers


def _run_starts(data: bytes, header: Header, count: int) -> np.ndarray | None:
    """And where one more would start. None unless every marker is there, in its turn."""
    values = np.frombuffer(data, np.uint8, offset=header.scan_data)
    markers = np.flatnonzero(values[:-1] == 0xFF)
    markers = markers[values[markers + 1] != 0][:count]
    if len(markers) < count or (values[markers + 1] != _numbers(count)).any():
        return None
    return np.concatenate(([0], markers + 2)) + header.scan_data


def cut(data: bytes, header: Header, rows: range, columns: range) -> Cut | None:
    """The fewest runs that cover these pixels, from a file with one Huffman-coded scan."""
    high, wide = unit_size(header)
    down, across = -(-header.height // high), -(-header.width // wide)
    interval = header.restart_interval
    starts = _run_starts(data, header, -(-down * across // interval))
    if starts is None:
        return None
    # Runs that do not divide a row form no grid, but do begin a row now and then.
    span = interval if across % interval == 0 else across
    period = interval // math.gcd(interval, across)
    top, bottom = max(rows.start, 0) // high // period * period, -(-rows.stop // high)
    bottom = min(-(-bottom // period) * period, down)
    left = max(columns.start, 0) // wide // span * span
    right = min(-(-columns.stop // (wide * span)) * span, across)
    if right - left == across:
        firsts, runs = np.array([top * across // interval]), -((top - bottom) * across // interval)
    else:
        firsts, runs = (np.arange(top, bottom) * across + left) // interval, (right - left) // span
    whole = memoryview(data)
    stretches = map(slice, starts[firsts].tolist(), starts[firsts + runs].tolist())
    small = bytearray().join([whole[: header.scan_data], *map(whole.__getitem__, stretches)])
    kept = (firsts[:, None] + np.arange(runs)).ravel()
    ends = header.scan_data - 1 + np.cumsum(starts[kept + 1] - starts[kept])
    np.frombuffer(small, np.uint8)[ends] = _numbers(len(ends))
    height = min(bottom * high, header.height) - top * high
    width = min(right * wide, header.width) - left * wide
    struct.pack_into(">HH", small, header.frame + 5, height, width)
    return Cut(small, top * high, left * wide, height, width)
