"""Add restart markers to a JPEG with the program jpegtran, which changes no pixel."""

import math
import subprocess
from contextlib import suppress

import numpy as np

from .jpeg import Jpeg
from .jpeg_header import END, Header
from .reader import UnreadableImage, opened

INTERVALS_PER_ROW = 60  # at most. Shorter intervals waste fewer MCUs, but each takes time to find
LEAST_INTERVAL = 80  # bytes on average. A marker costs about four, with the prediction it resets


def _choose_interval(header: Header, size: int) -> int:
    """The fewest MCUs that divide a row evenly and are worth a marker, or else a whole row."""
    *_, down, across = header.mcu_layout(header.channel_ids)
    least = across * max(LEAST_INTERVAL * down / size, 1 / INTERVALS_PER_ROW)
    return next((n for n in range(math.ceil(least), across) if across % n == 0), across)


def add_restart_markers(data: bytes, jpegtran: str) -> bytes | None:
    """None for a file that is not an ordinary JPEG, or that would not come out just the same."""
    with suppress(UnreadableImage), opened(data) as before:
        if not isinstance(before, Jpeg) or not before.scalable:
            return None
        start = before.header.data_start
        if b"MPF\0" in data[:start]:  # a list of where further pictures start, and they would move
            return None
        coded, _, trailer = data[start:].partition(END)
        restart = f"{_choose_interval(before.header, len(coded))}B"
        command = [jpegtran, "-copy", "all", "-optimize", "-restart", restart]
        marked = subprocess.run(command, input=data, capture_output=True, check=True).stdout
        marked += trailer  # such as the video of a "motion photo", which jpegtran drops
        after = Jpeg(marked)
        if after.orientation == before.orientation and np.array_equal(
            after.decode(), before.decode()
        ):
            return marked
    return None
