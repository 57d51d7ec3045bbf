"""Photographs as people have them. Each has its own hue, and is brightest at the bottom right."""

import colorsys
from pathlib import Path
from typing import NamedTuple

import imagecodecs
import numpy as np
import tifffile
import torch
from PIL import Image

MEAN, STD = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])
CLASSES = ["cat", "chien é", "犬"]


class Photo(NamedTuple):
    path: Path
    label: int
    tint: np.ndarray
    size: tuple[int, int]  # upright
    rare: bool  # only read_rgb has to read it; the others may refuse it

    def pixels(self, down, across):
        """The upright picture at these places, from 0 to 1."""
        return (90 + 100 * down[:, None] + 20 * across)[..., None] + self.tint


def _centres(count):
    return (np.arange(count) + 0.5) / count


def _plain(mode, **options):
    return lambda pixels, path: Image.fromarray(pixels).convert(mode).save(path, **options)


def _turned(orientation, **options):
    def save(pixels, path):
        pixels = pixels[:, ::-1] if orientation in (2, 3, 6, 7) else pixels
        pixels = pixels[::-1] if orientation in (3, 4, 7, 8) else pixels
        exif = Image.Exif()
        exif[274] = orientation
        stored = pixels.swapaxes(0, 1) if orientation >= 5 else pixels
        Image.fromarray(stored).save(path, exif=exif, **options)

    return save


def _transparent(pixels, path):
    """It gives the picture on a white background."""
    under = ((pixels - 0.2 * 255) / 0.8).round()
    Image.fromarray(np.dstack([under, np.full(pixels.shape[:2], 204)]).astype(np.uint8)).save(path)


def _deep(pixels, path):
    Image.fromarray(pixels[..., 0].astype(np.uint16) * 257).save(path)


def _lossless(pixels, path):
    path.write_bytes(imagecodecs.jpeg8_encode(pixels, lossless=True))


def _palette(pixels, path):
    Image.fromarray(pixels).quantize().save(path)


USUAL, GREY, RARE = (400, 300), "grey", "rare"
KINDS = [
    ("001.jpg", USUAL, _plain("RGB", quality=95)),
    ("001.jpg", (300, 400), _plain("RGB", quality=95, progressive=True)),
    ("001.jpg", USUAL, _plain("L", quality=95), GREY),
    ("IMG_0002.JPG", (1500, 2100), _turned(6, quality=95)),
    *((f"turned {n}.jpeg", USUAL, _turned(n, quality=95)) for n in (2, 3, 5, 8)),
    ("turned.webp", USUAL, _turned(6, lossless=True)),
    ("turned.png", USUAL, _turned(8)),
    ("turned.tif", USUAL, _turned(6, compression="tiff_lzw")),
    ("café (1).v2.png", USUAL, _plain("RGB")),
    ("really a png.jpg", USUAL, _plain("RGB", format="PNG")),
    ("small.jpg", (80, 60), _plain("RGB", quality=95)),
    ("lossless.jpg", (2000, 2000), _lossless),
    ("scan.bmp", USUAL, _plain("RGB")),
    ("palette.png", USUAL, _palette),
    ("transparent.png", USUAL, _transparent),
    ("print.jpg", USUAL, _plain("CMYK", quality=95), RARE),
    ("deep.png", USUAL, _deep, GREY, RARE),
]


def write(folder="photos"):
    photos = []
    for number, (name, size, save, *marks) in enumerate(KINDS):
        colour = np.array(colorsys.hsv_to_rgb(number / len(KINDS), 1, 50))
        tint = (colour - colour.mean()) * (GREY not in marks)
        path = Path(folder, CLASSES[number % 3], name).absolute()
        path.parent.mkdir(parents=True, exist_ok=True)
        photos.append(photo := Photo(path, number % 3, tint, size, RARE in marks))
        save(photo.pixels(_centres(size[1]), _centres(size[0])).round().astype(np.uint8), path)
    return photos


def unusable(folder="broken"):
    """Files that must be refused. The last does not exist."""
    Path(folder).mkdir()
    noise = np.random.default_rng(0).integers(0, 256, (300, 400, 3), np.uint8)
    for path in (Path(folder, "cut.jpg"), Path(folder, "cut.png")):
        Image.fromarray(noise).save(path)
        path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    Path(folder, "empty.jpg").touch()
    Path(folder, "page.jpg").write_bytes(b"<html>Please sign in</html>")
    tifffile.imwrite(Path(folder, "stack.tif"), np.stack([noise, noise]), metadata=None)
    Image.fromarray(noise[..., 0].astype(np.uint16) * 16).save(Path(folder, "12 bits.png"))
    return [*sorted(Path(folder).iterdir()), Path(folder, "absent.jpg")]


def stripes():
    """Lines that are too fine for a small picture. Only a resize that skips pixels keeps them."""
    Image.fromarray(np.tile(np.uint8([0, 255]), (1800, 900))).save("stripes.png")
    return Path("stripes.png")


def unnormalised(image, side=224):
    """What all the fixes must return, as (height, width, 3) from 0 to 255."""
    assert (image.dtype, image.shape) == (torch.float32, (3, side, side))
    return 255 * (image.permute(1, 2, 0).numpy() * STD + MEAN)


def assert_centre(image, photo):
    width, height = (
        0.5 + (_centres(224) - 0.5) * 224 / 256 * min(photo.size) / s for s in photo.size
    )
    error = np.abs(unnormalised(image) - photo.pixels(height, width)).mean()
    assert error < 2, f"{photo.path.name} is wrong by {error:.1f}"


def assert_part(image, photo, side=224, jitter=0.0):
    """Any crop, flipped or not: the hue, and the direction in which it gets brighter."""
    pixels = unnormalised(image, side)
    tint = pixels.mean(axis=(0, 1)) - pixels.mean()
    assert np.abs(tint - photo.tint).max() < 2.5 + jitter * np.abs(photo.tint).max(), photo.path
    down, across = pixels[-1].mean() - pixels[0].mean(), pixels[:, -1].mean() - pixels[:, 0].mean()
    assert down > 10 and down > 1.5 * abs(across), f"{photo.path.name} is not upright"
