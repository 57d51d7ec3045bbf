"""Training processes: real ones on loopback, and pretend ones."""

import sys
from types import SimpleNamespace

import torch.distributed

from loaderlab.loader import ranks

TORCHRUN = [
    sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2",
    "--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1",
]  # fmt: skip


def use_loopback(monkeypatch):
    if sys.platform != "win32":
        monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo0" if sys.platform == "darwin" else "lo")


def be_rank(rank, monkeypatch, processes=2):
    """Pretend to be one process of a group. The ranks of one test share a store."""
    group = ranks._group()
    store = (
        group.get_group_store()
        if group
        else torch.distributed.TCPStore("127.0.0.1", 0, 1, True, use_libuv=False)
    )
    pretend = SimpleNamespace(
        size=lambda: processes, rank=lambda: rank, get_group_store=lambda: store
    )
    monkeypatch.setattr(ranks, "_group", lambda: pretend)
