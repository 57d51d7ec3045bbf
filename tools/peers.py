"""The pipelines that image_loader is compared with. Each makes normalised float32 batches of 32.

Each is given the files and a mode, and returns a function that starts an epoch. In the mode
"whole" it resizes the entire picture to 224 x 224, so that its pixels can be compared.
"""

import os
import tarfile
from collections.abc import Callable, Iterable
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import cv2
import torch
from PIL import Image
from torch.utils.data import DataLoader, Dataset
from torchvision import io, transforms
from torchvision.transforms import v2

from loaderlab import by_value

MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
Epoch = Callable[[], Iterable[Any]]
os.environ.update(NO_ALBUMENTATIONS_UPDATE="1", TF_CPP_MIN_LOG_LEVEL="3")


class Photos(Dataset):
    def __init__(self, paths: list[Path], load: Callable[[Path], Any]) -> None:
        self.paths, self.load = paths, load

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, index: int) -> Any:
        cv2.setNumThreads(0)  # in a worker too
        return self.load(self.paths[index])


def _loader(paths: list[Path], load: Callable[[Path], Any], mode: str, workers: int) -> Epoch:
    options: dict[str, Any] = {"multiprocessing_context": "spawn", "persistent_workers": True}
    dataset = by_value(Photos(paths, load)) if workers else Photos(paths, load)
    options = {"num_workers": workers, **options} if workers else {}
    return DataLoader(dataset, 32, mode == "training", **options).__iter__


def _geometry(library: Any, mode: str) -> list[Any]:
    return {
        "training": [library.RandomResizedCrop(224), library.RandomHorizontalFlip()],
        "evaluation": [library.Resize(256), library.CenterCrop(224)],
        "whole": [library.Resize((224, 224))],
    }[mode]


def usual(paths: list[Path], mode: str, workers: int = 0, draft: bool = False) -> Epoch:
    finish = [transforms.ToTensor(), transforms.Normalize(MEAN, STD)]
    steps = transforms.Compose([*_geometry(transforms, mode), *finish])

    def load(path: Path) -> Any:
        with Image.open(path) as image:
            if draft:
                image.draft("RGB", (256, 256))
            return steps(image.convert("RGB"))

    return _loader(paths, load, mode, workers)


def torchvision_v2(paths: list[Path], mode: str, workers: int = 0) -> Epoch:
    finish = [v2.ToDtype(torch.float32, scale=True), v2.Normalize(MEAN, STD, inplace=True)]
    steps = v2.Compose([*_geometry(v2, mode), *finish])
    return _loader(paths, lambda path: steps(io.decode_image(str(path), "RGB")), mode, workers)


def albumentations(paths: list[Path], mode: str, workers: int = 0) -> Epoch:
    import albumentations as A

    geometry: dict[str, list[Any]] = {
        "training": [A.RandomResizedCrop((224, 224)), A.HorizontalFlip()],
        "evaluation": [A.SmallestMaxSize(256), A.CenterCrop(224, 224)],
        "whole": [A.Resize(224, 224)],
    }
    steps = A.Compose([*geometry[mode], A.Normalize(MEAN, STD), A.ToTensorV2()])

    def load(path: Path) -> Any:
        return steps(image=cv2.imread(str(path), cv2.IMREAD_COLOR_RGB))["image"]

    return _loader(paths, load, mode, workers)


def dali(paths: list[Path], mode: str, careful: bool) -> Epoch:
    from nvidia.dali import fn, pipeline_def

    # Nothing is prefetched, or it would work on the other versions' time.
    @pipeline_def(batch_size=32, num_threads=1, device_id=None, prefetch_queue_depth=1)
    def pipeline() -> Any:
        training, options = mode == "training", {"use_fast_idct": not careful}
        data, _ = fn.readers.file(
            files=list(map(str, paths)), random_shuffle=training, initial_fill=32
        )
        if training:
            images = fn.decoders.image_random_crop(data, random_area=[0.08, 1], **options)
        else:
            images = fn.decoders.image(data, **options)
        images = fn.resize(images, size=[224, 224], antialias=careful)
        mean, std = ([255 * value for value in values] for values in (MEAN, STD))
        mirror = fn.random.coin_flip() if training else 0
        return fn.crop_mirror_normalize(images, mean=mean, std=std, mirror=mirror)

    built = pipeline(exec_async=False, exec_pipelined=False, exec_dynamic=False)
    return lambda: (built.run()[0].as_array() for _ in range(len(paths) // 32))


def tf_data(paths: list[Path], mode: str, careful: bool) -> Epoch:
    import tensorflow as tf

    with Image.open(paths[0]) as first:  # one scale for the whole set, which all its boxes allow
        ratio = 4 if min(first.size) >= 3000 else 1
    rough = {} if careful else {"dct_method": "INTEGER_FAST", "fancy_upscaling": False}

    def load(path: Any) -> Any:
        data = tf.io.read_file(path)
        corner, extent = [0, 0, 0], tf.image.extract_jpeg_shape(data)
        if mode == "training":
            corner, extent, _ = tf.image.sample_distorted_bounding_box(
                extent, tf.zeros([1, 0, 4]), min_object_covered=0, area_range=(0.08, 1),
                max_attempts=10, use_image_if_no_bounding_boxes=True,
            )  # fmt: skip
        window = tf.concat([corner[:2], extent[:2]], 0) // ratio
        image = tf.io.decode_and_crop_jpeg(data, window, channels=3, ratio=ratio, **rough)
        image = tf.image.resize(image, (224, 224), antialias=careful)
        image = tf.image.random_flip_left_right(image) if mode == "training" else image
        return (image - 255 * tf.constant(MEAN)) * (1 / (255 * tf.constant(STD)))

    files = tf.data.Dataset.from_tensor_slices(list(map(str, paths)))
    batches = (files.shuffle(len(paths)) if mode == "training" else files).map(load).batch(32)
    return lambda: (batch.transpose(0, 3, 1, 2) for batch in batches.as_numpy_iterator())


def turbo(paths: list[Path], mode: str, careful: bool, folder: Path) -> Epoch:
    import turboloader

    archive = folder / f"{mode}-{careful}-{paths[0].parent.name}.tar"
    with tarfile.open(archive, "w", format=tarfile.USTAR_FORMAT, dereference=True) as tar:
        for number, path in enumerate(paths):
            tar.add(path, f"{number:05}.jpg")
    loader = turboloader.DataLoader(
        str(archive), batch_size=32, num_workers=1, image_size=224, output_format="pytorch",
        transform=turboloader.ImageNetNormalize(), antialias=careful,
        shuffle=mode == "training", train_aug=mode == "training",
    )  # fmt: skip
    return lambda: (images for images, _ in loader)


def specialists(folder: Path) -> dict[str, Callable[[list[Path], str], Epoch]]:
    """Those that are installed: at their fastest, and with the settings nearest to Pillow's."""
    makers: dict[str, tuple[str, Callable[..., Epoch]]] = {
        "DALI": ("nvidia.dali", dali),
        "tf.data": ("tensorflow", tf_data),
        "turboloader": ("turboloader", partial(turbo, folder=folder)),
    }
    found: dict[str, Callable[[list[Path], str], Epoch]] = {}
    for name, (module, make) in makers.items():
        if not (find_spec(module.partition(".")[0]) and find_spec(module)):
            print(f"{name} is not installed, and is left out.")
            continue
        found[f"{name}, fastest"] = partial(make, careful=False)
        found[f"{name}, antialiased"] = partial(make, careful=True)
    return found
