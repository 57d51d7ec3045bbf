"""Lesson 14's probe: which parts of an HDF5 array did a read reach?"""

from pathlib import Path
from typing import Any

import h5py
import numpy as np

from .counters import WatchedFile


def touched(path: Path, where: Any) -> np.ndarray:
    """Read `where` from "data". Returns a flag for each chunk or, without chunks, each frame."""
    with WatchedFile(path) as file, h5py.File(file, "r") as opened:
        data = opened["data"]
        if data.chunks is None:
            size = data.nbytes // len(data)
            starts = data.id.get_offset() + size * np.arange(len(data)).reshape(-1, 1, 1)
        else:  # the chunks are not compressed, so they all have one size
            size = data.id.get_chunk_info(0).size
            starts = np.zeros(-(-np.array(data.shape) // data.chunks))
            for index in range(starts.size):
                chunk = data.id.get_chunk_info(index)
                starts[*np.array(chunk.chunk_offset) // data.chunks] = chunk.byte_offset
        file.reads.clear()
        data[where]
        return file.touched(starts, size)
