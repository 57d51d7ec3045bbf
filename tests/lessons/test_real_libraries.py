"""Lessons 01 and 06 use stand-ins. Do the real libraries do the same? Needs the `real` extra."""

import random
from unittest import mock

import numpy as np
import pytest
import tifffile
import torch

from helpers import counters, sample, street


def test_monai_still_copies_a_whole_level(tmp_path, monkeypatch):
    monai = pytest.importorskip("monai")
    assert monai.__version__ == "1.6.2", "lesson 01 names this version"
    level = tifffile.imread(sample.slide(), level=1)
    with tifffile.TiffWriter(tmp_path / "pages.tif") as slide:  # MONAI wants a pyramid of pages
        for pixels in (level.repeat(2, 0).repeat(2, 1), level):
            slide.write(pixels, photometric="rgb", metadata=None)
    reader = monai.data.WSIReader("tifffile", channel_dim=-1)
    casts = []

    class Uncopied(np.ndarray):
        def astype(self, dtype):
            casts.append((self.dtype, np.dtype(dtype), self.shape))
            return np.asarray(self, dtype)

    def read_a_patch():
        patch, _ = reader.get_data(opened, size=(224, 224), level=1)
        assert np.array_equal(patch, level[:224, :224])

    with reader.read(tmp_path / "pages.tif") as opened:
        as_shipped = counters.allocated(read_a_patch)
        asarray = opened.asarray
        monkeypatch.setattr(opened, "asarray", lambda **k: asarray(**k).view(Uncopied))
        without_copy = counters.allocated(read_a_patch)
    assert set(casts) == {(np.dtype("uint8"), np.dtype("uint8"), level.shape)}
    assert as_shipped / level.nbytes == pytest.approx(2, abs=0.1)
    assert without_copy / level.nbytes == pytest.approx(1, abs=0.1)


@pytest.mark.filterwarnings("ignore")
def test_open3d_preprocesses_for_every_patch_without_its_cache(tmp_path, monkeypatch):
    open3d = pytest.importorskip("open3d")
    assert open3d.__version__.startswith("0.20."), "lesson 06 names this version"
    import open3d.ml.torch as ml
    from open3d._ml3d.torch.pipelines import semantic_segmentation

    monkeypatch.chdir(tmp_path)
    points = street.scene(6_000)

    def infer():
        for seed in (random.seed, np.random.seed, torch.manual_seed):
            seed(0)
        model = ml.models.RandLANet(num_points=2048, num_classes=4, ignored_label_inds=[], seed=0)
        pipeline = ml.pipelines.SemanticSegmentation(model, device="cpu", batch_size=1)
        cloud = {"point": points.copy(), "feat": None, "label": np.zeros(len(points), np.int32)}
        with (
            mock.patch.object(model, "preprocess", wraps=model.preprocess) as preprocess,
            mock.patch.object(model, "transform", wraps=model.transform) as patches,
        ):
            return pipeline.run_inference(cloud), preprocess.call_count, patches.call_count

    cached, calls, patches = infer()
    assert calls == 2 and patches > 3

    loader = semantic_segmentation.TorchDataloader
    monkeypatch.setattr(
        semantic_segmentation, "TorchDataloader", lambda **k: loader(**k | {"cache_convert": None})
    )
    uncached, *counts = infer()
    assert counts == [3 + patches, patches]
    for key in ("predict_labels", "predict_scores"):
        assert np.array_equal(cached[key], uncached[key])
