"""The libraries of the `real` extra. .ci/run installs them, and then runs this file."""

import io
import sys
import tarfile
import time

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader
from torchvision import transforms
from torchvision.datasets import ImageFolder

from loaderlab import diagnose

pytestmark = pytest.mark.filterwarnings("ignore")
forked = pytest.mark.skipif(sys.platform != "linux", reason="needs forked workers")
WORKERS = {"num_workers": 2, "multiprocessing_context": "fork", "persistent_workers": True}


@forked
def test_monai_is_broken_into_steps_and_its_own_loader_seeds_them(faults):
    monai = pytest.importorskip("monai")
    steps = [monai.transforms.GaussianSmooth(), monai.transforms.RandSpatialCrop(16)]
    scans = [np.ones((1, 64, 64, 64), np.float32)] * 8
    dataset = monai.data.Dataset(scans, monai.transforms.Compose(steps))
    found = diagnose(monai.data.DataLoader(dataset, batch_size=2, **WORKERS), budget=1)
    assert "GaussianSmooth on 1x64x64x64 float32" in str(found) and found.findings == []
    assert list(faults(DataLoader(dataset, 2, **WORKERS))) == ["repeated augmentations"]


def test_timms_prefetcher_is_seen_through(photos):
    timm = pytest.importorskip("timm")
    options = {"num_workers": 0, "persistent_workers": False, "device": torch.device("cpu")}
    loader = timm.data.create_loader(ImageFolder(photos[0].parents[1]), (3, 224, 224), 4, **options)
    found = diagnose(loader, lambda batch: None, budget=0.6)
    assert found.input_bound and "decoding JPEG" in str(found) and "its 4 samples" in str(found)


@forked
def test_a_webloader_is_not_batched_again(photos, tmp_path):
    webdataset = pytest.importorskip("webdataset")
    for shard in range(2):
        with tarfile.open(tmp_path / f"{shard}.tar", "w") as archive:
            for path in photos[shard::2]:
                member = tarfile.TarInfo(path.name)
                member.size = path.stat().st_size
                archive.addfile(member, io.BytesIO(path.read_bytes()))
    samples = webdataset.WebDataset(str(tmp_path / "{0..1}.tar"), shardshuffle=False).decode("pil")
    batches = samples.to_tuple("jpg").map_tuple(transforms.PILToTensor()).batched(2)
    shapes = set()

    def step(batch):
        shapes.add(tuple(batch[0].shape))
        time.sleep(0.01)  # on a GPU

    found = diagnose(webdataset.WebLoader(batches, batch_size=None, **WORKERS), step, budget=1)
    assert shapes == {(2, 3, 300, 451)} and found.findings == [] and "decoding JPEG" in str(found)


LIGHTNING = """
import time
import lightning, torch
from torch.utils.data import DataLoader

class Remote:
    def __len__(self):
        return 16
    def __getitem__(self, index):
        time.sleep(0.02)  # a slow network
        return torch.ones(2)

class Model(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(2, 1)
    def training_step(self, batch):
        return self.layer(batch).sum()
    def validation_step(self, batch):
        self.layer(batch)
    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.1)

if __name__ == "__main__":
    workers = {"num_workers": 1, "multiprocessing_context": "fork", "persistent_workers": True}
    trainer = lightning.Trainer(max_epochs=-1, accelerator="cpu", barebones=True)
    trainer.fit(Model(), DataLoader(Remote(), 4, **workers), DataLoader(torch.ones(4, 2), 2))
"""


@forked
def test_a_lightning_script_is_stopped_and_reported(start_script):
    pytest.importorskip("lightning")
    child = start_script(LIGHTNING, seconds=1.5)
    output, errors = child.communicate(timeout=300)
    assert child.returncode == 0 and "Traceback" not in errors, errors
    assert "train.py:10  time.sleep(0.02)" in output and "== DataLoader of Remote" in output


@forked
def test_lightnings_own_launcher_gives_one_verdict(job):
    pytest.importorskip("lightning")
    source = LIGHTNING.replace('accelerator="cpu"', 'accelerator="cpu", devices=2, strategy="ddp"')
    (job.folder / "train.py").write_bytes(source.encode())
    found = job.run(seconds=2)
    assert found.returncode == 0 and "Traceback" not in found.stderr and not job.left_running()
    assert found.report["waiting"] > 0.5 and "The 2 ranks wait" in found.text and not found.faults


STATEFUL = """
from torchdata.stateful_dataloader import StatefulDataLoader
options = {"num_workers": 1, "multiprocessing_context": "fork"}
make = lambda: StatefulDataLoader(Rows(delay=0.01), 4, **options)
first, resumed = make(), make()
batches = iter(first)
next(batches), batches.state_dict()
resumed.load_state_dict(first.state_dict())
for number, batch in enumerate(resumed, 1):
    assert batch[0, 0] == 4 * number
    time.sleep(0.002)
"""


@forked
def test_torchdatas_loader_is_seen_into_and_still_resumes(job, made):
    stateful = pytest.importorskip("torchdata.stateful_dataloader")
    job.write(STATEFUL)
    found = job.run(seconds=1)
    assert found.returncode == 0 and "time.sleep(self.delay)" in found.text, found.stderr
    loader = stateful.StatefulDataLoader(made(lambda i: time.sleep(0.01) or i), 2, **WORKERS)
    assert "time.sleep(0.01)" in diagnose(loader, budget=0.5).hotspots[0].function
