"""JPEGs of every kind of frame, with harmless quirks and real damage to cross with them."""

import base64
import re
import struct
import subprocess
import tempfile
from pathlib import Path

import imagecodecs
import numpy as np
from image_cases import encode
from PIL import Image

END = b"\xff\xd9"
_y, _x = np.mgrid[:160, :208]
_grain = np.random.default_rng(0).integers(0, 40, (160, 208, 3))
PHOTO = (np.dstack([_x, _y, (_x + _y) // 2]) + _grain).astype(np.uint8)
# No Python library writes arithmetic coding. This is RAMP, by `cjpeg -arithmetic -quality 60`.
RAMP = np.dstack([_x * 5, _y * 8, _x * _y])[:32, :48].astype(np.uint8)
ARITHMETIC = base64.b64decode(
    "/9j/4AAQSkZJRgABAQAAAQABAAD/2wBDAA0JCgsKCA0LCgsODg0PEyAVExISEyccHhcgLikxMC4pLSwzOko+MzZGNywt"
    "QFdBRkxOUlNSMj5aYVpQYEpRUk//2wBDAQ4ODhMREyYVFSZPNS01T09PT09PT09PT09PT09PT09PT09PT09PT09PT09P"
    "T09PT09PT09PT09PT09PT09PT0//yQARCAAgADADASIAAhEBAxEB/8wACgAQEAUBEBEF/9oADAMBAAIRAxEAPwD/AK+X"
    "14UnpJ61eHJCHyA5cCVR4oTwt9x5buehKRdLIrAWl66mJqd/Ok7YaVt3w7u7TPU9WkfoW0OVzmLBa2BB59xS7xD8oJD9"
    "EMsKwfU7vX1sL2LVjCi8lTsKJB0rHjp5y0vd5fxEYzy8K7vFlPIQVNXg3yBA2Z6cJIjp0Ze1Ccots0neZ1f3VgwIpB35"
    "ur+Wj+q7FJI5CtObDGcA684PuGuYoG4nYhuasm/Pjm1mMADtx/DCrDL3TlmBMAn4Aj/fYgUgEzU8F8MMzISBGEcucsXx"
    "2V4QM6oQtx+oVZLx58T/AG1wLQDFRUms/9k="
)


def scans(data):
    """Where each scan's header starts, and where its data does."""
    starts = [found.start() for found in re.finditer(b"\xff\xda\0", data)]
    return [(start, start + 2 + data[start + 3]) for start in starts]


def frame(data):
    return re.search(rb"\xff[\xc0-\xc3\xc9]\0", data).start()


def put(data, place, new, replacing=0):
    return data[:place] + new + data[place + replacing :]


def scan_per_channel(across):
    """A baseline JPEG that is not interleaved, with one colour sample to `across` pixels."""
    ycbcr = np.asarray(Image.fromarray(PHOTO).convert("YCbCr"))
    planes = [encode(ycbcr[:, :: across if n else 1, n], "JPEG") for n in range(3)]
    channels = bytes([1, across << 4 | 1, 0, 2, 0x11, 0, 3, 0x11, 0])
    new = struct.pack(">HHBHHB", 0xFFC0, 17, 8, *PHOTO.shape) + channels
    data = put(planes[0][: scans(planes[0])[0][0]], frame(planes[0]), new, 13)
    for number, plane in enumerate(planes, 1):
        data += put(plane[scans(plane)[0][0] : -2], 5, bytes([number]), 1)
    return data + END


def with_scans(scans):
    """A progressive JPEG that has these scans, in the notation of jpegtran, which it needs."""
    with tempfile.TemporaryDirectory() as folder:
        script = Path(folder, "scans")
        script.write_text(scans, encoding="ascii")
        command = ["jpegtran", "-scans", script]
        return subprocess.run(command, input=KINDS["baseline"], capture_output=True).stdout


KINDS = {
    "baseline": encode(PHOTO, "JPEG", subsampling=2),
    "optimised": encode(PHOTO, "JPEG", optimize=True),
    "grey": encode(PHOTO[..., 0], "JPEG"),
    "restarts": encode(PHOTO, "JPEG", subsampling=2, restart_marker_blocks=5),
    "progressive": encode(PHOTO, "JPEG", subsampling=2, progressive=True),
    "progressive restarts": encode(PHOTO, "JPEG", progressive=True, restart_marker_rows=2),
    "cmyk": encode(Image.fromarray(PHOTO).convert("CMYK"), "JPEG"),
    "not interleaved": scan_per_channel(2),
    "unusual sampling": scan_per_channel(3),
    "12-bit": imagecodecs.jpeg8_encode(PHOTO.astype(np.uint16) * 16, 80),
    "lossless": imagecodecs.jpeg8_encode(PHOTO, lossless=True),
}


def odd_scan_header(data):
    if data[frame(data) + 1] in (0xC2, 0xC3):  # where the fields have a meaning
        return data
    return put(data, scans(data)[0][1] - 2, b"\0", 1)


def height_given_late(data):
    place = frame(data) + 5
    end = re.compile(rb"\xff[\xc4\xd9\xda\xdd]").search(data, scans(data)[0][1]).start()
    return put(put(data, end, b"\xff\xdc\0\4" + data[place : place + 2]), place, b"\0\0", 2)


def with_thumbnail(data):
    body = b"Exif\0\0" + encode(PHOTO[:8, :8], "JPEG").replace(b"\xff\xda\0", b"\xff\xda\1")
    return put(data, 2, b"\xff\xe1" + struct.pack(">H", len(body) + 2) + body)


def stray_bytes_in_scans(data):
    start = scans(data)[0][1]
    return data[:start] + re.sub(rb"(?=\xff[\xd0\xc4\xda])", b"stray bytes in a row", data[start:])


QUIRKS = {
    "none": lambda data: data,
    "odd scan header": odd_scan_header,
    "jfif version": lambda data: data.replace(b"JFIF\0\1", b"JFIF\0\0", 1),
    "stray bytes in header": lambda data: put(data, scans(data)[0][0], b"\0junk\xff\x12"),
    "stray bytes in scans": stray_bytes_in_scans,
    "fill bytes": lambda data: put(data, scans(data)[0][0], b"\xff\xff"),
    "broken profile": lambda data: put(data, 2, b"\xff\xe2\0\x11ICC_PROFILE\0\7\1x"),
    "two starts": lambda data: data[:2] + data,
    "thumbnail": with_thumbnail,
    "height given late": height_given_late,
}
ENDINGS = {
    "marker": END,
    "nothing": b"",
    "two zeros": bytes(2),
    "zeros": bytes(90_000),
    "zeros and marker": bytes(90_000) + END,
    "erased flash": b"\xff" * 5000,
    "stray bytes": b"twenty stray bytes.." + END,
    "second picture": END + KINDS["grey"],
    "second picture, no marker": KINDS["grey"],
    "video": END + b"\0\0\0\x18ftypmp42\xff\xda\xff\xd0" + END,
}
