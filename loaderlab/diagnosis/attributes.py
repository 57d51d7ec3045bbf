"""Find the objects that a dataset holds, such as its random generators, lists and open files."""

import gc
import inspect
from collections import deque
from collections.abc import Iterator
from itertools import islice
from types import FrameType, ModuleType
from typing import Any, NamedTuple

from torch.utils.data import Dataset

from .lines import Line, assignments, is_own_function
from .samples import ARRAYS, CONTAINERS, entries

MOST_OBJECTS = 5000
SKIPPED = str, bytes, int, float, property, ModuleType, FrameType


class Attribute(NamedTuple):
    """An object, and the attribute or variable through which the user would reach it."""

    value: Any
    name: str
    place: Line | str  # the line that sets it, or else its name


def _members(parent: Attribute) -> Iterator[Attribute]:
    value, inherited = parent.value, parent[1:]
    if is_own_function(value):
        variables = inspect.getclosurevars(value)
        for name, member in {**variables.globals, **variables.nonlocals}.items():
            yield Attribute(member, name, name)
    elif isinstance(value, CONTAINERS):
        for member in islice(entries(value), 30):
            yield Attribute(member, *inherited)
    elif not isinstance(value, ARRAYS):
        cls = type(value)
        for name, member in getattr(value, "__dict__", {}).items():
            if name in assignments(cls) or isinstance(value, Dataset):
                yield Attribute(member, name, assignments(cls).get(name, f"{cls.__name__}.{name}"))
            else:
                yield Attribute(member, *inherited)
        for member in gc.get_referents(value)[:30]:  # its class, its slots, a partial's function
            yield Attribute(member, *inherited)


def attributes(root: Any) -> list[Attribute]:
    """What can be reached from `root`, nearest first. No property is evaluated."""
    found: dict[int, Attribute] = {}
    queue = deque([Attribute(root, "", type(root).__name__)])
    while queue and len(found) < MOST_OBJECTS:
        attribute = queue.popleft()
        value = attribute.value
        of_a_library = inspect.isroutine(value) and not inspect.ismethod(value)
        if id(value) in found or isinstance(value, SKIPPED):
            continue
        if is_own_function(value) or not of_a_library:
            found[id(value)] = attribute
            queue += _members(attribute)
    return list(found.values())
