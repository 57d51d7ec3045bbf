import os
import threading

import psutil
import pytest
import torch
import torch.distributed as dist

from helpers import ranks


def test_results_come_in_the_order_of_the_ranks():
    def total():
        tensor = torch.tensor([dist.get_rank() + 1])
        dist.all_reduce(tensor)
        return dist.get_rank(), int(tensor)

    assert ranks.run(total, 3) == [(0, 6), (1, 6), (2, 6)]


@pytest.mark.parametrize(
    ("on_rank_1", "kind", "message"),
    [
        (lambda: threading.Event().wait(), TimeoutError, r"had not ended: \[1\]"),
        (lambda: 1 / 0, RuntimeError, "(?s)rank 1 failed.*ZeroDivisionError"),
        (lambda: os._exit(1), RuntimeError, "(?s)rank 1 failed.*died"),
    ],
)
def test_a_rank_that_hangs_or_fails_is_an_error_and_stops_them_all(on_rank_1, kind, message):
    with ranks.Group(2) as group:
        processes = group.run(os.getpid)
        with pytest.raises(kind, match=message):
            group.run(lambda: dist.get_rank() and on_rank_1(), timeout=1)
        assert not any(map(psutil.pid_exists, processes))


def test_a_machine_that_cannot_start_ranks_is_told_so(monkeypatch):
    def refuse(*_):
        raise PermissionError("no new processes")

    notes = []
    monkeypatch.setattr("multiprocessing.process.BaseProcess.start", refuse)
    monkeypatch.setattr("helpers.show.note", notes.append)
    assert not ranks.can_start() and "no new processes" in notes[0]
