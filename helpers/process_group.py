"""Real torch.distributed processes on this machine's CPU, for a notebook to give work to."""

import multiprocessing
import os
import sys
import tempfile
import time
import traceback
from collections.abc import Callable, Mapping
from functools import partial
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import Any

import cloudpickle
import torch
import torch.distributed as dist

from .loaders import START_METHOD

LOOPBACK = {"linux": "lo", "darwin": "lo0"}


def _serve(pipe: Connection, meeting_place: str, rank: int, count: int) -> None:
    """Call each function that arrives. Replies with whether that worked, and the result."""
    with open(os.devnull, "wb") as nowhere:  # gloo announces every connection
        os.dup2(nowhere.fileno(), 1)
        os.dup2(nowhere.fileno(), 2)
    if sys.platform in LOOPBACK:
        os.environ["GLOO_SOCKET_IFNAME"] = LOOPBACK[sys.platform]
    torch.set_num_threads(1)
    parent = multiprocessing.parent_process()
    while parent and pipe in wait([pipe, parent.sentinel]):
        function = pipe.recv_bytes()
        try:
            if not dist.is_initialized():
                dist.init_process_group("gloo", meeting_place, rank=rank, world_size=count)
            pipe.send_bytes(cloudpickle.dumps((True, cloudpickle.loads(function)())))
        except Exception:
            pipe.send_bytes(cloudpickle.dumps((False, traceback.format_exc())))


class Group:
    """Ranks that stay alive inside a `with` block. Any failure stops them all.

    Example:
        >>> with Group(2) as group:
        ...     group.run(dist.get_rank)
        [0, 1]
    """

    def __init__(self, count: int) -> None:
        self._count = count
        self._folder = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        self._pipes: list[Connection] = []
        self._processes: list[Any] = []

    def __enter__(self) -> "Group":
        context: Any = multiprocessing.get_context(START_METHOD)
        meeting_place = Path(self._folder.name, "store").as_uri()
        try:
            for rank in range(self._count):
                ours, theirs = context.Pipe()
                arguments = theirs, meeting_place, rank, self._count
                process = context.Process(target=_serve, args=arguments)
                process.start()
                theirs.close()
                self._pipes.append(ours)
                self._processes.append(process)
            self.run(dist.barrier)  # so that starting is not timed with the first call
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        for process in self._processes:
            process.kill()
            process.join()
        self._folder.cleanup()

    def run(self, function: Callable[[], Any], timeout: float = 60) -> list[Any]:
        """Call it on every rank. Returns their results in order, or raises after `timeout` s."""
        message, results = cloudpickle.dumps(function), {}
        for pipe in self._pipes:
            pipe.send_bytes(message)
        deadline = time.monotonic() + timeout
        while busy := [rank for rank in range(self._count) if rank not in results]:
            ready = wait([self._pipes[rank] for rank in busy], max(deadline - time.monotonic(), 0))
            if not ready:
                self.__exit__()
                raise TimeoutError(f"after {timeout:g} s, these ranks had not ended: {busy}")
            for rank in busy:
                if self._pipes[rank] in ready:
                    results[rank] = self._result_of(rank)
        return [results[rank] for rank in range(self._count)]

    def _result_of(self, rank: int) -> Any:
        try:
            worked, result = cloudpickle.loads(self._pipes[rank].recv_bytes())
        except (EOFError, OSError):
            worked, result = False, "Its process died."
        if not worked:
            self.__exit__()
            raise RuntimeError(f"rank {rank} failed.\n{result}")
        return result

    def each(self, functions: Mapping[str, Callable[[], Any]]) -> dict[str, Callable[[], Any]]:
        """Versions for `compare`, each of which runs on every rank."""
        return {name: partial(self.run, function) for name, function in functions.items()}
