"""The training jobs that diagnose_benchmarks.py watches. They know nothing of loaderlab.

python benchmark_job.py turns FOLDER DATA WORKERS      an epoch for each line on standard input
python benchmark_job.py TRAINER FOLDER WIDTH STEPS     "lightning" or "transformers"
"""

import itertools
import os
import sys
import time
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from torch.utils.data import DataLoader, Dataset, TensorDataset
from torchvision import transforms

BATCH = 16


class Photos(Dataset):
    def __init__(self, folder: str, count: int, replayed: bool = False) -> None:
        self.paths = list(itertools.islice(itertools.cycle(sorted(Path(folder).iterdir())), count))
        self.prepare = transforms.Compose([transforms.RandomResizedCrop(64), transforms.ToTensor()])
        self.kept = None
        if replayed:
            self.kept = self[0]

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, index: int) -> dict[str, Any]:
        if self.kept:
            return self.kept
        with Image.open(self.paths[index]) as image:
            return {"pixels": self.prepare(image.convert("RGB")), "labels": index % 10}


class Network(torch.nn.Module):
    """Its width sets the time of a step."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.first = torch.nn.Conv2d(3, width, 3, stride=2)
        self.second = torch.nn.Conv2d(width, width, 3)
        self.head = torch.nn.Linear(width, 10)
        self.times: list[float] = []

    def forward(self, pixels: torch.Tensor, labels: torch.Tensor) -> dict[str, torch.Tensor]:
        self.times.append(time.perf_counter())
        features = self.second(self.first(pixels).relu()).mean((2, 3))
        return {"loss": torch.nn.functional.cross_entropy(self.head(features), labels)}


def take_turns(folder: str, data: str, workers: int) -> None:
    network, linear = Network(16), torch.nn.Linear(32, 10)
    rows = TensorDataset(torch.rand(30_000, 32))
    options = {"shuffle": True, "num_workers": workers, "persistent_workers": workers > 0}
    loader: DataLoader = DataLoader(rows, 256, **options)  # type: ignore[arg-type]
    if data == "photos":
        loader = DataLoader(Photos(folder, 12 * BATCH), BATCH, **options)  # type: ignore[arg-type]
    for _ in sys.stdin:
        for batch in loader:
            loss = network(**batch)["loss"] if data == "photos" else linear(batch[0]).sum()
            loss.backward()
        print("done", flush=True)


def with_lightning(network: Network, photos: Photos) -> None:
    import lightning

    class Module(lightning.LightningModule):
        def __init__(self) -> None:
            super().__init__()
            self.network = network

        def training_step(self, batch: dict[str, Any]) -> torch.Tensor:
            return self.network(**batch)["loss"]

        def configure_optimizers(self) -> torch.optim.Optimizer:
            return torch.optim.SGD(self.parameters(), 0.01)

    quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
    lightning.Trainer(max_epochs=1, **quiet).fit(Module(), DataLoader(photos, BATCH))


def with_transformers(network: Network, photos: Photos) -> None:
    import transformers

    arguments = transformers.TrainingArguments(
        per_device_train_batch_size=BATCH,
        num_train_epochs=1,
        save_strategy="no",
        disable_tqdm=True,
        use_cpu=True,
    )
    transformers.Trainer(network, arguments, train_dataset=photos).train()


def train(trainer: str, folder: str, width: int, steps: int) -> None:
    """Prints the seconds of a step and its wait. With REPLAY set, loading is almost free."""
    network, photos = Network(width), Photos(folder, steps * BATCH, "REPLAY" in os.environ)
    {"lightning": with_lightning, "transformers": with_transformers}[trainer](network, photos)
    print(f"cycle: {(network.times[-1] - network.times[5]) / (len(network.times) - 6)}")


if __name__ == "__main__":
    torch.set_num_threads(1)
    if sys.argv[1] == "turns":
        take_turns(sys.argv[2], sys.argv[3], int(sys.argv[4]))
    else:
        train(sys.argv[1], sys.argv[2], int(sys.argv[3]), int(sys.argv[4]))
