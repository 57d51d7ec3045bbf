"""A progress bar that leaves the process as it found it."""

import threading
from collections.abc import Iterable
from typing import Any, TypeVar

from ..system.installing import advice_on_missing_packages

T = TypeVar("T")


def with_progress(items: Iterable[T], **options: Any) -> Iterable[T]:
    with advice_on_missing_packages():
        from tqdm import tqdm

    class Bar(tqdm):
        monitor_interval = 0  # no thread left behind, which would make a later fork unsafe

    Bar.set_lock(threading.RLock())  # tqdm's own would fix multiprocessing's start method
    return Bar(items, unit=" files", mininterval=1, **options)
