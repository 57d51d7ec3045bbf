"""WebP through libwebp. Pillow's size limit applies to this format however it is opened."""

import imagecodecs
import numpy as np
from PIL import WebPImagePlugin

from .picture import Picture, exif_orientation, to_three_channels
from .pillow import PillowPicture


class WebP(Picture):
    format, mode = "WebP", "RGB"

    def __init__(self, data: bytes) -> None:
        self._data = data
        end = 8 + int.from_bytes(data[4:8], "little")
        if len(data) < max(end - 1, 21):
            raise ValueError("truncated: the file ends before its pixels do")
        start = 12
        while start + 8 <= end:
            length = int.from_bytes(data[start + 4 : start + 8], "little")
            if data.startswith(b"EXIF", start):
                self.orientation = exif_orientation(data[start + 8 : start + 8 + length])
            start += 8 + length + length % 2
        fields = int.from_bytes(data[20:30], "little")
        self._animated = data.startswith(b"VP8X", 12) and bool(fields & 2)
        if data.startswith(b"VP8X", 12):
            self.width, self.height = (fields >> 32 & 0xFFFFFF) + 1, (fields >> 56) + 1
        elif data.startswith(b"VP8L", 12):
            self.width, self.height = (fields >> 8 & 0x3FFF) + 1, (fields >> 22 & 0x3FFF) + 1
        else:
            self.width, self.height = fields >> 48 & 0x3FFF, fields >> 64 & 0x3FFF

    def decode(self) -> np.ndarray:
        if self._animated:  # a first frame may be smaller than the canvas, and Pillow places it
            return PillowPicture(self._data, WebPImagePlugin.WebPImageFile).decode()
        return to_three_channels(imagecodecs.webp_decode(self._data))
