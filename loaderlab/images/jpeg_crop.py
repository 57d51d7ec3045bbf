"""Crop a JPEG without decoding it.

Restart markers divide the coded data into restart intervals, each of which decodes by itself.
A file with them can be cropped on all sides, as in lesson 04.
"""

import math

import numpy as np

from .jpeg_header import END, Header

# A JPEG, and its top, left, height and width in the whole picture. Its header has the old size.
Cropped = tuple[bytearray, int, int, int, int]


def _marker_numbers(count: int) -> np.ndarray:
    """The second bytes of the markers that end this many restart intervals."""
    numbers = np.arange(count, dtype=np.uint8) & 7 | 0xD0
    numbers[-1] = END[1]
    return numbers


def _interval_starts(data: bytes, header: Header, count: int) -> np.ndarray:
    """Where each starts, and where the last one stops."""
    values = np.frombuffer(data, np.uint8, offset=header.data_start)
    markers = np.flatnonzero(values[:-1] == 0xFF)
    markers = markers[values[markers + 1] != 0][:count]
    if not np.array_equal(values[markers + 1], _marker_numbers(count)):
        raise ValueError("a restart marker is missing or out of order")
    return np.append(0, markers + 2) + header.data_start


def _covering(pixels: range, cell: int, extent: int) -> tuple[int, int]:
    """The first and the stop of the cells, each `cell` pixels long, that hold these pixels."""
    return max(pixels.start, 0) // cell, math.ceil(min(pixels.stop, extent) / cell)


def crop_by_intervals(data: bytes, header: Header, rows: range, columns: range) -> Cropped:
    """The fewest restart intervals that cover these pixels. It needs one Huffman-coded scan."""
    high, wide, down, across = header.mcu_layout(header.channel_ids)
    interval = header.restart_interval
    count = math.ceil(down * across / interval)
    starts = _interval_starts(data, header, count)
    # A cell is the smallest rectangle of whole intervals. If the interval divides a row of MCUs,
    # it is one interval. Otherwise it is as many whole rows as it takes for both to end together.
    common = math.gcd(interval, across)
    cell_height = high * interval // common
    per_row = across // common  # intervals in a row of cells
    cell_width, per_cell = (wide * across, per_row) if across % interval else (wide * interval, 1)
    top, bottom = _covering(rows, cell_height, header.height)
    left, right = _covering(columns, cell_width, header.width)
    grid = np.arange(top, bottom)[:, None] * per_row + np.arange(left * per_cell, right * per_cell)
    stops = starts.take(grid[:, -1] + 1, mode="clip")
    whole = memoryview(data)
    pieces = map(whole.__getitem__, map(slice, starts[grid[:, 0]].tolist(), stops.tolist()))
    cropped = bytearray().join([whole[: header.data_start], *pieces])
    marker_ends = header.data_start + np.diff(starts)[grid[grid < count]].cumsum()
    np.frombuffer(cropped, np.uint8)[marker_ends - 1] = _marker_numbers(len(marker_ends))
    top, left = top * cell_height, left * cell_width
    height = min(bottom * cell_height, header.height) - top
    width = min(right * cell_width, header.width) - left
    return cropped, top, left, height, width
