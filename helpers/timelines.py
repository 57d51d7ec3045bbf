"""Charts of where the time went: in the stages of a pipeline, in threads and in workers."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from loaderlab.display import units

from .charts import spans

Stages = Mapping[str, Callable[[Any], Any]]


def _stage_seconds(pipeline: Callable[..., Iterable[Any]], stages: Stages) -> list[float]:
    spent = dict.fromkeys(stages, 0.0)

    def timed(name: str, given: Any) -> Any:
        start, result = time.perf_counter(), stages[name](given)
        spent[name] += time.perf_counter() - start
        return result

    for _ in pipeline(**{name: partial(timed, name) for name in stages}):
        pass
    return [spent[name] for name in stages]


def stages(
    pipeline: Callable[..., Iterable[Any]],
    versions: Mapping[str, Stages],
    title: str,
    per: tuple[int, str],
    rounds: int = 7,
) -> None:
    """Time each stage of each version, which `pipeline` takes as keyword arguments.

    Example: `stages(epoch, {"usual": {"decode": f, "resize": g}}, title, per=(64, "image"))`.
    """
    seconds = [[_stage_seconds(pipeline, one) for one in versions.values()] for _ in range(rounds)]
    rows = {}
    for name, times in zip(versions, 1000 * np.median(seconds, axis=0) / per[0], strict=True):
        ends, labels = times.cumsum(), map(units.three_figures, times)
        rows[name] = list(zip(ends - times, ends, versions[name], labels, strict=True))
    spans(rows, f"time for one {per[1]} (ms)", title)


def timeline(log: Sequence[Mapping[str, Any]], title: str, limit: float | None = None) -> None:
    """Workers above the training loop. `limit` is the end of the time axis, in milliseconds.

    Example: `timeline(loaders.train(loader, step), title)`.
    """
    origin = min(entry["loading"][0] for entry in log)  # after the workers have started
    rows: dict[str, list[Any]] = {f"worker {n}": [] for n in sorted({e["worker"] for e in log})}
    rows["training loop"] = []
    for entry in log:
        for kind in ("loading", "waiting", "step"):
            row = f"worker {entry['worker']}" if kind == "loading" else "training loop"
            start, stop = (1000 * (moment - origin) for moment in entry[kind])
            rows[row].append((start, stop, kind, entry["batch"] if kind == "loading" else ""))
    label = f"time since loading began (ms). The whole epoch took {stop:,.0f} ms."
    spans(rows, label, title, limit=limit)


def turns(loaders: Mapping[str, Iterable[Any]], title: str) -> None:
    """50 ms of batches of tiny `Timed` samples. One that took 20 times the usual was waiting."""
    rows = {}
    for name, loader in loaders.items():
        times = 1000 * np.array([records[:, 2:].numpy() for _, records in loader])
        times -= times[:, 0, 0].max() + 100  # once all are under way
        longest = 20 * np.median(np.diff(times))
        for number, batch in enumerate(times, 1):
            rows[f"{name} {number}"] = [
                (start, stop, "working" if stop - start < longest else "waiting")
                for start, stop in batch
            ]
    spans(rows, "time (ms)", title, limit=50)
