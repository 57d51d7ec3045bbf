"""PNG through libpng, which is given only the chunks that hold pixels."""

import struct
import zlib
from contextlib import suppress

import imagecodecs
import numpy as np

from .orientation import stated_orientation
from .picture import TRUNCATED, Picture, Refusal, mode_name

SIGNATURE = b"\x89PNG\r\n\x1a\n"
END_CHUNK = b"\0\0\0\0IEND\xaeB`\x82"
MODES = {0: "grey", 2: "RGB", 3: "palette", 4: "grey and alpha", 6: "RGBA"}
EXIF, HEX_EXIF, XMP = b"exif", b"Raw profile type exif", b"XML:com.adobe.xmp"
MAX_TEXT = 2**24


class Png(Picture):
    """Pillow's parser refuses long text, and finds EXIF after the pixels only by decoding them."""

    def __init__(self, data: bytes, bits: int | None) -> None:
        if not data.startswith(b"IHDR", 12):
            raise Refusal("truncated or damaged: the PNG header is not where it should be")
        width, height, depth, colour = struct.unpack_from(">IIBB", data, 16)
        mode = mode_name(MODES.get(colour, "unknown"), depth)
        self._pixel_chunks = []
        start, kind, metadata = len(SIGNATURE), b"", {}
        while kind != b"IEND" and start + 8 <= len(data):
            length, kind = struct.unpack_from(">I4s", data, start)
            stop = start + length + 12
            chunk = memoryview(data)[start:stop]
            if kind in (b"IHDR", b"PLTE", b"tRNS", b"IDAT"):
                if stop > len(data):
                    raise Refusal(TRUNCATED)
                self._pixel_chunks.append(chunk)
            elif kind == b"eXIf":
                metadata[EXIF] = bytes(chunk[8:-4])
            elif kind in (b"tEXt", b"zTXt", b"iTXt"):
                keyword, _, body = bytes(chunk[8:-4]).partition(b"\0")
                if keyword in (EXIF, HEX_EXIF, XMP):
                    with suppress(ValueError, IndexError, zlib.error):
                        metadata[keyword] = _text(kind, keyword, body)
            start = stop
        exif = metadata.get(EXIF, metadata.get(HEX_EXIF))
        orientation = stated_orientation(exif, metadata.get(XMP))
        super().__init__("PNG", (width, height), mode, bits, orientation)

    def decode(self, reduction: int = 1) -> np.ndarray:
        samples = imagecodecs.png_decode(b"".join([SIGNATURE, *self._pixel_chunks, END_CHUNK]))
        return self.with_alpha_to_rgb(samples, 256**samples.itemsize - 1)


def _text(kind: bytes, keyword: bytes, body: bytes) -> bytes:
    """What a text chunk holds, given the bytes after its keyword."""
    if kind == b"tEXt":
        text = body
    else:
        text = body[1:] if kind == b"zTXt" else body[2:].split(b"\0", 2)[2]
        if kind == b"zTXt" or body[0]:
            text = zlib.decompressobj().decompress(text, MAX_TEXT)
    # ImageMagick's form: a name, a length, and then lines of hexadecimal.
    return bytes.fromhex(b"".join(text.split()[2:]).decode()) if keyword == HEX_EXIF else text
