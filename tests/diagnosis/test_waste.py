"""For each kind of waste: slow functions, with the line to blame, and sound ones like them."""

import csv
import functools
import gzip
import io
import json
import pickle
import tarfile
import zipfile
from types import SimpleNamespace

import albumentations as A
import cv2
import h5py
import numpy as np
import pytest
import tifffile
import torch
from PIL import Image, ImageEnhance
from scipy import ndimage, signal, spatial
from torch.utils.data import ConcatDataset, DataLoader, Subset
from torchvision import io as tvio
from torchvision import transforms
from torchvision.transforms import v2

from helpers import sample
from loaderlab import read_rgb
from loaderlab.diagnosis import watching
from loaderlab.diagnosis.marks import Gauge

RNG = np.random.default_rng(0)
CLOUD = RNG.random((100_000, 3))
KEPT = RNG.integers(0, 255, (8, 300, 300, 3), np.uint8)
VOLUME = RNG.integers(0, 200, (48, 128, 128), np.int16)
LISTS = RNG.random((8, 100, 100)).tolist()
CROP = "full decode for a small crop"
PARSED = "same file parsed again"
EARLY = "work before the crop"


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    np.save(folder / "volume.npy", VOLUME)
    np.savez_compressed(folder / "volume.npz", x=VOLUME)
    torch.save(torch.from_numpy(VOLUME), folder / "volume.pt")
    tifffile.imwrite(folder / "volume.tif", VOLUME)
    (folder / "volume.gz").write_bytes(gzip.compress(VOLUME.tobytes(), 1))
    with h5py.File(folder / "volume.h5", "w") as file:
        file["x"] = VOLUME
        file.create_dataset("across", data=np.tile(VOLUME, (8, 1, 1)), chunks=(384, 16, 16))
    rows = [{"id": number, "box": [number, 1.5, 2.5]} for number in range(3000)]
    (folder / "rows.json").write_bytes(json.dumps(rows).encode())
    (folder / "rows.pickle").write_bytes(pickle.dumps(rows))
    (folder / "rows.csv").write_bytes(b"".join(b"%d,1.5,2.5\n" % n for n in range(6000)))
    with (
        tarfile.open(folder / "all.tar", "w") as tar,
        zipfile.ZipFile(folder / "all.zip", "w") as z,
    ):
        for number in range(400):
            member, content = tarfile.TarInfo(str(number)), RNG.bytes(300)
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
            z.writestr(str(number), content)
    picture = Image.fromarray(sample.photo("chelsea"))
    for number in range(8):
        turned = picture.rotate(10 * number)
        turned.resize((1200, 900)).save(folder / f"large{number}.jpg")
        turned.resize((500, 375)).save(folder / f"{number}.jpg")
        np.save(folder / f"{number}.npy", RNG.random(40_000, np.float32))
    with tarfile.open(folder / "all.tar") as tar, h5py.File(folder / "volume.h5") as h5:
        yield SimpleNamespace(
            at=lambda name: str(folder / name),
            large=[str(folder / f"large{number}.jpg") for number in range(8)],
            small=[str(folder / f"{number}.jpg") for number in range(8)],
            tar=tar,
            h5=h5,
            mapped=np.load(folder / "volume.npy", mmap_mode="r"),
        )


def whole_h5(files, i):
    with h5py.File(files.at("volume.h5")) as file:
        return file["x"][:][i]


def part_of_h5(files, i):
    with h5py.File(files.at("volume.h5")) as file:
        return file["x"][i]


def indexed_line(files, i):
    with open(files.at("rows.csv"), "rb") as file:
        file.seek(10 * i)
        return file.readline()


def whole_gzip(files, i):
    with gzip.open(files.at("volume.gz")) as file:
        content = file.read()
    return np.frombuffer(content, np.int16).reshape(VOLUME.shape)[i, :64, :64].copy()


def corner(files, i):
    with Image.open(files.large[i]) as image:
        return np.asarray(image.crop((0, 0, 128, 128)))


def drafted(files, i):
    with Image.open(files.large[i]) as image:
        image.draft("RGB", (32, 32))
        return np.asarray(image.resize((32, 32)))


def from_tar(files, i):
    with tarfile.open(files.at("all.tar")) as archive:
        return archive.extractfile(str(i)).read()


def from_json(files, i):
    with open(files.at("rows.json"), encoding="ascii") as file:
        rows = json.load(file)
    return rows[i]["box"]


def from_pickle(files, i):
    with open(files.at("rows.pickle"), "rb") as file:
        return pickle.load(file)[i]["box"]


def from_csv(files, i):
    with open(files.at("rows.csv"), encoding="ascii") as file:
        for row in csv.reader(file):
            if row[0] == str(5000 + i):
                return np.array(row, float)


def preprocess(cloud):
    return np.sort(cloud, axis=0)


def nearest(files, i):
    tree = spatial.KDTree(CLOUD[:20_000])
    return CLOUD[tree.query(CLOUD[i], 64)[1]]


def inverted(files, i):
    image = Image.fromarray(KEPT[i, :60, :60, 0])
    for y in range(60):
        for x in range(60):
            image.putpixel((x, y), 255 - image.getpixel((x, y)))
    return np.asarray(image)


def few_boxes(files, i):
    pixels = read_rgb(files.small[i])
    for box in range(40):
        pixels[box : box + 5, :5] = 0
    return pixels


def enhanced_whole(files, i):
    image = Image.open(files.small[i]).convert("RGB")
    image = ImageEnhance.Sharpness(image).enhance(2)
    return np.asarray(image.crop((0, 0, 150, 150)))


def blurred_whole(files, i):
    pixels = cv2.imread(files.small[i])
    pixels = ndimage.gaussian_filter(pixels, (2, 2, 0))
    return pixels[:150, :150]


def blurred_part(files, i):
    pixels = cv2.imread(files.small[i])[:150, :150]
    return ndimage.gaussian_filter(pixels, (2, 2, 0))


def masked_copy(files, i):
    target = read_rgb(files.small[i])
    masked = target.copy()
    masked[:50] = 0
    return masked - target


def brightened(files, i):
    pixels = KEPT[i].astype(np.uint8)
    pixels += 1
    return pixels


@functools.cache
def cached_volume(path):
    return np.load(path)["x"]


BLUR, CUT = A.MedianBlur((7, 7), p=1), A.RandomCrop(150, 150)
BLUR_FIRST, CUT_FIRST = A.Compose([BLUR, CUT]), A.Compose([CUT, BLUR])
V2_EARLY = v2.Compose([v2.GaussianBlur(9), v2.Resize(100)])
USUAL = transforms.Compose(
    [transforms.RandomHorizontalFlip(), transforms.RandomCrop(160), transforms.ToTensor()]
)

SLOW = [
    (CROP, 'file["x"][:][i]', whole_h5),
    (CROP, "f.h5", lambda f, i: f.h5["x"][()][i].astype(np.float32)),
    (CROP, "file.read()", whole_gzip),
    (CROP, "np.load", lambda f, i: np.load(f.at("volume.npy"))[i, 0].copy()),
    (CROP, "torch.load", lambda f, i: torch.load(f.at("volume.pt"))[i].clone()),
    (CROP, "tifffile", lambda f, i: tifffile.imread(f.at("volume.tif"))[i]),
    (CROP, "image.crop", corner),
    (CROP, "cv2.imread", lambda f, i: cv2.imread(f.large[i])[:128, :128].copy()),
    (CROP, "cv2.imread", lambda f, i: cv2.resize(cv2.imread(f.large[i]), (128, 128))),
    (CROP, "decode_image", lambda f, i: tvio.decode_image(f.large[i])[:, :128, :128]),
    ("layout unlike the reads", "across", lambda f, i: f.h5["across"][i]),
    (PARSED, "extractfile", from_tar),
    (PARSED, "ZipFile", lambda f, i: zipfile.ZipFile(f.at("all.zip")).read(str(i))),
    (PARSED, "json.load", from_json),
    (PARSED, "pickle.load", from_pickle),
    (PARSED, "row", from_csv),
    ("repeated preprocessing", "preprocess", lambda f, i: preprocess(CLOUD)[i * 99 :][:99]),
    ("repeated preprocessing", "KDTree", nearest),
    ("repeated preprocessing", "std", lambda f, i: CLOUD[i] / np.std(CLOUD, axis=0)),
    ("nested lists", "tolist", lambda f, i: torch.tensor(KEPT[i, :100].tolist())),
    ("nested lists", "LISTS", lambda f, i: np.array(LISTS[i])),
    ("nested lists", "LISTS", lambda f, i: torch.FloatTensor(LISTS[i])),
    ("Python loop", "putpixel", inverted),
    ("Python loop", "for v in", lambda f, i: bytes(255 - v for v in KEPT[i, :9].flat)),
    (EARLY, "Sharpness", enhanced_whole),
    (EARLY, "gaussian_filter", blurred_whole),
    (EARLY, "MedianBlur", lambda f, i: BLUR_FIRST(image=read_rgb(f.small[i]))["image"]),
    (EARLY, "GaussianBlur", lambda f, i: V2_EARLY(tvio.decode_image(f.small[i]))),
    (EARLY, "astype", lambda f, i: f.mapped.astype(np.float32)[i].copy()),
    ("needless copy", "astype", lambda f, i: read_rgb(f.small[i]).astype(np.uint8)),
    ("needless copy", "astype", lambda f, i: read_rgb(f.small[i]).astype("uint8") / 255),
    ("needless copy", "astype", lambda f, i: KEPT[i].astype(KEPT.dtype)),
    ("needless copy", "astype", lambda f, i: read_rgb(f.small[i]).astype("u1")[:150].copy()),
    ("needless copy", "np.array", lambda f, i: np.array(read_rgb(f.small[i]))),
    ("needless copy", "torch.tensor", lambda f, i: torch.tensor(read_rgb(f.small[i]))),
    ("needless copy", "copy", lambda f, i: read_rgb(f.small[i]).copy()),
]
SOUND = [
    part_of_h5,
    indexed_line,
    drafted,
    few_boxes,
    blurred_part,
    masked_copy,
    brightened,
    lambda f, i: f.h5["x"][i],
    lambda f, i: np.array(f.mapped[:, :, i]),
    lambda f, i: np.load(f.at("volume.npy"), mmap_mode="r")[i, 0].copy(),
    lambda f, i: torch.load(f.at("volume.pt"), mmap=True)[i].clone(),
    lambda f, i: cached_volume(f.at("volume.npz"))[i].copy(),
    lambda f, i: cv2.imread(f.large[i], cv2.IMREAD_REDUCED_COLOR_8),
    lambda f, i: f.tar.extractfile(str(i)).read(),
    lambda f, i: signal.spectrogram(np.load(f.at(f"{i}.npy")), noverlap=224)[2].mean(axis=1),
    lambda f, i: CUT_FIRST(image=read_rgb(f.small[i]))["image"],
    lambda f, i: USUAL(Image.open(f.small[i])),
    lambda f, i: read_rgb(f.small[i]).astype(np.float32),
    lambda f, i: np.array(Image.open(f.small[i]).convert("RGB")),
    lambda f, i: read_rgb(f.small[i]).astype(np.uint8, copy=False)[:150, :150].copy(),
    lambda f, i: KEPT[i].copy(),
    lambda f, i: KEPT[i].astype(np.dtype(bool)),
    lambda f, i: (KEPT[i] // 2).astype(np.int8),
    lambda f, i: np.array([KEPT[i, row] for row in range(300)]),
    lambda f, i: (torch.from_numpy(KEPT[i]), torch.tensor([i, i]), "name"),
    lambda f, i: preprocess(CLOUD[i::8] + i),
    lambda f, i: np.abs(np.fft.fft2(KEPT[i, :, :, 0] / 255)).max(axis=0),
]


@pytest.mark.parametrize(("fault", "source", "load"), SLOW)
def test_a_fault_is_named_at_its_line_and_nothing_else(fault, source, load, files, made, blamed):
    if source in ("torch.load", "across", "row") and not Gauge()._bytes_read():
        pytest.skip("this system does not count the bytes that a process reads")
    found = blamed(made(lambda i: load(files, i)))
    assert list(found) == [fault] and source in found[fault]


def test_a_whole_hdf5_array_is_noticed_without_a_count_of_reads(files, made, blamed, monkeypatch):
    monkeypatch.setattr(Gauge, "_bytes_read", lambda _: 0)
    assert list(blamed(made(lambda i: whole_h5(files, i)))) == [CROP]
    assert not blamed(made(lambda i: part_of_h5(files, i)))


@pytest.mark.parametrize("load", SOUND)
def test_sound_code_is_not_blamed(load, files, made, blamed):
    assert blamed(DataLoader(made(lambda i: load(files, i)), 4), budget=0.25) == {}


def test_the_large_buffer_of_a_network_drive_is_not_blamed(files, made, blamed, monkeypatch):
    def line(i):
        with open(files.at("volume.npy"), "rb", buffering=2**20) as file:
            file.seek(100 * i)
            return np.frombuffer(file.read(100), np.uint8)[: 10 + i].copy()

    assert blamed(made(line))
    monkeypatch.setattr(io, "DEFAULT_BUFFER_SIZE", 2**20)  # as if the system had chosen it
    assert not blamed(made(line))


def test_a_quick_read_is_not_charged_to_a_later_line(files, made, blamed, monkeypatch):
    def row(i):
        volume = np.load(files.at("volume.npy"))
        return volume[i, 0].copy()

    monkeypatch.setattr(watching, "COSTLY", 60)  # as on a machine where every line is quick
    assert "np.load" in blamed(made(row))[CROP]


def test_a_fault_is_found_through_subsets_and_shuffling(files, made, blamed):
    parts = ConcatDataset([made(lambda i: whole_h5(files, i), 40)] * 2)
    found = blamed(DataLoader(Subset(parts, range(5, 60)), 4, shuffle=True))
    assert 'file["x"][:][i]' in found[CROP]


@pytest.mark.filterwarnings("ignore:Creating a tensor from a list")
def test_lists_in_a_collate_function_are_found(made, blamed):
    def slow(pairs):
        images = [image for image, _ in pairs]
        return torch.as_tensor(images)

    def mended(pairs):
        images = [image for image, _ in pairs]
        return torch.as_tensor(np.array(images))

    pairs = made(lambda i: (KEPT[i, :40], i))
    assert "as_tensor(images)" in blamed(DataLoader(pairs, 4, collate_fn=slow))["nested lists"]
    assert blamed(DataLoader(pairs, 4, collate_fn=mended)) == {}
