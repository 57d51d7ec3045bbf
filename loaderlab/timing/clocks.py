"""Clocks that wait for a GPU, or that stop while a timed call is being prepared."""

from collections.abc import Callable
from typing import Any

from ..system.devices import accelerator

Clock = Callable[[], float]


def synchronised(clock: Clock) -> Clock:
    """The clock, made to wait for the work that torch has queued on any GPU or on Apple's MPS."""
    device = accelerator()
    if device is None:
        return clock
    import torch

    if torch.cuda.is_available() and not torch.cuda.is_initialized():
        return clock  # nothing has used the GPU, and waiting for it would take some of its memory

    # Only those in use, for the same reason.
    cards = range(torch.cuda.device_count())
    in_use = [card for card in cards if torch.cuda.memory_reserved(card)]

    def read() -> float:
        device.synchronize()
        for card in in_use:
            device.synchronize(card)
        return clock()

    return read


def pausing(clock: Clock, prepare: Callable[[], Any]) -> tuple[Clock, Callable[..., None]]:
    """A clock that leaves out the time of `prepare`, and a way to call a function after it."""
    paused = 0.0

    def prepare_and_call(function: Callable[..., Any], *arguments: Any) -> None:
        nonlocal paused
        start = clock()
        prepare()
        paused += clock() - start
        function(*arguments)

    return lambda: clock() - paused, prepare_and_call
