"""PNG through libpng, which is shown only the chunks that hold pixels."""

import struct
from typing import BinaryIO

import imagecodecs
import numpy as np
from PIL import PngImagePlugin

from .picture import Picture, exif_orientation, to_8_bit, to_three_channels
from .pillow import PillowPicture

SIGNATURE = b"\x89PNG\r\n\x1a\n"
END_CHUNK = b"\0\0\0\0IEND\xaeB`\x82"
MODES = {0: "grey", 2: "RGB", 3: "palette", 4: "grey and alpha", 6: "RGBA"}


class Png(Picture):
    format = "PNG"

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._pixel_chunks: list[tuple[int, int]] = []  # start, length
        head = file.read(29)
        if head[12:16] != b"IHDR" or len(head) < 29:
            raise ValueError("truncated or damaged: the PNG header is not where it should be")
        self.width, self.height, depth, colour = struct.unpack_from(">IIBB", head, 16)
        self.mode = ("" if depth == 8 else f"{depth}-bit ") + MODES.get(colour, "unknown")
        # imagecodecs logs a warning for every interlaced file, so Pillow takes those that it can.
        self._by_pillow = bool(head[28]) and depth <= 8
        start, kind = len(SIGNATURE), b""
        while kind != b"IEND":
            file.seek(start)
            if len(label := file.read(8)) < 8:
                break
            length, kind = struct.unpack(">I4s", label)
            if kind in (b"IHDR", b"PLTE", b"IDAT"):
                self._pixel_chunks.append((start, length + 12))
            elif kind == b"eXIf":
                self.orientation = exif_orientation(file.read(length))
            start += length + 12
        self._ended = kind == b"IEND"

    def decode(self) -> np.ndarray:
        data = bytearray(SIGNATURE)
        for start, length in self._pixel_chunks:
            self._file.seek(start)
            data += (chunk := self._file.read(length))
            if len(chunk) < length:
                raise ValueError("truncated: the file ends before its pixels do")
        data += END_CHUNK
        if self._by_pillow:
            return PillowPicture(bytes(data), PngImagePlugin.PngImageFile).decode()
        try:
            samples = imagecodecs.png_decode(data)
        except imagecodecs.PngError as error:
            raise ValueError(f"{'damaged' if self._ended else 'truncated'}: {error}") from error
        return to_three_channels(to_8_bit(samples, samples.itemsize * 8))
