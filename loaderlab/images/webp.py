"""WebP: Pillow reads the header, and imagecodecs the pixels, which it does with fewer copies."""

import imagecodecs
import numpy as np
from PIL import WebPImagePlugin

from .pillow import PillowPicture


class WebP(PillowPicture):
    def __init__(self, data: bytes) -> None:
        # A spare byte, since some writers leave out the one that pads the last chunk.
        super().__init__(data + b"\0", WebPImagePlugin.WebPImageFile)
        self.format, self.mode, self._data = "WebP", "RGB", data

    def decode(self) -> np.ndarray:
        if self._data.startswith(b"VP8X", 12) and self._data[20] & 2:
            return super().decode()  # an animation's first frame may be smaller than the canvas
        return self.to_rgb(imagecodecs.webp_decode(self._data), 255)
