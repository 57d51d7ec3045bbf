"""The GPU or other accelerator, in each release of torch that the library supports."""

import sys
from types import ModuleType


def accelerator() -> ModuleType | None:
    """torch's module that waits for the device. None without a device, or without torch."""
    torch = sys.modules.get("torch")
    if torch is None:
        return None
    if hasattr(torch, "accelerator"):  # from torch 2.6
        return torch.accelerator if torch.accelerator.is_available() else None
    if torch.cuda.is_available():
        return torch.cuda
    return torch.mps if torch.backends.mps.is_available() else None
