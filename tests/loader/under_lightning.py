"""Run by test_with_others.py. Lightning starts the second process itself."""

import json
import sys
from collections import defaultdict
from pathlib import Path

import lightning
import torch

from loaderlab import image_loader

out, paths = Path(sys.argv[1]), sys.argv[2:]
options = {"size": 16, "batch_size": 2, "seed": 0}


class Model(lightning.LightningModule):
    def __init__(self, build=None):
        super().__init__()
        self.layer, self.seen, self.build = torch.nn.Linear(1, 1), defaultdict(list), build

    def note(self, name, batch):
        self.seen[name] += [
            [int(index), float(image.sum())] for image, index in zip(*batch, strict=True)
        ]

    def training_step(self, batch):
        self.note(self.current_epoch, batch)
        return self.layer(batch[0].mean().view(1)).sum()

    def validation_step(self, batch):
        self.note(f"validation {self.current_epoch}", batch)

    def predict_step(self, batch):
        self.note("predicted", batch)

    def train_dataloader(self):
        return self.build()

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.01)


def trainer(epochs, **more):
    return lightning.Trainer(
        accelerator="cpu", devices=2, strategy="ddp", max_epochs=epochs, logger=False,
        enable_checkpointing=False, enable_progress_bar=False, enable_model_summary=False,
        num_sanity_val_steps=0, default_root_dir=out, **more,
    )  # fmt: skip


def training(**more):
    return image_loader(paths, train=True, **options, **more)


models = {name: Model(training) for name in ("before", "reloaded", "resumed", "sampler", "whole")}
early, validation = training(workers=1), image_loader(paths[:5], **options)
next(iter(early))
(first := trainer(3)).fit(models["before"], early, validation)
first.predict(models["before"], image_loader(paths[:7], **options))
trainer(3, reload_dataloaders_every_n_epochs=1).fit(models["reloaded"])
(stopped := trainer(2)).fit(Model(training))
stopped.save_checkpoint(out / "stopped.ckpt")
trainer(3).fit(models["resumed"], ckpt_path=out / "stopped.ckpt")
trainer(1).fit(models["sampler"], training(sampler=[0, 1, 2, 3]))
models["share"] = Model()
trainer(1).fit(models["share"], training(sampler=range(first.global_rank, 8, 2)))
trainer(1).fit(models["whole"], training(shard=False))
from_fabric = lightning.Fabric(accelerator="cpu", devices=1)
late = training(shard=False)
late.set_epoch(30)
late = from_fabric.setup_dataloaders(late)
for number in (30, 31):
    for batch in late:
        models["whole"].note(f"fabric {number}", batch)
seen = {name: model.seen for name, model in models.items()}
(out / f"{first.global_rank}.json").write_text(json.dumps(seen), encoding="utf-8")
