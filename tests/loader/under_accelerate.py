"""Run by test_with_others.py, as two processes."""

import json
import sys
from pathlib import Path

import torch
from accelerate import Accelerator

from loaderlab import image_loader

out, paths = Path(sys.argv[1]), sys.argv[2:]
accelerator = Accelerator(cpu=True, gradient_accumulation_steps=2)
options = {"size": 16, "batch_size": 2}
torch.manual_seed(accelerator.process_index)


def summed(batches):
    return [
        [int(i), float(image.sum())] for batch in batches for image, i in zip(*batch, strict=True)
    ]


validation = accelerator.prepare(image_loader(paths, **options))
training = accelerator.prepare(image_loader(paths, train=True, workers=1, seed=0, **options))
model = accelerator.prepare(torch.nn.Linear(1, 1))
seen = {"gathered": summed(accelerator.gather_for_metrics(batch) for batch in validation)}
seen["steps"] = []
for _ in training:
    with accelerator.accumulate(model):
        seen["steps"].append(accelerator.sync_gradients)
seen["epochs"] = [summed(training) for _ in range(2)]
training.set_epoch(1)
seen["resumed"] = summed(accelerator.skip_first_batches(training, 1))
late = image_loader(paths, train=True, seed=0, **options)
late.set_epoch(30)
late = accelerator.prepare(late)
seen["late"] = [summed(late) for _ in range(2)]
seen["own seeds"] = summed(accelerator.prepare(image_loader(paths, train=True, **options)))
(out / f"{accelerator.process_index}.json").write_text(json.dumps(seen), encoding="utf-8")
accelerator.end_training()
