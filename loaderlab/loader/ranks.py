"""What the processes of a distributed job must agree on.

They talk through the group's store, and never wait for each other in a collective call. So one
process may look at a batch while the others do something else.
"""

from contextlib import suppress
from datetime import timedelta
from typing import Any

import torch.distributed

SEED_KEY = "loaderlab/seed"
BRIEFLY = timedelta(seconds=10)


def _group() -> Any:
    """Ask as late as possible: a trainer may start its processes after the loader is built."""
    return torch.distributed.group.WORLD if torch.distributed.is_available() else None


def _store() -> Any:
    if hasattr(_group(), "get_group_store"):
        return _group().get_group_store()
    return torch.distributed.distributed_c10d._get_default_store()  # in older releases of torch


def world_size_and_rank() -> tuple[int, int]:
    group = _group()
    return (1, 0) if group is None else (group.size(), group.rank())


def shared_seed(own: int) -> int:
    """The seed of the job's order: the first that process 0 offers, or else the first of any."""
    processes, rank = world_size_and_rank()
    if processes == 1:
        return own
    store = _store()
    if rank:
        with suppress(RuntimeError):  # which is how a store reports that it gave up waiting
            store.wait([SEED_KEY], BRIEFLY)
    return int(store.compare_set(SEED_KEY, "", str(own)))


def offer(topic: str, value: str) -> None:
    """Leave this process's value for the others."""
    _store().set(f"loaderlab/{topic}/{_group().rank()}", value)


def offers(topic: str, patience: timedelta) -> list[str] | None:
    """The value of every process, or None if one has not offered it in time."""
    store = _store()
    keys = [f"loaderlab/{topic}/{rank}" for rank in range(_group().size())]
    try:
        store.wait(keys, patience)
    except RuntimeError:
        return None
    return [store.get(key).decode() for key in keys]
