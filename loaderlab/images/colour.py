"""Convert samples of other depths and colour spaces to 8-bit RGB."""

from collections.abc import Callable, Sequence

import numpy as np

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


def from_inverted_cmyk(samples: np.ndarray) -> np.ndarray:
    """RGB from CMYK as JPEG stores it, where 255 means no ink."""
    black = samples[..., 3].astype(np.uint16)
    return np.dstack([(samples[..., ink] * black + 127) // 255 for ink in range(3)])


def from_cmyk(samples: np.ndarray) -> np.ndarray:
    return from_inverted_cmyk(255 - samples)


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
