"""What a line leaves behind while one item is loaded, and how that is measured."""

import io
import os
import re
import sys
import tracemalloc
from collections.abc import Hashable
from contextlib import suppress
from dataclasses import dataclass, field
from types import FrameType
from typing import Any, NamedTuple

import numpy as np
import psutil
import torch

from . import values
from .spots import Spot

MOST_BYTES_A_SECOND = 5e10
NAME = re.compile(r"(?<![\w.])(self\.)?([^\W\d]\w*)")
MAKES_LIST = re.compile(r"\[.* for .*\]|list\(|\.split\(")


class Result(NamedTuple):
    given: Hashable
    made: Hashable
    seconds: float


@dataclass
class Marks:
    seconds: float = 0.0
    visits: int = 0
    read: int = 0  # bytes
    allocated: int = 0  # bytes at the peak, of Python's and NumPy's
    objects: int = 0  # the most Python objects that it had added
    objects_now: int = 0
    decoded: int = 0  # values, by Pillow
    given: int = 0  # values in the largest array or image that went into a call
    made: int = 0  # values in the largest that came out
    made_bytes: int = 0  # that tracemalloc must have seen, if it is new and no view
    opened: set[str] = field(default_factory=set)  # files that it used, opened for this item
    buffer: int = 0  # bytes that Python may read from one of them, however few are asked for
    lists: bool = False  # whether it builds arrays from lists, or lists from arrays
    building: float = 0.0  # seconds spent on that
    results: list[Result] = field(default_factory=list)

    def note_opened(self, file: str) -> None:
        if file not in self.opened:
            self.opened.add(file)
            with suppress(OSError):  # 128 kB from Python 3.14, and megabytes on a network drive
                block = getattr(os.stat(file), "st_blksize", 0)
                self.buffer = max(self.buffer, block, io.DEFAULT_BUFFER_SIZE)

    def note_made(self, value: Any) -> None:
        block = values.largest_block(value)
        if block is None or values.is_undecoded(block) or values.count_values(block) <= self.made:
            return
        self.made = values.count_values(block)
        dense = isinstance(block, torch.Tensor) and block.layout == torch.strided
        borrowed = (
            isinstance(block, np.ndarray) or dense and not block.untyped_storage().resizable()
        )
        self.made_bytes = block.nbytes if borrowed else 0

    def note_result(self, given: Any, made: Any, seconds: float) -> None:
        if seconds < 3e-4 or len(self.results) > 8:
            return
        parts = [leaf for leaf, _ in values.leaves(made)]
        # Much work ends in None, a flag or a class number, which repeat by chance.
        telling = len(parts) > 8 or any(isinstance(p, values.Block | float) for p in parts)
        if telling and not any(_cost_nothing(part, seconds) for part in parts):
            before, after = values.fingerprint(given), values.fingerprint(made)
            if None not in after and not set(after) <= set(before):
                self.results.append(Result(before, after, seconds))


def _cost_nothing(part: Any, seconds: float) -> bool:
    """A mapped file, an array too large to have been made in the time, or a blank one."""
    array = values.as_array(part)
    if array is None or array.size < 1000:
        return False
    mapped = isinstance(array, np.memmap) or array.nbytes > seconds * MOST_BYTES_A_SECOND
    return mapped or bool((array == array.flat[0]).all())


class Trace(NamedTuple):
    marks: dict[Spot, Marks]  # in the order of their first visits
    copies: dict[Spot, int]  # bytes copied needlessly
    values_out: int  # 0 if the item cannot be looked into
    bytes_out: int
    identity: Hashable

    @classmethod
    def of(cls, item: Any, marks: dict[Spot, Marks], copies: dict[Spot, int]) -> "Trace":
        block, plain = values.largest_block(item), values.is_plain(item)
        known = plain or values.count_values(block) > 1000
        identity = values.fingerprint(item if block is None else block)
        counts = values.count_values(item) * known, values.count_bytes(item) * known
        return cls(marks, copies, *counts, object() if None in identity else identity)


class Gauge:
    """The process's counters. Each reading gives a line what has happened since the last."""

    def __init__(self) -> None:
        self._process = psutil.Process()
        self._read, self._objects = self._bytes_read(), sys.getallocatedblocks()
        self._level = tracemalloc.get_traced_memory()[0]
        self.forget_peak()

    def _bytes_read(self) -> int:
        if not hasattr(self._process, "io_counters"):  # macOS
            return 0
        counters = self._process.io_counters()
        return getattr(counters, "read_chars", counters.read_bytes)

    def forget_peak(self) -> None:
        tracemalloc.reset_peak()

    def read_into(self, marks: Marks) -> None:
        level, peak = tracemalloc.get_traced_memory()
        read, objects = self._bytes_read(), sys.getallocatedblocks()
        marks.allocated = max(marks.allocated, peak - self._level)
        marks.read += read - self._read if read - self._read > 512 else 0  # asking is a read too
        marks.objects_now += objects - self._objects
        marks.objects = max(marks.objects, marks.objects_now)
        self._level, self._read, self._objects = level, read, objects
        self.forget_peak()


def _look_up(frame: FrameType, match: re.Match[str]) -> Any:
    if match[1]:
        return getattr(frame.f_locals.get("self"), "__dict__", {}).get(match[2])
    return frame.f_locals.get(match[2], frame.f_globals.get(match[2]))


def named(frame: FrameType, source: str) -> list[Any]:
    """The values of the variables, and attributes of self, that this text mentions."""
    found = (_look_up(frame, match) for match in NAME.finditer(source))
    return [value for value in found if value is not None]


def takes_lists(frame: FrameType, source: str, into_torch: bool) -> bool:
    """Does the line have a list to convert? NumPy, unlike torch, is quick with one of arrays."""
    for match in NAME.finditer(source):
        value = _look_up(frame, match)
        if isinstance(value, list | tuple | dict) and value:
            indexed = source[match.end() :].startswith("[")
            numbers = values.largest_block(value) is None and values.count_values(value) >= 1000
            first = next(values.leaves(value), (None,))[0]
            if (numbers and not isinstance(first, values.Name)) or (into_torch and not indexed):
                return True
    return bool(MAKES_LIST.search(source))
