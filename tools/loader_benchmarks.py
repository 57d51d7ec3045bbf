"""image_loader against other pipelines, as Markdown tables for docs/results.md."""

import cProfile
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import peers
import psutil
import simplejpeg
import torch
from refresh import markdown_table

from helpers import sample
from loaderlab import Comparison, Shards, compare, different, image_loader, pack, read_rgb
from loaderlab.course import machine
from loaderlab.display.units import ratio_with_interval
from loaderlab.timing.statistics import interval

MODES = ("evaluation", "training")
USUAL_PEERS: dict[str, Callable[..., peers.Epoch]] = {
    "usual": peers.usual,
    "torchvision v2": peers.torchvision_v2,
    "albumentations": peers.albumentations,
}


KINDS = ("web", "camera")  # of sample files: web-size, and 12 megapixels
STAGES = {  # the functions whose times, added up, make each stage
    "reading the cache": ["get", "identify"],
    "finding the restart intervals": ["crop_by_intervals"],
    "decoding": ["_decode_cropped", "decode_samples"],
    "resizing": ["resize"],
    "normalising": ["finish"],
}


def _files(kind: str) -> list[Path]:
    """Whole batches, since some peers drop a short one."""
    return sample.web()[:256] if kind == "web" else (sample.camera() * 6)[:32]


@contextmanager
def _one_core() -> Iterator[None]:
    """Some peers start threads whatever they are told. Those inherit this."""
    machine.use_one_thread()
    process = psutil.Process()
    if not hasattr(process, "cpu_affinity"):  # macOS
        yield
        return
    cores = process.cpu_affinity()
    process.cpu_affinity(cores[-1:])
    try:
        yield
    finally:
        process.cpu_affinity(cores)


def _compare_epochs(epochs: dict[str, peers.Epoch], budget: float) -> Comparison:
    def drain(epoch: peers.Epoch) -> None:
        for _ in epoch():
            pass

    versions = {name: partial(drain, epoch) for name, epoch in epochs.items()}
    return compare(versions, same=different("checked apart", measure=False), budget=budget)


def _ours(files: Any, mode: str, **options: Any) -> peers.Epoch:
    loader = image_loader(files, train=mode == "training", **options)
    for _ in range(8 if "cache_dir" in options else 0):  # training wants several scales of a file
        list(loader)
    return loader.__iter__


def _packed(paths: list[Path], folder: Path, short_side: int | None = None) -> Shards:
    pack(paths, folder, short_side=short_side)
    return Shards(folder)


def _print(corner: str, columns: dict[str, dict[str, str]]) -> None:
    names = dict.fromkeys(name for column in columns.values() for name in column)
    rows = [(name, *(column.get(name, "-") for column in columns.values())) for name in names]
    print(f"\n{markdown_table([(corner, *columns), *rows])}\n", flush=True)


def _speedups(result: Comparison) -> dict[str, str]:
    return {name: ratio_with_interval(result.speedup(name)) for name in result.rivals}


def _smallest_decode(path: Path) -> np.ndarray:
    return simplejpeg.decode_jpeg(path.read_bytes(), min_height=1, min_width=1)


@_one_core()
def loader(folder: Path, kinds: Sequence[str] = KINDS) -> None:
    """Against the usual pipeline and its usual remedies, with two yardsticks."""
    columns = {}
    for kind in kinds:
        paths = _files(kind)
        shards = _packed(paths, folder / kind)
        shrunk = _packed(paths, folder / "shrunk", 512) if kind == "camera" else None
        for mode in MODES:
            epochs = {name: make(paths, mode) for name, make in USUAL_PEERS.items()}
            if (kind, mode) == ("camera", "evaluation"):
                epochs["Pillow + draft"] = peers.usual(paths, mode, draft=True)
            epochs["image_loader"] = _ours(paths, mode)
            epochs["image_loader, packed"] = _ours(shards, mode)
            if shrunk:
                epochs["image_loader, `short_side=512`"] = _ours(shrunk, mode)
            epochs["image_loader, cached"] = _ours(paths, mode, cache_dir=folder / "cache")
            epochs["*decoding alone*"] = partial(map, read_rgb, paths)
            epochs["*decoding alone, at 1/8*"] = partial(map, _smallest_decode, paths)
            columns[f"{kind}, {mode}"] = _speedups(_compare_epochs(epochs, 30))
    _print("Over the usual pipeline", columns)


@_one_core()
def packing(folder: Path, kinds: Sequence[str] = KINDS) -> None:
    """Packed against unpacked. compare checks that their batches are identical."""

    def first_epoch(loader: Any) -> Iterator[Any]:
        loader.set_epoch(0)
        return iter(loader)

    columns = {}
    for kind in kinds:
        paths, draws = (sample.web(), 1) if kind == "web" else (sample.camera(), 16)
        shards, column = _packed(paths, folder / kind), {}
        for mode in MODES:
            train = mode == "training"
            order = list(range(len(paths))) * (draws if train else 1)  # the gain depends on the box
            versions = {
                name: partial(first_epoch, image_loader(files, train=train, sampler=order))
                for name, files in (("unpacked", paths), ("packed", shards))
            }
            result = compare(versions, budget=45 if train else 20)
            speedup = ratio_with_interval(result.speedup("packed"))
            column[mode] = f"{speedup}, {result.answer('packed').text}"
        tars = sum(path.stat().st_size for path in (folder / kind).iterdir())
        column["bytes, tar included"] = f"{tars / sum(p.stat().st_size for p in paths):.3f}x"
        columns[kind] = column
    _print("Packed over unpacked", columns)


def _psnr(epoch: peers.Epoch, paths: list[Path]) -> str:
    """The median, against Pillow's resize of the whole picture to 224 x 224."""
    ours, theirs = (
        torch.cat([torch.tensor(np.array(batch)) for batch in each()])
        for each in (epoch, peers.usual(paths, "whole"))
    )
    errors = ((ours - theirs) * torch.tensor(peers.STD).view(3, 1, 1)).square().mean((1, 2, 3))
    return f"{-10 * np.log10(float(errors.median()) + 1e-10):.0f} dB"


@_one_core()
def specialists(folder: Path, kinds: Sequence[str] = KINDS) -> None:
    """Packed training against the libraries that people pick for speed."""
    columns, makers = {}, peers.specialists(folder)
    for kind in kinds:
        paths = _files(kind)
        epochs = {"image_loader, packed": _ours(_packed(paths, folder / kind), "training")}
        epochs["image_loader"] = _ours(paths, "training")
        epochs |= {name: make(paths, "training") for name, make in makers.items()}
        result = _compare_epochs(epochs, 40)
        columns[f"{kind}: time"] = {
            name: ratio_with_interval(interval([1 / ratio for ratio in result.ratios(name)]))
            for name in result.rivals
        }
        fidelity = {
            name: _psnr(make(paths[:32], "whole"), paths[:32]) for name, make in makers.items()
        }
        columns[f"{kind}: PSNR"] = fidelity
    _print("Training, against image_loader on packed files", columns)


def workers(folder: Path) -> None:
    """Two on each side: persistent, spawned workers, or else threads."""
    machine.use_one_thread()
    columns, paths = {}, sample.web()[:512]
    shards, spawned = _packed(paths, folder / "web"), {"workers": 2, "start_method": "spawn"}
    for mode in MODES:
        epochs = {name: make(paths, mode, 2) for name, make in USUAL_PEERS.items()}
        epochs["image_loader"] = _ours(paths, mode, **spawned)
        epochs["image_loader, threads"] = _ours(paths, mode, threads=2)
        epochs["image_loader, packed"] = _ours(shards, mode, **spawned)
        epochs["image_loader, cached"] = _ours(paths, mode, cache_dir=folder / "cache", **spawned)
        columns[mode] = _speedups(_compare_epochs(epochs, 30))
    _print("Over the usual pipeline", columns)


@_one_core()
def portable(folder: Path) -> None:
    """For a processor on which torch has no vector code. Set ATEN_CPU_CAPABILITY=default."""
    columns, paths = {}, _files("web")
    for mode in MODES:
        epochs = {"usual": peers.usual(paths, mode), "image_loader": _ours(paths, mode)}
        columns[mode] = _speedups(_compare_epochs(epochs, 30))
    _print(f"Over the usual pipeline, with {torch.backends.cpu.get_cpu_capability()}", columns)


def _milliseconds_by_stage(epoch: peers.Epoch, images: int) -> dict[str, str]:
    profiler, repeats = cProfile.Profile(), 3
    with profiler:
        for _ in range(repeats):
            for _ in epoch():
                pass
    seconds = defaultdict[str, float](float)
    for entry in profiler.getstats():
        if not isinstance(entry.code, str) and "loaderlab" in entry.code.co_filename:
            seconds[entry.code.co_name] += entry.totaltime
    seconds["_decode_cropped"] -= seconds["crop_by_intervals"]  # which it calls
    stages = {stage: sum(seconds[name] for name in names) for stage, names in STAGES.items()}
    total = sum(entry.inlinetime for entry in profiler.getstats())
    stages |= {"all else": total - sum(stages.values()), "total": total}
    return {
        stage: f"{1000 * s / repeats / images:.2f}" if s else "-" for stage, s in stages.items()
    }


@_one_core()
def profile(folder: Path) -> None:
    """Where a training image's time goes. The profiler adds a little to each Python call."""
    columns = {}
    for kind in KINDS:
        paths = _files(kind)
        epochs = {"files": _ours(paths, "training")}
        epochs["packed"] = _ours(_packed(paths, folder / kind), "training")
        if kind == "web":
            epochs["cached"] = _ours(paths, "training", cache_dir=folder / "cache")
        for name, epoch in epochs.items():
            columns[f"{kind}, {name}"] = _milliseconds_by_stage(epoch, len(paths))
    _print("Milliseconds for each image", columns)


PARTS = loader, portable, packing, profile, workers, specialists
