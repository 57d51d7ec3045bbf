"""Lesson 14's probe: which pieces of an HDF5 array did a read reach?"""

import math
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from .counters import WatchedFile


def touched(path: Path, where: Any) -> np.ndarray:
    """Read `where` from "data". Returns a flag for each chunk or, without chunks, each frame."""
    with WatchedFile(path) as file, h5py.File(file, "r") as opened:
        data = opened["data"]
        file.reads.clear()
        data[where]
        if data.chunks is None:
            size = math.prod(data.shape[1:]) * data.dtype.itemsize
            starts = data.id.get_offset() + size * np.arange(len(data))
            return file.touched(starts, size).reshape(-1, 1, 1)
        hit = np.zeros(-(-np.array(data.shape) // data.chunks), bool)
        reads, chunks = file.reads.copy(), []
        data.id.chunk_iter(lambda chunk: chunks.append(chunk))
        file.reads = reads  # without those of the listing
        places = np.array([chunk.chunk_offset for chunk in chunks]) // data.chunks
        hit[*places.T] = file.touched([c.byte_offset for c in chunks], [c.size for c in chunks])
        return hit
