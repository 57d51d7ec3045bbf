"""What lesson 19 needs: to run a function on several ranks, and to draw what they did."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import torch.distributed as dist

from . import show
from .process_group import Group

__all__ = ["Group", "can_start", "draw", "run", "timeline"]
PARTS_OF_A_STEP = "waiting for data", "computing", "waiting in all_reduce"


def run(function: Callable[[], Any], count: int) -> list[Any]:
    """Each new rank's result. Example: `run(dist.get_rank, 2)` gives `[0, 1]`."""
    with Group(count) as group:
        return group.run(function)


def can_start() -> bool:
    """Whether ranks work on this machine. If not, it says why. Example: `if can_start(): ...`."""
    try:
        return run(dist.get_rank, 2) == [0, 1]
    except (AttributeError, OSError, RuntimeError) as error:  # some builds lack torch.distributed
        cause = str(error).strip().rpartition("\n")[2]
        show.note(
            f"Ranks cannot be started here ({cause}), so the cells that need them do nothing."
        )
        return False


def draw(shares: Sequence[Sequence[int]], batch_size: int, workers: int) -> None:
    """Which worker loads each index, since a DataLoader deals its batches to them in turn.

    Example: `draw([[0, 2], [1, 0]], batch_size=1, workers=2)`.
    """
    names = [[f"rank {r}, worker {w}" for w in range(workers)] for r in range(len(shares))]
    rows: dict[str, list[Any]] = {name: [] for of_rank in names for name in of_rank}
    seen = set()
    for place in range(max(map(len, shares))):
        for rank, share in enumerate(shares):
            for index in share[place : place + 1]:
                kind = "repeated as padding" if index in seen else "loaded"
                row = rows[names[rank][place // batch_size % workers]]
                row.append((index, index + 1, kind, index))
                seen.add(index)
    title = f"Who loads each of {len(seen)} samples, in batches of {batch_size}"
    show.spans(rows, "the samples, in order", title, ticks=False)


def timeline(logs: Sequence[Sequence[Sequence[float]]], title: str) -> None:
    """Each rank's log has four times for a step: asked, arrived, computed and exchanged.

    Example: `timeline(group.run(train), title)`.
    """
    rows, lines = {}, []
    for rank, log in enumerate(logs):
        steps = 1000 * (np.array(log) - log[0][0])
        rows[f"rank {rank}"] = [
            (start, stop, kind)
            for step in steps
            for (start, stop), kind in zip(pairwise(step), PARTS_OF_A_STEP, strict=True)
        ]
        share = (steps[:, 1] - steps[:, 0]).sum() / steps[-1, -1]
        lines.append(f"rank {rank} waited for data {share:.0%} of the time")
    show.spans(rows, "time (ms)", title)
    show.note("\n".join(lines))
