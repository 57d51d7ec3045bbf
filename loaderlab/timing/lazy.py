"""Lazy outputs, whose work is done only when they are read: iterators, memory maps, open files.

A version that returns one would win by doing nothing, so the reading is timed too. Looking for
lazy values takes time of its own. So the check notes where they are, and a timed call goes
straight to them.
"""

import copy
import mmap
from collections import deque
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from PIL import Image, ImageFile

from .inputs import copied
from .outputs import SCALARS, has_members, is_container, is_tensor, members

# The positions in a container that are lazy or hold something lazy, each with its own plan.
Plan = dict[int, "Plan"]


def _is_stored_array(value: Any) -> bool:
    """An h5py Dataset or the like. A table, which has `equals`, is already in memory."""
    in_memory = isinstance(value, (np.ndarray, np.generic)) or is_tensor(value)
    return hasattr(value, "__array__") and not in_memory and not hasattr(value, "equals")


def _is_lazy(value: Any) -> bool:
    # An array, or the wrapper behind a sliding window, is lazy if a memory map owns its memory.
    if hasattr(value, "base") and hasattr(value, "__array_interface__"):
        return _is_lazy(getattr(value.base, "obj", value.base))  # a memoryview's owner is `obj`
    if has_members(value):
        return not is_container(value)
    if isinstance(value, ImageFile.ImageFile):  # lazy if its file is still open
        return bool(getattr(value, "fp", None))
    return isinstance(value, mmap.mmap) or _is_stored_array(value)


def read_and_plan(container: Any, plan: Plan, keep: bool) -> Any:
    """Go through all of a container, off the clock, and add its lazy members to `plan`.

    Returns a copy that no later call can change, in which iterators have become lists. Without
    `keep`, the copy has None for every value, so that a whole epoch need not fit in memory.
    """
    copies: dict[Any, Any] = {}  # by key
    ready = {}  # the same copies, by the id of what they replace
    for position, (key, member) in enumerate(members(container)):
        if isinstance(member, SCALARS):
            copies[key] = member
            continue
        lazy = _is_lazy(member)  # before it is read
        inner = plan.get(position, {})
        kept = None
        if has_members(member):
            kept = read_and_plan(member, inner, keep)
        elif keep:
            kept = copied(np.asarray(member) if _is_stored_array(member) else member)
        copies[key] = ready[id(member)] = kept
        if inner or lazy:
            plan[position] = inner
    if keep and is_container(container):
        return copy.deepcopy(container, ready)  # the same class, with the members in `ready`
    return copies if isinstance(container, Mapping) else list(copies.values())


def read_as_planned(value: Any, plan: Plan) -> None:
    """Read the lazy parts of an output, on the clock, and do as little else as possible."""
    if isinstance(value, Iterator) and not plan:
        deque(value, maxlen=0)
    elif has_members(value):
        for position, (_, member) in enumerate(members(value)):
            if position in plan:
                read_as_planned(member, plan[position])
    elif isinstance(value, Image.Image):
        value.load()
    else:
        np.require(value, requirements="O")  # an array that owns its memory
