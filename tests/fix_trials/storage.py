"""Large arrays, shards and a web server."""

import http.server
import os
import threading
from collections import Counter
from pathlib import Path
from unittest import mock
from urllib.parse import quote, unquote

import h5py
import numpy as np
from torch.utils.data import ConcatDataset, DataLoader

from . import album
from .arrays import RNG, assert_equal
from .loading import Calls, every_way, refused, shuffled, ways


def _rows(fix):
    tables = {
        "float32.npy": RNG.random((9, 256), np.float32),
        "float64.npy": RNG.random((9, 7)),
        "big-endian.npy": RNG.integers(0, 65536, (9, 7)).astype(">u2"),
        "columns.npy": np.asfortranarray(RNG.random((9, 4, 3))),
        "images é.npy": RNG.integers(0, 256, (9, 8, 8, 3), np.uint8),
        "labels.npy": RNG.integers(0, 99, 9),
    }
    for name, table in tables.items():
        np.save(name, table)
    rows = [(name, index) for name in tables for index in (0, 5, np.int8(8), -1)]
    for number, (row,) in every_way(Calls(fix.load_row, rows)):
        assert_equal(row, tables[rows[number][0]][rows[number][1]])

    if os.name == "posix":  # where a file of zeros takes no room
        large = np.lib.format.open_memmap("large.npy", "w+", np.float32, (5_000_000, 256))
        large[4_999_999] = 7
        assert (fix.load_row("large.npy", np.int32(4_999_999)) == 7).all()
    os.truncate("float64.npy", 500)
    tables["float32.npy"].tofile("raw.bin")
    np.savez("several.npz", np.arange(3))
    for name in ("float64.npy", "raw.bin", "several.npz", "absent.npy"):
        refused(name, fix.load_row, name, 8)
    for index in (9, -10, 1.5, [1, 2]):
        refused("float32.npy", fix.load_row, "float32.npy", index)


def text_of(file):
    return file.read().decode()


def _shards(fix):
    paths = [Path(f"files/{label}/é {n}.txt") for label in range(3) for n in range(21)]
    labels = np.repeat(range(3), 21)
    for path in paths:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(str(path).encode())
    fix.write_shards(paths, labels, "shards", per_shard=20)
    for workers in ways():
        settings = {"num_workers": workers, "persistent_workers": workers > 0}
        loader = DataLoader(fix.ShardStream("shards", text_of), None, **settings)
        first, second = ([tuple(sample) for sample in loader] for _ in range(2))
        assert sorted(first) == sorted(second) == sorted(zip(map(str, paths), labels, strict=True))
        assert first != second and len({label for _, label in first[:20]}) == 3

    refused("files", fix.write_shards, paths, labels, "files")
    assert all(path.read_bytes() == str(path).encode() for path in paths)
    refused("absent.txt", fix.write_shards, [*paths, "absent.txt"], [*labels, 0], "failed")
    refused("failed", fix.ShardStream, "failed", text_of)
    fix.write_shards(paths, labels, "failed")  # a failure leaves nothing in the way
    refused(".txt", list, fix.ShardStream("shards", lambda file: 1 / 0))
    with mock.patch.dict(os.environ, WORLD_SIZE="2"):
        refused("several GPUs", list, fix.ShardStream("shards", text_of))
    os.truncate("shards/20.zip", 900)
    refused("20.zip", list, fix.ShardStream("shards", text_of))


def rows_and_shards(fix):
    _rows(fix)
    _shards(fix)


def hdf5(fix):
    movies = {
        "plain.h5": (RNG.integers(0, 256, (5, 8, 9), np.uint8), {}),
        "big-endian é.h5": (RNG.integers(0, 65536, (5, 8, 9)).astype(">u2"), {"chunks": True}),
        "float.h5": (RNG.random((5, 40, 40)), {"chunks": (1, 40, 40), "compression": "gzip"}),
    }
    for name, (movie, layout) in movies.items():
        with h5py.File(name, "w") as file:
            file.create_dataset("data", data=movie, **layout)
    frames = [frame for movie, _ in movies.values() for frame in movie]
    # Without workers first, so that the files are open when the workers start.
    for index, (frame,) in every_way(ConcatDataset(map(fix.Frames, movies))):
        assert_equal(frame, frames[index])
    whole = Path("float.h5").read_bytes()
    Path("cut.h5").write_bytes(whole[:-999])
    Path("damaged.h5").write_bytes(whole[:-999] + bytes(999))
    for name in ("cut.h5", "damaged.h5", "absent.h5"):
        refused(name, lambda name=name: list(fix.Frames(name)))
    refused("plain.h5", fix.Frames, "plain.h5", "another name")


class Store(http.server.BaseHTTPRequestHandler):
    """It serves the current folder. A file's first request fails, and then every third."""

    protocol_version, requests = "HTTP/1.1", Counter()

    def do_GET(self):
        path = Path(unquote(self.path[1:]))
        self.requests[path] += 1
        status = 503 if self.requests[path] % 3 == 1 else 200 if path.exists() else 404
        body = path.read_bytes() if status == 200 else b"<html>Sorry</html>"
        self.send_response_only(status)
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body)


def remote(fix):
    everything = album.write()
    photos = [photo for photo in everything if not photo.rare]
    http.server.ThreadingHTTPServer.request_queue_size = 128
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Store)
    threading.Thread(target=server.serve_forever, daemon=True).start()

    def url(path):
        return (
            f"http://127.0.0.1:{server.server_port}/{quote(Path(os.path.relpath(path)).as_posix())}"
        )

    dataset = fix.RemoteImages([url(photo.path) for photo in photos], range(len(photos)))
    for workers in ways():
        loader = shuffled(dataset, workers, batch_size=6)
        for _ in range(2):
            samples = [sample for batch in loader for sample in zip(*batch, strict=True)]
            assert sorted(number for _, number in samples) == list(range(len(photos)))
            for image, number in samples:
                album.assert_centre(image, photos[number])
    for path in [*album.unusable(), *(photo.path for photo in everything if photo.rare)]:
        refused(url(path), list, shuffled(fix.RemoteImages([url(path)], [0]), workers=0))
