"""Libraries that the project does not depend on. Each test is skipped without its own."""

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader
from torchvision.datasets import ImageFolder

pytestmark = pytest.mark.filterwarnings("ignore")
VOLUME = np.random.default_rng(0).integers(0, 200, (128, 128, 64), np.int16)


def test_a_whole_nifti_read_for_a_crop_is_found(tmp_path, made, blamed):
    nibabel = pytest.importorskip("nibabel")
    for name in ("scan.nii", "scan.nii.gz"):
        nibabel.save(nibabel.Nifti1Image(VOLUME, np.eye(4)), tmp_path / name)

    def whole(i):
        scan = nibabel.load(tmp_path / "scan.nii.gz").get_fdata()
        return scan[i : i + 32, :32, :32]

    def part(i):
        return nibabel.load(tmp_path / "scan.nii").dataobj[i : i + 32, :32, :32]

    assert "get_fdata" in blamed(made(whole))["full decode for a small crop"]
    assert blamed(made(part)) == {}


def test_monai_is_blamed_for_its_order_and_not_for_its_cache(blamed):
    monai = pytest.importorskip("monai")
    steps = [monai.transforms.GaussianSmooth(), monai.transforms.RandSpatialCrop(32)]
    scans, compose = [VOLUME[None].astype(np.float32)] * 4, monai.transforms.Compose(steps)
    assert "GaussianSmooth" in str(blamed(monai.data.Dataset(scans, compose)))
    assert blamed(monai.data.CacheDataset(scans, compose, progress=False)) == {}


def test_timms_prefetcher_is_accepted(photos, blamed):
    timm = pytest.importorskip("timm")
    options = {"num_workers": 0, "persistent_workers": False, "device": torch.device("cpu")}
    loader = timm.data.create_loader(ImageFolder(photos[0].parents[1]), (3, 224, 224), 4, **options)
    assert not isinstance(loader, DataLoader) and blamed(loader, lambda batch: None) == {}


def test_rows_of_a_dataframe_are_found(tmp_path, made, blamed):
    pandas = pytest.importorskip("pandas")
    table = pandas.DataFrame(VOLUME.reshape(-1, 32))
    table.to_csv(tmp_path / "table.csv")
    rows = made(lambda i: table.iloc[i].to_numpy(), len(table))
    assert "iloc" in blamed(DataLoader(rows, 64))["a row at a time"]
    reread = made(lambda i: pandas.read_csv(tmp_path / "table.csv").iloc[i].to_numpy())
    assert list(blamed(reread)) == ["same file parsed again"]
