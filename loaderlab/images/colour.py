"""Convert samples of other depths and colour spaces to 8-bit RGB."""

import io
from collections.abc import Callable, Sequence

import numpy as np
from PIL import Image, ImageCms

STRIP = 2**17  # pixels converted at a time, so that temporary arrays stay small


def convert_in_strips(
    convert: Callable[[np.ndarray], np.ndarray], samples: np.ndarray
) -> np.ndarray:
    """Make RGB a few rows at a time. `convert` returns one channel or three."""
    pixels = np.empty((*samples.shape[:2], 3), np.uint8)
    step = max(STRIP // samples.shape[1], 1)
    for top in range(0, len(samples), step):
        rows = slice(top, top + step)
        strip = convert(samples[rows])
        pixels[rows] = strip.repeat(3, axis=2) if strip.shape[2] == 1 else strip
    return pixels


def to_8_bit(samples: np.ndarray, white: int) -> np.ndarray:
    """Scale so that `white` becomes 255, rounding to nearest."""
    if samples.dtype == np.uint8 and white == 255:
        return samples
    return (samples * 255.0 / white).round().clip(0, 255).astype(np.uint8)


def on_white(pixels: np.ndarray, alpha: np.ndarray, opaque: int) -> np.ndarray:
    """RGB as a viewer shows it on a white page. `opaque` is the alpha that hides the page."""
    if alpha.min() >= opaque:
        return pixels
    image = Image.new("RGB", pixels.shape[1::-1], "white")
    image.paste(Image.fromarray(pixels), mask=Image.fromarray(to_8_bit(alpha, opaque)))
    return np.array(image)


def from_cmyk(samples: np.ndarray) -> np.ndarray:
    """The usual formula for inks that have no profile."""
    paper = 255 - samples[..., 3].astype(np.uint16)
    return np.dstack([((255 - samples[..., ink]) * paper + 127) // 255 for ink in range(3)])


def through_profile(inks: np.ndarray, profile: bytes) -> np.ndarray:
    """sRGB from 8-bit CMYK, by the colour profile that describes those inks."""
    image = Image.frombytes("CMYK", inks.shape[1::-1], inks.tobytes())
    screen = ImageCms.createProfile("sRGB")
    return np.array(ImageCms.profileToProfile(image, io.BytesIO(profile), screen, outputMode="RGB"))


def from_ycbcr(
    samples: np.ndarray,
    luma: Sequence[float] = (0.299, 0.587, 0.114),
    levels: Sequence[float] = (0, 255, 128, 255, 128, 255),
) -> np.ndarray:
    """`luma` weighs red, green and blue. `levels` gives each channel's zero and full value."""
    zero, full = np.reshape(levels, (3, 2)).T
    y, cb, cr = np.moveaxis((samples[..., :3] - zero) * ((255, 127, 127) / (full - zero)), 2, 0)
    red, blue = y + cr * (2 - 2 * luma[0]), y + cb * (2 - 2 * luma[2])
    green = (y - luma[0] * red - luma[2] * blue) / luma[1]
    return np.dstack([red, green, blue]).round().clip(0, 255)
