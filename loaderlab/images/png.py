"""PNG through libpng, which is shown only the chunks that hold pixels."""

import struct
import zlib
from contextlib import suppress
from typing import BinaryIO

import imagecodecs
import numpy as np

from .orientation import stated_orientation
from .picture import TRUNCATED, Picture, Refusal

SIGNATURE = b"\x89PNG\r\n\x1a\n"
END_CHUNK = b"\0\0\0\0IEND\xaeB`\x82"
MODES = {0: "grey", 2: "RGB", 3: "palette", 4: "grey and alpha", 6: "RGBA"}
EXIF, HEX_EXIF, XMP = b"exif", b"Raw profile type exif", b"XML:com.adobe.xmp"
MAX_TEXT = 2**24


class Png(Picture):
    """Pillow's parser refuses long text, and finds EXIF after the pixels only by decoding them."""

    format = "PNG"

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._pixel_chunks: list[tuple[int, int]] = []  # start, length
        head = file.read(29)
        if head[12:16] != b"IHDR" or len(head) < 29:
            raise Refusal("truncated or damaged: the PNG header is not where it should be")
        self.width, self.height, depth, colour = struct.unpack_from(">IIBB", head, 16)
        self.mode = ("" if depth == 8 else f"{depth}-bit ") + MODES.get(colour, "unknown")
        size = file.seek(0, 2)
        start, kind, notes = len(SIGNATURE), b"", {}
        while kind != b"IEND" and start + 8 <= size:
            file.seek(start)
            length, kind = struct.unpack(">I4s", file.read(8))
            if kind in (b"IHDR", b"PLTE", b"IDAT"):
                if start + length + 12 > size:
                    raise Refusal(TRUNCATED)
                self._pixel_chunks.append((start, length + 12))
            elif kind == b"eXIf":
                notes[EXIF] = file.read(min(length, size))
            elif kind in (b"tEXt", b"zTXt", b"iTXt"):
                keyword, _, body = file.read(min(length, size)).partition(b"\0")
                if keyword in (EXIF, HEX_EXIF, XMP):
                    with suppress(ValueError, IndexError, zlib.error):
                        notes[keyword] = _text(kind, keyword, body)
            start += length + 12
        self._ended = kind == b"IEND"
        self.orientation = stated_orientation(notes.get(EXIF, notes.get(HEX_EXIF)), notes.get(XMP))

    def decode(self) -> np.ndarray:
        data = bytearray(SIGNATURE)
        for start, length in self._pixel_chunks:
            self._file.seek(start)
            data += self._file.read(length)
        data += END_CHUNK
        try:
            samples = imagecodecs.png_decode(data)
        except imagecodecs.PngError as error:
            raise Refusal(f"{'damaged' if self._ended else 'truncated'}: {error}") from error
        return self.to_rgb(samples, 256**samples.itemsize - 1)


def _text(kind: bytes, keyword: bytes, body: bytes) -> bytes:
    packed = kind == b"zTXt" or (kind == b"iTXt" and body[0])
    if kind != b"tEXt":
        body = body[1:] if kind == b"zTXt" else body[2:].split(b"\0", 2)[2]
    text = zlib.decompressobj().decompress(body, MAX_TEXT) if packed else body
    # ImageMagick's form: a name, a length, and then lines of hexadecimal.
    return bytes.fromhex(b"".join(text.split()[2:]).decode()) if keyword == HEX_EXIF else text
