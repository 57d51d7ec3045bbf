"""Add restart markers to a JPEG with the program jpegtran, which changes no pixel."""

import math
import subprocess

import numpy as np

from ..system.processes import last_line
from .jpeg import Jpeg
from .jpeg_header import END, Header
from .reader import UnreadableImage, opened

INTERVALS_PER_ROW = 60  # at most. Shorter intervals waste fewer MCUs, but each takes time to find
LEAST_INTERVAL = 80  # bytes on average. A marker costs about four, with the prediction it resets


class JpegtranFailed(Exception):
    """The message is the cause."""


def _run(command: list[str], data: bytes) -> bytes:
    try:
        run = subprocess.run(command, input=data, capture_output=True)
    except OSError as error:
        raise JpegtranFailed(f"it could not be started: {error.strerror}") from error
    if run.returncode:
        raise JpegtranFailed(last_line(run.stderr) or f"it exited with status {run.returncode}")
    return run.stdout


def _choose_interval(header: Header, size: int) -> int:
    """The fewest MCUs that divide a row evenly and are worth a marker, or else a whole row."""
    *_, down, across = header.mcu_layout(header.channel_ids)
    least = across * max(LEAST_INTERVAL * down / size, 1 / INTERVALS_PER_ROW)
    return next((n for n in range(math.ceil(least), across) if across % n == 0), across)


def add_restart_markers(data: bytes, jpegtran: str) -> bytes | None:
    """None for a file that is not an ordinary JPEG, or that would not come out just the same.

    Raises JpegtranFailed, with the program's own words.
    """
    with opened(data) as before:
        if not isinstance(before, Jpeg) or not before.scalable:
            return None
    start = before.header.data_start
    if b"MPF\0" in data[:start]:  # a list of where further pictures start, and they would move
        return None
    coded, _, trailer = data[start:].partition(END)
    restart = f"{_choose_interval(before.header, len(coded))}B"
    marked = _run([jpegtran, "-copy", "all", "-optimize", "-restart", restart], data)
    marked += trailer  # such as the video of a "motion photo", which jpegtran drops
    try:
        with opened(marked, "its output") as after:
            same = np.array_equal(after.decode(), before.decode())
    except UnreadableImage as error:
        raise JpegtranFailed(str(error)) from error
    return marked if same and after.orientation == before.orientation else None
