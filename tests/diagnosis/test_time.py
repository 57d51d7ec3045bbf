"""Where the time goes: by part, by line and by kind of work."""

import gc
import gzip
import http.server
import io
import json
import random
import re
import sqlite3
import sys
import threading
import time
import urllib.request
import zipfile
from itertools import count, cycle

import av
import cv2
import datasets
import h5py
import numpy as np
import pandas as pd
import pytest
import simplejpeg
import torch
from PIL import Image
from torch.utils.data import DataLoader, IterableDataset, TensorDataset
from torchvision import transforms
from torchvision.datasets import ImageFolder

from loaderlab import diagnose
from loaderlab.diagnosis import kinds

VALUES = np.random.default_rng(0).random(400_000)
PIXELS = np.random.default_rng(0).integers(0, 256, (600, 800, 3), np.uint8)


@pytest.fixture(autouse=True)
def no_garbage_collection():
    """One full collection of the test process can take most of a budget."""
    gc.disable()
    yield
    gc.enable()


def costliest(data, budget=0.3):
    return diagnose(data, budget=budget).hotspots[0]


def encoded(format):
    file = io.BytesIO()
    Image.fromarray(PIXELS).save(file, format)
    return file.getvalue()


@pytest.mark.parametrize("part", ["sampler", "loading samples", "collating"])
def test_a_slow_part_gets_its_time_and_its_line(part, made):
    def work(where, value):
        if where == part:
            np.sort(VALUES)
        return value

    class Sampler:
        def __iter__(self):
            return (work("sampler", [index]) for index in count())

    dataset = made(lambda index: work("loading samples", index))
    loader = DataLoader(dataset, batch_sampler=Sampler(), collate_fn=lambda b: work("collating", b))
    found = diagnose(loader, budget=0.3)
    assert max(found.parts, key=found.parts.get) == part
    assert found.seconds_per_sample == pytest.approx(sum(found.parts.values()))
    assert "np.sort(VALUES)" in found.hotspots[0].function and found.hotspots[0].calls == 1


def test_work_at_the_start_of_each_epoch_is_counted(made):
    class Buckets:
        def __iter__(self):
            return iter([[0], [int(np.sort(VALUES)[0])]])

    class Shuffled(IterableDataset):
        def __iter__(self):
            return iter(np.sort(VALUES)[:2])

    for loader in DataLoader(made(int), batch_sampler=Buckets()), DataLoader(Shuffled()):
        assert "np.sort(VALUES)" in costliest(loader).function


def test_the_cost_of_switching_the_tracer_is_charged_to_no_part(made):
    """From Python 3.12 that cost grows with the code that is running, as in a long script."""
    loader = DataLoader(made(lambda index: np.sort(VALUES)[0]))
    script = "length = len(())\n" * 20_000 + "found = diagnose(loader, budget=1)"
    variables = {"diagnose": diagnose, "loader": loader}
    exec(script, variables)
    found = variables["found"]
    assert "np.sort(VALUES)" in found.hotspots[0].function
    assert max(found.parts, key=found.parts.get) == "loading samples"


def test_the_parts_add_up_to_the_time_that_the_dataset_measures_itself(made):
    times = []

    def fetch(index):
        start = time.perf_counter()
        time.sleep(0.02)  # a slow network
        times.append(time.perf_counter() - start)
        return index

    found = diagnose(DataLoader(made(fetch), 2), budget=0.4)
    assert min(times) <= found.parts["loading samples"] / 2 < 2 * max(times)


def test_a_slow_operator_is_not_charged_to_the_call_after_it(made):
    names = list(map(str, range(300_000)))

    def load(index):
        known = "name" in names
        return np.zeros(3) + known

    assert '"name" in names' in costliest(DataLoader(made(load), 4)).function


def test_a_loop_is_plain_python_and_its_turns_are_counted(made):
    def load(index):
        total = 0
        for row in range(3000):
            total += VALUES[row] * VALUES[row] + VALUES[row] * VALUES[row]
        return total

    hotspots = diagnose(made(load), budget=1.2).hotspots
    body = next(hotspot for hotspot in hotspots if "total +=" in hotspot.function)
    assert body.kind == "plain Python" and 2000 < body.calls < 6000


def test_the_text_of_a_line_changes_nothing(made):
    def load(index):
        return np.sort(VALUES)[0]  # pandas iloc, tolist, Image.open, zlib, requests.get

    assert costliest(DataLoader(made(load), 2)).kind == "indexing and array arithmetic"


def test_kinds_of_work_are_named(tmp_path, made):
    jpeg, png, packed = encoded("JPEG"), encoded("PNG"), gzip.compress(bytes(PIXELS // 64), 1)
    text, numbers = json.dumps(VALUES[:20_000].tolist()), VALUES[:50_000].tolist()
    frame = pd.DataFrame({"a": VALUES, "b": "text"})
    with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
        for number in range(500):
            archive.writestr(str(number), b"")
    database = sqlite3.connect(":memory:")
    database.execute("create table t(x)")
    database.executemany("insert into t values(?)", zip(numbers))
    store = h5py.File(tmp_path / "x.h5", "w", rdcc_nbytes=0)
    chunks = store.create_dataset("x", data=PIXELS // 64, chunks=(600, 8, 3), compression="gzip")
    cases = [
        ("decoding JPEG", lambda i: Image.open(io.BytesIO(jpeg)).getpixel((0, 0))),
        ("decoding JPEG", lambda i: simplejpeg.decode_jpeg(jpeg).size),
        ("decoding PNG", lambda i: Image.open(io.BytesIO(png)).getpixel((0, 0))),
        ("decoding images", lambda i: cv2.imdecode(np.frombuffer(jpeg, np.uint8), 1).size),
        ("decompressing", lambda i: len(gzip.decompress(packed))),
        ("reading and decompressing chunks", lambda i: chunks[i]),
        ("opening a file and reading its index", lambda i: zipfile.ZipFile(archive.filename).mode),
        ("parsing text", lambda i: json.loads(text)[i]),
        ("pandas", lambda i: len(frame[frame.a > 0.5])),
        ("building Python lists", lambda i: PIXELS[:30].tolist()[0][0]),
        ("converting Python lists, or copying arrays", lambda i: torch.tensor(numbers)[i]),
        (
            "fetching rows from a table or database",
            lambda i: database.execute("select max(x) from t").fetchone(),
        ),
    ]
    named = [costliest(DataLoader(made(load), 2), 0.2).kind for _, load in cases]
    store.close(), database.close()
    assert named == [kind for kind, _ in cases]


def test_video_is_recognised_though_python_reports_no_call(tmp_path, made):
    path = str(tmp_path / "clip.avi")
    with av.open(path, "w") as video:
        stream = video.add_stream("mpeg4", 25, width=320, height=240)
        for shift in range(40):
            picture = av.VideoFrame.from_ndarray(PIXELS[shift : shift + 240, :320].copy(), "rgb24")
            video.mux(stream.encode(picture))
        video.mux(stream.encode())

    def load(index):
        with av.open(path) as video:
            return len([frame for frame in video.decode(video=0) if frame])

    hotspot = costliest(DataLoader(made(load), 2))
    assert hotspot.kind == "decoding video" and "video.decode" in hotspot.function


def test_waiting_for_a_server_is_recognised(made):
    class Distant(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            time.sleep(0.03)
            self.send_response_only(204)
            self.end_headers()

    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with http.server.HTTPServer(("127.0.0.1", 0), Distant) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        found = diagnose(DataLoader(made(lambda i: opener.open(address).read())), budget=0.2)
        server.shutdown()
    assert found.hotspots[0].kind == "waiting on the network" and "lesson 17" in str(found)


def test_an_unused_image_column_is_recognised(made):
    rows = {"image": [{"bytes": encoded("JPEG"), "path": None}] * 4, "label": range(4)}
    table = datasets.Dataset.from_dict(rows).cast_column("image", datasets.Image())
    found = diagnose(DataLoader(made(lambda i: table[i]["label"], 4), 2), budget=0.3)
    assert found.hotspots[0].kind == "decoding JPEG in a table's column"
    assert "select_columns" in str(found) and "returns 8 bytes" in str(found)


def test_an_image_column_that_is_used_gets_no_advice_to_drop_it(made):
    rows = {"image": [{"bytes": encoded("JPEG"), "path": None}] * 4, "label": range(4)}
    table = datasets.Dataset.from_dict(rows).cast_column("image", datasets.Image())
    dataset = made(lambda i: np.array(table[i]["image"].crop((0, 0, 32, 32))), 4)
    found = diagnose(DataLoader(dataset, 2), budget=0.3)
    assert found.hotspots[0].kind == "decoding JPEG" and "column" not in str(found)


def test_a_library_that_is_not_in_the_table_is_named(made):
    from scipy.spatial import cKDTree

    points = VALUES[:60_000].reshape(-1, 3)
    found = diagnose(DataLoader(made(lambda i: cKDTree(points).n), 2), budget=0.3)
    assert "other work in a library: scipy.cKDTree" in str(found)


def test_small_rows_are_recognised():
    found = diagnose(DataLoader(TensorDataset(torch.ones(9999, 8)), 512), budget=0.4)
    assert "fetching small rows one at a time" in str(found)


def test_the_stock_pipeline_is_broken_into_its_steps_and_gets_advice(photos):
    normalise = transforms.Normalize([0.5] * 3, [0.2] * 3)
    steps = [transforms.RandomResizedCrop(600), transforms.ToTensor(), normalise]
    folder = ImageFolder(photos[0].parents[1], transforms.Compose(steps))
    text = str(diagnose(DataLoader(folder, 4), budget=1))
    assert "resizing: RandomResizedCrop on 451x300 RGB image" in text
    assert "converting to float and normalising: ToTensor on 600x600 RGB image" in text
    assert "Keep the samples as uint8" in " ".join(text.split()) and "returns 4.32 MB" in text


def test_bytes_read_stand_beside_bytes_returned(tmp_path, made):
    np.save(tmp_path / "all.npy", VALUES)
    text = str(diagnose(made(lambda i: np.load(tmp_path / "all.npy")[:5000].copy()), budget=0.2))
    assert "returns 0.0400 MB" in text
    if sys.platform == "linux":
        assert re.search(r"reads 3\.[2-4]\d MB", text)


@pytest.mark.parametrize("budget", [0.02, 0.05, 0.1, 0.2])
def test_the_bytes_of_a_sample_are_right_when_the_last_batch_is_short(budget, made):
    loader = DataLoader(made(lambda i: np.sort(VALUES[:50_000]), 33), 16)
    assert "Loading a sample returns 0.400 MB" in str(diagnose(loader, budget=budget))


OWN_GENERATOR = np.random.default_rng(0)
DRAWS = {
    "Python": lambda: random.random(),
    "NumPy": lambda: np.random.rand(),
    "torch": lambda: torch.rand(1).item(),
    "its own": lambda: OWN_GENERATOR.random(),
    "a new one": lambda: np.random.default_rng(1).random(),
}


def cache_sentence(load, made):
    text = " ".join(str(diagnose(DataLoader(made(load, 100), 4), budget=0.6)).split())
    return text.partition("loading time, ")[2]


@pytest.mark.parametrize("draw", DRAWS.values(), ids=DRAWS)
def test_a_cache_is_credited_with_the_time_before_the_first_draw(draw, made):
    def late(index):
        ordered = np.sort(VALUES)
        return ordered[int(draw() * 9)]

    def early(index):
        start = int(draw() * 9)
        return np.sort(VALUES)[start]

    sentence = cache_sentence(late, made)
    assert int(sentence.partition("%")[0]) > 60 and "about 320 MB" in sentence
    assert int(cache_sentence(early, made).partition("%")[0]) < 40


def test_the_work_is_cut_to_the_budget(made):
    class Endless(IterableDataset):
        def __iter__(self):
            return count()

    loaded = []

    def slow(index):
        time.sleep(0.05)  # a slow network
        return loaded.append(index) or index

    found = diagnose(DataLoader(made(slow), 8), torch.sum, budget=0.1)
    assert len(loaded) == 8 and found.input_bound and "time.sleep" in found.hotspots[0].function
    for endless in DataLoader(Endless(), 8), DataLoader(made(int), sampler=cycle(range(8))):
        assert diagnose(endless, torch.sum, budget=0.1).findings == []


def test_every_kind_has_advice_and_a_lesson():
    for kind in [*kinds.KINDS, kinds.UNKNOWN, kinds.PYTHON, kinds.SMALL_ROWS, kinds.TRANSFER]:
        assert kind.advice.endswith(".") and 0 < int(kind.lesson) < 18
