"""How often a change to a pipeline changes a pretrained ResNet-18's answer, for lesson 07."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file
from torchvision.models import resnet18
from torchvision.transforms.functional import normalize, to_tensor

from . import sample, show

Pipeline = Callable[[Path], np.ndarray]  # gives uint8 RGB of 224 x 224


@torch.no_grad()
def show_changes(pipelines: Mapping[str, Pipeline], paths: Sequence[Path]) -> None:
    """Chart the predictions that differ from those of the first pipeline.

    Example: `show_changes({"old": old, "new": new}, paths)`.
    """
    weights = sample.resnet18_weights()
    if weights is None:
        return show.note("Skipped: ResNet-18 is not stored here and could not be downloaded.")
    model = resnet18().eval()
    model.load_state_dict(load_file(weights))
    model.to(memory_format=torch.channels_last)  # which is quicker on a CPU
    answers: dict[str, list[int]] = {name: [] for name in pipelines}
    for path in paths:
        known: dict[bytes, int] = {}  # two pipelines may give the very same pixels
        for name, load in pipelines.items():
            pixels = load(path)
            if (key := pixels.tobytes()) not in known:
                image = normalize(to_tensor(pixels), [0.485, 0.456, 0.406], [0.229, 0.224, 0.225])
                known[key] = int(model(image[None]).argmax())
            answers[name].append(known[key])
    usual = answers.pop(next(iter(answers)))
    changed = {name: int(np.not_equal(now, usual).sum()) for name, now in answers.items()}
    title = "How often each change alters the prediction"
    show.bars(changed, f"predictions changed, of {len(paths)}", title)
