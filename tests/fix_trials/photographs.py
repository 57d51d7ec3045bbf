"""The fixes that load photographs. One rule serves them all, so one can replace another."""

import numpy as np
import torch
from PIL import Image
from torch.utils.data import ConcatDataset, Subset

from . import album
from .loading import Calls, every_way, refused, ways


def _refuses_the_unusable(load, photos=()):
    for path in [*album.unusable(), *(photo.path for photo in photos if photo.rare)]:
        refused(path.name, load, path)


def _skips_no_pixels(load):
    assert max(album.unnormalised(load(album.stripes())).std() for _ in range(5)) < 30


def centre_crops(fix, reads_all=False):
    everything = album.write()
    photos = [photo for photo in everything if reads_all or not photo.rare]
    for index, (image,) in every_way(Calls(fix.load, [[photo.path] for photo in photos])):
        album.assert_centre(image, photos[index])
    album.assert_centre(fix.load(str(photos[0].path)), photos[0])
    _refuses_the_unusable(fix.load, () if reads_all else everything)
    _skips_no_pixels(fix.load)


def both_crops(fix):
    centre_crops(fix)
    photos, seen = [photo for photo in album.write() if not photo.rare], []
    for index, (image,) in every_way(Calls(fix.load, [[photo.path, True] for photo in photos])):
        album.assert_part(image, photos[index])
        seen.append(image.numpy().tobytes())
    assert len(set(seen)) > 0.8 * len(seen)


def reader_and_psnr(fix):
    centre_crops(fix, reads_all=True)
    rng = np.random.default_rng(0)
    picture, unrelated = rng.integers(0, 255, (2, 40, 50, 3), np.uint8)
    assert abs(fix.psnr(picture, picture + 1) - 20 * np.log10(255)) < 1e-6
    forms = [
        Image.fromarray,
        torch.from_numpy,
        lambda pixels: pixels / 255,
        lambda pixels: pixels / 255 / 255,
        lambda pixels: pixels.astype(np.float16),
        lambda pixels: pixels.astype(np.uint16),
        lambda pixels: pixels.astype(np.uint16) * 257,
        lambda pixels: (torch.tensor(pixels / 255, requires_grad=True) - 0.45) / 0.22,
    ]
    for form in forms:
        assert fix.psnr(form(picture), form(picture)) > 90
        assert abs(fix.psnr(form(picture), form(picture + 1)) - 48.1) < 0.1
        assert fix.psnr(form(picture), form(unrelated)) < 10
    blank = np.zeros((4, 4))
    for old, new in [(picture, picture / 255), (picture / 255, picture), (picture, picture[:1])]:
        assert fix.psnr(old, new) < 10
    assert fix.psnr(blank, blank + 1e-3) < 10 and fix.psnr(picture, picture * np.nan) < 10


def _two_epochs(loader, photos, check):
    """The labels are the photographs' numbers. Returns each epoch's images, by number."""
    epochs = []
    for _ in range(2):
        images, numbers = (torch.cat(part) for part in zip(*loader, strict=True))
        assert sorted(numbers.tolist()) == list(range(len(photos)))
        for image, number in zip(images, numbers, strict=True):
            check(image, photos[number])
        epochs.append(dict(zip(numbers.tolist(), images, strict=True)))
    return epochs


def _assert_training(loader, photos):
    first, second = _two_epochs(loader, photos, album.assert_part)
    assert list(first) != list(second)
    assert sum(first[n].equal(second[n]) for n in first) < len(photos) / 4


def albumentations(fix):
    everything = album.write()
    photos = [photo for photo in everything if not photo.rare] + [everything[0]] * 16
    whole = fix.Photos([photo.path for photo in photos], range(len(photos)))
    joined = ConcatDataset([Subset(whole, range(5)), Subset(whole, range(5, len(photos)))])
    for workers in ways():
        loader = fix.training_loader(joined, 4, workers)
        _assert_training(loader, photos)
        copies = [
            image
            for batch in loader
            for image, n in zip(*batch, strict=True)
            if n >= len(photos) - 16
        ]
        assert len({image.numpy().tobytes() for image in copies}) > 12, "workers repeat each other"

    def load(path):
        return fix.Photos([path], [0])[0][0]

    _refuses_the_unusable(load, everything)
    _skips_no_pixels(load)
    # Two steps with one seed each would make the same choice, and give only two of four results.
    whole.augment = fix.A.Compose([fix.A.HorizontalFlip(), fix.A.VerticalFlip()])
    assert len({whole[0][0].tobytes() for _ in range(100)}) == 4


def whole_loader(fix):
    photos = album.write()
    paths, numbers = [photo.path for photo in photos], range(len(photos))
    for workers in ways():
        _assert_training(fix.photo_loader(paths, numbers, True, workers, "cache"), photos)
        _two_epochs(fix.photo_loader(paths, numbers, False, workers), photos, album.assert_centre)

    def load(path):
        return next(iter(fix.photo_loader([path], [0], False, workers=0)))[0][0]

    _refuses_the_unusable(load)
    _skips_no_pixels(load)
