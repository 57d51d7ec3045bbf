"""Find the objects that a dataset holds, such as its random generators, lists and open files."""

import gc
import inspect
import sys
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from types import FrameType, FunctionType, ModuleType
from typing import Any, NamedTuple

from torch.utils.data import Dataset

from .lines import Where, assignments, is_own_file, is_own_function
from .samples import CONTAINERS, entries, is_array, variables_of

MOST_OBJECTS = 10_000
SKIPPED = str, bytes, int, float, ModuleType, FrameType


class Attribute(NamedTuple):
    """An object, and the attribute or variable through which the user would reach it."""

    value: object
    name: str
    place: Where  # the line that sets it, or else its name


def _members(parent: Attribute) -> Iterator[Attribute]:
    value, inherited = parent.value, parent[1:]
    if is_own_function(value):
        variables = inspect.getclosurevars(value)
        for name, member in {**variables.globals, **variables.nonlocals}.items():
            yield Attribute(member, name, f"The variable {name}")
    elif isinstance(value, CONTAINERS):
        for member in islice(entries(value), 30):
            yield Attribute(member, *inherited)
    elif not is_array(value):
        lines = assignments(type(value))  # type: ignore[arg-type]
        for name, member in variables_of(value).items():
            if name in lines or isinstance(value, Dataset):
                yield Attribute(member, name, lines.get(name, f"{type(value).__name__}.{name}"))
            else:
                yield Attribute(member, *inherited)
        for member in gc.get_referents(value)[:30]:  # its class, its slots, a partial's function
            yield Attribute(member, *inherited)


def _is_library_code(value: object) -> bool:
    """It leads to thousands of objects, none of which is the user's."""
    if isinstance(value, type):
        module = sys.modules.get(value.__module__)
        file = getattr(module, "__file__", None)
        return not is_own_file(file) if file else value.__module__ != "__main__"
    return isinstance(value, FunctionType) and not is_own_function(value)


def attributes(root: Any) -> Iterable[Attribute]:
    """What can be reached from `root`, nearest first. No property is evaluated."""
    found: dict[int, Attribute] = {}
    queue = deque([Attribute(root, "", type(root).__name__)])
    while queue and len(found) < MOST_OBJECTS:
        attribute = queue.popleft()
        value = attribute.value
        with suppress(Exception):  # a proxy or a lazy object may refuse even to give its class
            if not (id(value) in found or isinstance(value, SKIPPED) or _is_library_code(value)):
                found[id(value)] = attribute
                queue += _members(attribute)
    return found.values()
