"""Which device a job uses, and how long a GPU is idle while the loop waits for data."""

from collections import deque
from collections.abc import Iterator
from typing import Any

import torch

from .events import DeviceIdle


def card_in_use() -> int | None:
    """Found without touching a card that the job has not, which would take some of its memory."""
    if not torch.cuda.is_initialized():
        return None
    card = max(range(torch.cuda.device_count()), key=torch.cuda.memory_reserved)
    return card if torch.cuda.memory_reserved(card) else None


def device_name() -> str:
    if (card := card_in_use()) is not None:
        return torch.cuda.get_device_name(card)
    if torch.backends.mps.is_available() and torch.mps.current_allocated_memory():
        return "Apple GPU"
    return "CPU"


class IdleTimes:
    """A step only queues its work, so a wait costs nothing while the GPU is still doing that work.

    A mark is queued on each side of a wait. The GPU reaches the second straight after the first,
    unless it has run out of work. Nothing here waits for the GPU.
    """

    def __init__(self, card: int) -> None:
        self._card = card
        self._pending: deque[tuple[float, Any, Any]] = deque()

    def mark(self) -> Any:
        mark = torch.cuda.Event(enable_timing=True)
        mark.record(torch.cuda.current_stream(self._card))
        mark.query()  # on Windows, this sends it to the GPU
        return mark

    def end_wait(self, began: float, first_mark: Any) -> Iterator[DeviceIdle]:
        """Gives the idle time of each earlier wait that the GPU has now passed."""
        self._pending.append((began, first_mark, self.mark()))
        while self._pending and self._pending[0][2].query():
            began, first, second = self._pending.popleft()
            yield DeviceIdle(began, first.elapsed_time(second) / 1000)
