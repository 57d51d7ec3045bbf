"""Training steps for the lessons whose subject is the loader, and not the model."""

from collections.abc import Callable

import torch
from torch import Tensor, nn


def tiny_network(width: int = 16) -> nn.Module:
    """A network of two classes, whose step on a CPU is far shorter than loading its batch.

    Example: `tiny_network()(torch.rand(32, 3, 224, 224))`.
    """
    layers = [nn.Conv2d(3, width, 8, stride=8), nn.ReLU(), nn.Conv2d(width, width, 3), nn.ReLU()]
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(width, 2))


def step_of(model: nn.Module, device: str = "cpu") -> Callable[[Tensor], Tensor]:
    """A function that trains on a batch of images, with made-up labels, and returns the loss.

    Example: `loss = step_of(tiny_network())(images)`.
    """
    model.to(device)
    optimiser = torch.optim.SGD(model.parameters(), lr=0.001)

    def step(images: Tensor) -> Tensor:
        labels = torch.arange(len(images), device=device) % 2
        loss = nn.functional.cross_entropy(model(images), labels)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        return loss.detach()

    return step
