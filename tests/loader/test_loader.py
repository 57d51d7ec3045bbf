import contextlib
import dataclasses
import random

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from image_cases import STORED, encode, exif, readable
from images.jpeg_cases import KINDS, QUIRKS
from PIL import Image
from ranks import be_rank
from scipy.stats import ks_2samp
from torchvision import transforms
from torchvision.transforms import functional as F

from helpers import sample
from loaderlab import UnreadableImage, image_loader, read_rgb
from loaderlab.loader import decoding, resize
from loaderlab.loader.crop import CropSettings

PLAIN = {"mean": [0], "std": [1]}
RESIZERS = {
    "torch with AVX2": (True, True),
    "torch on Arm": (True, False),
    "Pillow": (False, False),
}


def use_resizer(name, patch):
    patch.setattr(resize, "USE_TORCH", RESIZERS[name][0])
    patch.setattr(resize, "HAS_AVX2", RESIZERS[name][1])


def images(loader):
    return torch.cat([batch for batch, _ in loader])


def psnr(ours, theirs):
    return float(-10 * torch.log10((ours - theirs).square().mean() + 1e-12))


def usual(path, size=224):
    image = F.resize(Image.fromarray(read_rgb(path)), round(size * 256 / 224))
    return F.to_tensor(F.center_crop(image, size))


def scores(paths, size=224):
    ours = (image for batch, _ in image_loader(paths, size=size, **PLAIN) for image in batch)
    return [psnr(image, usual(path, size)) for image, path in zip(ours, paths, strict=True)]


def test_evaluation_matches_the_usual_pipeline(web):
    """At the figures in docs/results.md, on the same files."""
    on_web = [77, 74, 64] if resize.USE_TORCH else [77, 71.5, 59]
    for paths, documented in ((web, on_web), (sample.camera(), [51, 51, 50.5])):
        assert (np.percentile(scores(paths), [50, 5, 0]) >= np.subtract(documented, 0.5)).all()


def test_batches_are_normalised_labelled_and_counted(photos):
    loader = image_loader(photos, list("abcdefgh"), batch_size=5)
    (first, labels), (last, _) = loader
    assert len(loader) == 2 and list(labels) == list("abcde")
    assert first.dtype == torch.float32 and first.is_contiguous() and last.shape == (3, 3, 224, 224)
    expected = F.normalize(usual(photos[0]), (0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
    assert torch.allclose(first[0], expected, atol=0.04)
    assert len(image_loader(photos, batch_size=5, drop_last=True)) == 1


def test_labels_follow_their_images_through_a_shuffle(photos):
    ((_, indices),) = image_loader(photos, train=True)
    ((_, labels),) = image_loader(photos, np.arange(8) * 10, train=True)
    assert sorted(indices.tolist()) == list(range(8)) != indices.tolist()
    assert torch.equal(labels, indices * 10)


def test_every_readable_kind_of_file_works(tmp_path):
    paths = []
    for name, (data, _) in readable().items():
        paths.append(tmp_path / name)
        paths[-1].write_bytes(data)
    assert min(scores(paths, 28)) > 45
    assert len(images(image_loader(paths, train=True, size=8))) == len(paths)


@settings(max_examples=120)
@given(st.integers(1, 700), st.integers(1, 700), st.integers(1, 8), st.sampled_from([20, 33, 224]))
def test_any_shape_and_orientation_gives_the_usual_crop(
    tmp_path_factory, height, width, turn, size
):
    path = tmp_path_factory.getbasetemp() / "shape.png"
    size = 20 if max(height, width) > 30 * min(height, width) else size
    pixels = np.tile(sample.photo("astronaut"), (2, 2, 1))[:height, :width]
    path.write_bytes(encode(STORED[turn](pixels), "PNG", exif=exif(turn), compress_level=0))
    for name in RESIZERS:
        with pytest.MonkeyPatch.context() as patch:
            use_resizer(name, patch)
            assert scores([path], size)[0] > 48


@pytest.mark.parametrize("interpolation", ["bilinear", "bicubic"])
@pytest.mark.parametrize("train", [False, True])
def test_every_processor_gets_the_same_pixels_to_within_rounding(
    train, interpolation, web, monkeypatch
):
    large = STORED[7](sample.photo("retina")[:1403, :1297])  # which is decoded at reduced scale
    files = [*web[:16], encode(large, "JPEG", exif=exif(7), restart_marker_blocks=1)]
    found = []
    for name in RESIZERS:
        use_resizer(name, monkeypatch)
        options = {"train": train, "interpolation": interpolation, "size": 96}
        found.append(images(image_loader(files, mean=0, std=1 / 255, **options)))
    for other in found[1:]:
        assert (found[0] - other).abs().max() < 2.5 and (found[0] - other).abs().mean() < 0.02


@pytest.mark.parametrize(
    "number", [0.5, np.float32(0.5), [0.5], torch.tensor(0.5), np.full((3, 1, 1), 0.5)]
)
def test_one_number_serves_for_mean_and_std(number, photos):
    ours = images(image_loader(photos, size=8, mean=number, std=number))
    assert torch.allclose(ours, images(image_loader(photos, size=8, **PLAIN)) * 2 - 1, atol=1e-6)


@pytest.mark.parametrize("cached", [False, True])
def test_flip_can_be_turned_off_and_the_boxes_stay(cached, tmp_path):
    ramp = np.tile(np.arange(256, dtype=np.uint8), (200, 1))
    options = {"train": True, "size": 16, "cache_dir": tmp_path if cached else None}
    usual, unflipped = (
        images(image_loader([encode(ramp, "PNG")] * 32, flip=flip, **options))
        for flip in (True, False)
    )
    assert (unflipped[..., 0] < unflipped[..., -1]).all()
    flipped = usual[:, 0, 0, 0] > usual[:, 0, 0, -1]
    assert 8 < flipped.sum() < 24 and torch.equal(usual[flipped].flip(3), unflipped[flipped])
    assert torch.equal(usual[~flipped], unflipped[~flipped])


@pytest.mark.parametrize("turn", STORED)
def test_reduced_decoding_respects_orientation_and_odd_sizes(turn, tmp_path):
    pixels = sample.photo("retina")[:1403, 100:1397]
    path = tmp_path / "turned.jpg"
    path.write_bytes(encode(STORED[turn](pixels), "JPEG", exif=exif(turn), subsampling=2))
    assert scores([path], 96)[0] > 46


def test_boxes_have_torchvisions_distribution():
    torch.manual_seed(0)
    rng = random.Random(0)
    for height, width in [(375, 500), (60, 900)]:
        image = torch.empty(3, height, width)
        theirs = [
            transforms.RandomResizedCrop.get_params(image, (0.08, 1), (3 / 4, 4 / 3))
            for _ in range(3000)
        ]
        cropping = CropSettings((224, 224), (256, 256), (0.08, 1), "bilinear")
        spans = [cropping.random_box(height, width, rng) for _ in range(3000)]
        ours = [(r.start, c.start, r.length, c.length) for r, c in spans]
        assert ks_2samp(ours, theirs).pvalue.min() > 0.005


def test_training_crops_match_torchvision_for_their_box(web, monkeypatch):
    plans = []
    monkeypatch.setattr(decoding, "resize", lambda *a: plans.append(a[1]) or resize.resize(*a))
    paths, found, flips = web[:60] + sample.camera()[:3], [], 0
    for (ours,), (index,) in image_loader(paths, train=True, batch_size=1, **PLAIN):
        rows, columns, reduction, *_ = plans[-1]
        box = [
            round(v * reduction) for v in (rows.start, columns.start, rows.length, columns.length)
        ]
        theirs = F.to_tensor(
            F.resized_crop(Image.fromarray(read_rgb(paths[index])), *box, [224, 224])
        )
        found.append(max(psnr(ours, theirs), psnr(ours.flip(2), theirs)))
        flips += found[-1] != psnr(ours, theirs)
    assert min(found) > 48 and np.median(found) > 70 and 20 < flips < 43


def test_randomness_follows_the_seed_and_epoch_and_not_the_workers(photos):
    def noisy(crop):  # a local function, which plain pickle could not send
        return (
            crop // 2 + random.randrange(40) + np.random.randint(40) + torch.randint(40, ()).byte()
        )

    def epochs(**options):
        loader = image_loader([photos[0]] * 8, train=True, batch_size=2, transform=noisy, **options)
        return torch.cat([images(loader), images(loader)])

    states = torch.get_rng_state(), random.getstate()
    alone = epochs()
    assert torch.equal(states[0], torch.get_rng_state()) and states[1] == random.getstate()
    assert len({image.numpy().tobytes() for image in alone}) == 16
    assert torch.equal(alone, epochs(workers=2, start_method="spawn"))
    assert not torch.equal(alone, epochs(seed=1))


def test_an_epoch_can_be_resumed(photos):
    loader, resumed = (image_loader(photos, train=True) for _ in range(2))
    assert loader.epoch == 0
    images(loader)
    resumed.set_epoch(loader.epoch)
    assert loader.epoch == resumed.epoch == 1
    assert torch.equal(images(loader), images(resumed))


def test_albumentations_is_reseeded(photos, monkeypatch):
    monkeypatch.setenv("NO_ALBUMENTATIONS_UPDATE", "1")
    import albumentations as A

    one, two = (image_loader(photos, transform=A.Compose([A.RandomCrop(9, 9)])) for _ in range(2))
    first = images(one)
    assert torch.equal(first, images(two)) and not torch.equal(first, images(one))
    as_tensor = A.Compose([A.RandomCrop(9, 9), A.ToTensorV2()])
    assert torch.equal(first, images(image_loader(photos, transform=as_tensor)))


def test_albumentations_inside_a_function_does_not_repeat_across_workers(photos, monkeypatch):
    monkeypatch.setenv("NO_ALBUMENTATIONS_UPDATE", "1")
    import albumentations as A

    def epoch(**options):
        steps = A.Compose([A.RandomCrop(9, 9)])

        def transform(crop):
            return steps(image=crop.permute(1, 2, 0).numpy())["image"].transpose(2, 0, 1)

        return images(image_loader([photos[0]] * 8, batch_size=2, transform=transform, **options))

    shared = epoch(workers=2)
    assert len(shared.unique(dim=0)) == 8 and torch.equal(shared, epoch())


@pytest.mark.parametrize("interpolation", ["bilinear", "bicubic"])
@pytest.mark.parametrize(("size", "crop_pct", "frame"), [(224, 0.95, 235), (64, 0.5, 128)])
def test_crop_pct_and_interpolation_match_torchvision(size, crop_pct, frame, interpolation, web):
    options = {"size": size, "crop_pct": crop_pct, "interpolation": interpolation}
    mode = transforms.InterpolationMode(interpolation)
    for ours, path in zip(images(image_loader(web[:12], **options, **PLAIN)), web, strict=False):
        resized = F.resize(Image.fromarray(read_rgb(path)), frame, mode)
        assert psnr(ours, F.to_tensor(F.center_crop(resized, size))) > 50


@pytest.mark.parametrize("turn", [1, 6])
def test_size_is_height_then_width_and_scale_is_the_share_of_the_area(turn):
    pixels = sample.photo("astronaut")[:300, :400]
    data = encode(STORED[turn](pixels), "PNG", exif=exif(turn))
    whole = F.to_tensor(Image.fromarray(pixels).resize((80, 60), Image.Resampling.BILINEAR))
    (centre,) = images(image_loader([data], size=(60, 80), crop_pct=1, **PLAIN))
    assert psnr(centre, whole) > 50
    for crop in images(image_loader([data] * 4, train=True, size=(60, 80), scale=(1, 1), **PLAIN)):
        assert max(psnr(crop, whole), psnr(crop.flip(2), whole)) > 50


@pytest.mark.parametrize(
    "hold",
    [bytes, bytearray, lambda data: np.frombuffer(data, np.uint8), lambda data: {"bytes": data}],
)
@pytest.mark.parametrize("train", [False, True])
def test_encoded_images_stand_in_for_paths(hold, train, photos, tmp_path):
    held = [hold(path.read_bytes()) for path in photos]
    expected = images(image_loader(photos, train=train, size=32))
    for cache in (None, tmp_path / "cache", tmp_path / "cache"):
        loader = image_loader(held, train=train, size=32, cache_dir=cache)
        assert torch.equal(images(loader), expected)
    held[3] = hold(photos[3].read_bytes()[:-500])
    with pytest.raises(UnreadableImage, match=r"paths\[3\]: truncated"):
        list(image_loader(held, train=train, size=32, cache_dir=cache))


@pytest.mark.parametrize(
    "label",
    [
        np.zeros((9, 9)),
        "masks/1.png",
        Image.new("L", (9, 9)),
        {"boxes": torch.ones(1, 4)},
        {"class": 3, "bbox": [1, 2, 3, 4]},
        {"objects": [{"xmin": 1, "ymin": 2}]},
        [{"category_id": 1, "segmentation": {"counts": "abc"}}],
        [[1, 2, 3, 4], [5, 6, 7, 8]],
        (3, np.ones((17, 2))),
        {"x1": 1, "y1": 2, "x2": 3, "y2": 4},
        dataclasses.make_dataclass("Target", ["boxes"])([1, 2, 3, 4]),
    ],
    ids=lambda label: type(label).__name__,
)
def test_masks_and_boxes_are_refused_as_labels(label, photos):
    with pytest.raises(ValueError, match=r"labels\[7\] looks like a mask or boxes.*indices"):
        image_loader(photos, [[]] * 7 + [label])


def test_the_names_of_a_tables_columns_show_boxes(photos):
    table = pd.DataFrame({"xmin": 1, "ymin": 2, "bbox": [[1, 2, 3, 4]] * 8, "age": 5})
    for labels in (table[["xmin", "ymin"]], table["bbox"]):
        with pytest.raises(ValueError, match="mask or boxes"):
            image_loader(photos, labels)
    assert len(image_loader(photos, table["age"])) == 1


@pytest.mark.parametrize(
    "label",
    [
        {"input_ids": [5, 6], "attention_mask": torch.ones(2)},
        {"landmark_id": torch.tensor(3), "has_mask": np.True_},
        "cats/1.jpg",
    ],
)
def test_labels_that_only_sound_like_masks_are_accepted(label, photos):
    assert len(image_loader([path.read_bytes() for path in photos], [label] * 8)) == 1


def test_an_images_own_name_is_no_mask(photos):
    for names in (list(map(str, photos)), [(0, path.name) for path in photos]):
        assert len(image_loader(photos, names)) == 1


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("labels", [np.eye(8), np.ones((8, 4)), torch.arange(8), list("abcdefgh")])
def test_ordinary_labels_are_accepted(labels, photos):
    assert len(next(iter(image_loader(photos, labels)))[1]) == 8


@pytest.mark.parametrize(
    ("name", "values"),
    {
        "size": [0, 2.5, "224", (224,), (3, 224, 224), (224, 0), None],
        "crop_pct": [0, 95, "0.9"],
        "scale": [0.5, (0, 1), (0.9, 0.1), (1, 2)],
        "interpolation": ["nearest", 3, None],
        "batch_size": [0, None, 2.5],
        "workers": [-1],
        "threads": [-1, "2"],
        "seed": [0.5, "1"],
        "sampler": [5, iter([1])],
        "mean": [(1, 2), "x"],
        "std": [(1, 0, 1), 0],
        "collate_fn": ["mixup"],
        "transform": ["flip"],
        "cache_limit": [-1, "1 GB"],
        "labels": [5],
    }.items(),
)
def test_an_error_names_the_argument(name, values, photos):
    for value in values:
        with pytest.raises(ValueError, match=f"^{name} must be"):
            image_loader(photos, **{name: value})


def test_sharding_can_be_turned_off(photos, monkeypatch):
    be_rank(1, monkeypatch, processes=4)
    assert next(iter(image_loader(photos)))[1].tolist() == [1, 5]
    assert next(iter(image_loader(photos, shard=False)))[1].tolist() == list(range(8))


@pytest.mark.parametrize("options", [{}, {"train": True}, {"workers": 1, "start_method": "spawn"}])
def test_a_bad_file_raises_its_error(photos, options):
    photos[3].write_bytes(photos[3].read_bytes()[:-500])
    with pytest.raises(UnreadableImage, match=r"3\.jpg: truncated"):
        list(image_loader(photos, **options))


@pytest.mark.parametrize("kind", KINDS)
def test_quirks_change_no_batch_and_hide_no_damage(kind, tmp_path):
    def batches(data):
        (tmp_path / "a.jpg").write_bytes(data)
        paths = [tmp_path / "a.jpg"]  # at this size, most crops are decoded at reduced scale
        centre = images(image_loader(paths, size=12))
        return torch.cat([centre, images(image_loader(paths * 4, size=12, train=True))])

    data = KINDS[kind]
    clean = batches(data)
    for quirk in QUIRKS.values():
        assert torch.equal(batches(quirk(data)[:-2] + bytes(500)), clean)
        with pytest.raises(UnreadableImage, match="a.jpg: truncated"):
            batches(quirk(data)[: len(data) // 2] + data[-2:])


def test_misuse_is_explained(photos):
    with pytest.raises(ValueError, match="8 paths but 1 labels"):
        image_loader(photos, [0])
    with pytest.raises(TypeError, match="list of image files"):
        image_loader(photos[0].parent)
    with pytest.raises(TypeError, match="must return uint8"):
        list(image_loader(photos, transform=lambda crop: crop / 255))


@pytest.mark.parametrize("markers", [0, 3])
def test_damage_in_the_middle_never_gives_wrong_pixels(markers, web):
    rng, options, refused = np.random.default_rng(0), {"size": 64, "seed": 0}, 0
    for path in web[:60]:
        with Image.open(path) as image:
            clean = encode(image, "JPEG", quality=85, restart_marker_blocks=markers)
        place, length = rng.integers(len(clean) // 5, len(clean) // 2), rng.integers(1, 300)
        damaged = clean[:place] + rng.bytes(rng.choice([0, length])) + clean[place + length :]
        with contextlib.suppress(UnreadableImage):
            read_rgb(damaged)
            continue  # JPEG has no checksum
        refused += 1
        for train in (False, True):
            with contextlib.suppress(UnreadableImage):
                found = images(image_loader([damaged], train=train, **options))
                assert torch.equal(found, images(image_loader([clean], train=train, **options)))
    assert refused > 15
