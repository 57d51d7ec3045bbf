"""Clips in which each frame shows its own number, as eight black or white bars."""

import os
from fractions import Fraction
from pathlib import Path
from unittest import mock

import av
import numpy as np

from .loading import Calls, every_way, refused

COUNT, NTSC, COLOUR = 70, Fraction(30_000, 1001), (200, 60, 40)
OPEN_GOP = {"x264-params": "keyint=15:scenecut=0:open-gop=1:bframes=3:b-adapt=0"}
H265 = {"x265-params": "keyint=15:min-keyint=15:scenecut=0:b-adapt=0:log-level=none"}
CLIPS = {
    "plain é.mp4": ("libx264", 25, {"g": "12"}),
    "open.mp4": ("libx264", NTSC, OPEN_GOP),
    "open.mkv": ("libx264", NTSC, OPEN_GOP),
    "h265.mp4": ("libx265", 30, H265),
    "h265.mkv": ("libx265", NTSC, H265),
    "slow.MOV": ("libx265", 1, H265),
    "fast.mp4": ("libx264", 1000, {"g": "12"}),
    "vp9.webm": ("libvpx-vp9", NTSC, {"g": "20"}),
    "mpeg4.mp4": ("mpeg4", 24, {"g": "12", "bf": "2", "b": "2M"}),
    "mpeg4.avi": ("mpeg4", NTSC, {"g": "12", "b": "2M"}),
    "one keyframe.mp4": ("libx264", 25, {"sc_threshold": "0"}),
}
# These give the right frames or an error, depending on FFmpeg's version.
DOUBTFUL = {
    "b-frames.avi": ("libx264", 25, {"g": "12", "bf": "3"}),
    "h264.avi": ("libx264", 25, {"g": "12", "bf": "0"}),
    "xvid.avi": ("mpeg4", 25, {"g": "12", "bf": "2", "b": "2M"}),
    "broadcast.ts": ("libx264", 25, {"g": "12"}),
    "old.mpg": ("mpeg1video", 25, {"g": "12", "bf": "2"}),
    "flash.flv": ("libx264", 25, {"g": "12"}),
    "raw.h264": ("libx264", 25, {"g": "12"}),
}
WANTED = [[0, COUNT - 1], [27, 28, 29, 30, 31], [44, 13, 44, 2], list(range(COUNT))]


def picture(number):
    pixels = np.empty((48, 128, 3), np.uint8)
    pixels[:32] = 255 * np.unpackbits(np.uint8(number)).repeat(16)[:, None]
    pixels[32:] = COLOUR
    return pixels


def write(name, codec, rate, options, stamps=range(COUNT), turns=0):
    with av.open(name, "w") as container:
        height, width, _ = np.rot90(picture(0), turns).shape
        stream = container.add_stream(codec, rate, options, width=width, height=height)
        for number, stamp in enumerate(stamps):
            frame = av.VideoFrame.from_ndarray(np.rot90(picture(number), turns).copy())
            frame.pts = stamp
            container.mux(stream.encode(frame))
        container.mux(stream.encode())


def write_portrait(name):
    """As a phone does: the pixels lie sideways, and the track's matrix turns them clockwise."""
    write(name, "libx264", 25, {}, turns=1)
    data = Path(name).read_bytes()
    matrix = data.index(b"tkhd") + 44
    clockwise = np.array([0, 2**16, 0, -(2**16), 0, 0, 0, 0, 2**30], ">i4").tobytes()
    Path(name).write_bytes(data[:matrix] + clockwise + data[matrix + 36 :])


def assert_frames(found, numbers, name):
    found = np.asarray(found)
    assert (found.dtype, found.shape) == (np.uint8, (len(numbers), 48, 128, 3)), name
    shown = np.packbits(found[:, 16, 8::16, 1] > 128, axis=1).ravel().tolist()
    assert shown == numbers, f"{name}: {shown} in place of {numbers}"
    assert np.abs(found[:, 40].mean(axis=(0, 1)) - COLOUR).max() < 6, name


def _frames_decoded(fix, name, times):
    count, real_open = 0, av.open

    class Counting:
        def __init__(self, path):
            self.video = real_open(path)

        def __getattr__(self, name):
            return getattr(self.video, name)

        def __enter__(self):
            return self

        def __exit__(self, *_):
            self.video.close()

        def decode(self, stream):
            nonlocal count
            for frame in self.video.decode(stream):
                count += 1
                yield frame

    with mock.patch("av.open", Counting):
        fix.load_frames(name, times)
    return count


def frames(fix):
    cases = []
    for name, (codec, rate, options) in CLIPS.items():
        write(name, codec, rate, options)
        cases += [(name, [float(n / rate) for n in numbers], numbers) for numbers in WANTED]
        cases += [(name, np.float32([26.5, 69.5]) / float(rate), [26, 69])]  # between two frames
        for late in (COUNT / rate + 0.001, 1000, -1):
            refused(name, fix.load_frames, name, [0, late])
    uneven = [90 + n + 3 * (n // 7) for n in range(COUNT)]  # it starts late, and its rate varies
    for name in ("uneven.mp4", "uneven.mkv"):
        write(name, "libx264", 30, {"g": "12"}, uneven)
        cases += [(name, [(uneven[n] - 90) / 30 for n in numbers], numbers) for numbers in WANTED]
        cases += [(name, [8.5 / 30], [6])]
    write_portrait("portrait.mp4")
    cases += [("portrait.mp4", [0, 1], [0, 25])]
    for index, (found,) in every_way(Calls(fix.load_frames, [case[:2] for case in cases])):
        assert_frames(found, cases[index][2], cases[index][0])

    for name, (codec, rate, options) in DOUBTFUL.items():
        write(name, codec, rate, options)
        for numbers in [*WANTED, *([n] for n in range(COUNT))]:
            try:
                found = fix.load_frames(name, [n / rate for n in numbers])
            except OSError as error:
                assert name in str(error)
            else:
                assert_frames(found, numbers, name)
    Path("text.mp4").write_bytes(b"not a video")
    os.truncate("open.mkv", os.path.getsize("open.mkv") // 2)
    for name in ("text.mp4", "open.mkv", "absent.mp4"):
        refused(name, fix.load_frames, name, [2.2])

    assert _frames_decoded(fix, "mpeg4.avi", [float(n / NTSC) for n in (2, 62)]) == 6
    assert _frames_decoded(fix, "one keyframe.mp4", [n / 25 for n in (20, 40, 60)]) == 61
