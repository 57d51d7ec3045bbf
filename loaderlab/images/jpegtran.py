"""Add restart markers to a JPEG with the program jpegtran, which changes no pixel."""

import math
import subprocess

import numpy as np

from .jpeg import Jpeg
from .reader import UnreadableImage, opened

INTERVALS_PER_ROW = 40  # shorter intervals waste fewer MCUs, but each takes time to find
LEAST_INTERVAL = 80  # bytes on average. A marker costs about four, with the prediction it resets


def _choose_interval(picture: Jpeg, size: int) -> int:
    """A number of MCUs that divides a row and is worth its marker; failing that, whole rows."""
    *_, down, across = picture.header.mcu_layout(picture.header.channel_ids)
    least = LEAST_INTERVAL * down * across / size
    divisors = [n for n in range(1, across + 1) if across % n == 0 and n >= least]
    if not divisors:
        return across * min(int(least / across) + 1, 65535 // across)
    return min(divisors, key=lambda n: abs(math.log(across / n / INTERVALS_PER_ROW)))


def add_restart_markers(data: bytes, jpegtran: str) -> bytes | None:
    """None for a file that is not an ordinary JPEG, or that would not come out just the same."""
    try:
        with opened(data) as before:
            if not isinstance(before, Jpeg) or not before.scalable:
                return None
            restart = f"{_choose_interval(before, len(data) - before.header.data_start)}B"
            command = [jpegtran, "-copy", "all", "-optimize", "-restart", restart]
            done = subprocess.run(command, input=data, capture_output=True)
            if done.returncode:
                return None
            after = Jpeg(done.stdout)
            same = after.scalable and after.orientation == before.orientation
            return done.stdout if same and np.array_equal(after.decode(), before.decode()) else None
    except UnreadableImage:
        return None
