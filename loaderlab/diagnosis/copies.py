"""Tell a needless copy from a conversion, or from a copy that protects something."""

import ast
import inspect
import linecache
import tracemalloc
from contextlib import suppress
from types import FrameType

import numpy as np


def is_fresh(array: np.ndarray) -> bool:
    """Made during this sample, and whole, so that a copy protects nobody and frees nothing."""
    owner = array.base if isinstance(array.base, np.ndarray) else array
    whole = owner.nbytes == array.nbytes and array.flags.writeable
    return whole and tracemalloc.get_object_traceback(owner) is not None


def _requested_type(frame: FrameType) -> np.dtype | None:
    """The type in the astype call that a frame is making, where its source names one plainly."""
    with suppress(Exception):  # no source, or nothing that is a type
        at = inspect.getframeinfo(frame, 0).positions
        source = "".join(linecache.getlines(frame.f_code.co_filename))
        call = next(
            node
            for node in ast.walk(ast.parse(source))
            if isinstance(node, ast.Call)
            and at
            and (node.end_lineno, node.end_col_offset) == (at.end_lineno, at.end_col_offset)
        )
        wanted = [*call.args, *(k.value for k in call.keywords if k.arg == "dtype")][0]
        if not any(isinstance(node, ast.Call) for node in ast.walk(wanted)):  # never run code twice
            return np.dtype(eval(ast.unparse(wanted), frame.f_globals, frame.f_locals))
    return None


def keeps_its_type(array: np.ndarray, frame: FrameType) -> bool:
    requested = _requested_type(frame)
    return array.dtype == (np.uint8 if requested is None else requested)  # the likeliest case
