"""Add restart markers to a JPEG with jpegtran, which changes no pixel."""

import subprocess

import numpy as np

from .jpeg import Jpeg
from .jpeg_runs import unit_size
from .reader import UnreadableImage, opened

RUNS_TO_A_ROW = 40  # finer runs waste fewer blocks, but each takes time to cut out
LEAST_RUN = 80  # bytes on average. A marker costs about four, with the prediction that it resets


def _interval(picture: Jpeg, size: int) -> int:
    """The shortest run that divides a row and is worth its marker; failing that, whole rows."""
    high, wide = unit_size(picture.header)
    down, across = -(-picture.height // high), -(-picture.width // wide)
    least = LEAST_RUN * down * across / size
    divisors = [n for n in range(1, across + 1) if across % n == 0 and n >= least]
    if not divisors:
        return across * min(int(least / across) + 1, 65535 // across)
    return min(divisors, key=lambda n: abs(np.log(across / n / RUNS_TO_A_ROW)))


def with_markers(data: bytes, jpegtran: str) -> bytes | None:
    """None for a file that is not an ordinary JPEG, or that would not come out just the same."""
    try:
        with opened(data) as before:
            if not isinstance(before, Jpeg) or not before.scalable:
                return None
            restart = f"{_interval(before, len(data) - before.header.scan_data)}B"
            command = [jpegtran, "-copy", "all", "-optimize", "-restart", restart]
            done = subprocess.run(command, input=data, capture_output=True)
            if done.returncode:
                return None
            after = Jpeg(done.stdout)
            same = after.scalable and after.orientation == before.orientation
            return done.stdout if same and np.array_equal(after.decode(), before.decode()) else None
    except UnreadableImage:
        return None
