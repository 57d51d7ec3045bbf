"""Compare versions under settings of the memory allocator, which are read when a process starts."""

import multiprocessing
import os
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor
from typing import Any
from unittest import mock

from loaderlab import Comparison, by_value, compare
from loaderlab.course import machine
from loaderlab.display import units

from . import counters

Versions = Mapping[str, Callable[[], Any]]
Measured = tuple[Comparison, dict[str, int]]  # with each version's page faults in one call


def faults_in(function: Callable[[], Any]) -> int:
    """The page faults of one call. Example: `faults_in(array.copy)`."""
    before = counters.page_faults()
    function()
    return counters.page_faults() - before


def _measure(versions: Versions, budget: float) -> Measured:
    machine.use_one_thread()
    result = compare(versions, budget=budget)
    return result, {name: faults_in(version) for name, version in versions.items()}


def measure_under(variables: Mapping[str, str], versions: Versions, budget: float) -> Measured:
    """In a new process that has these environment variables."""
    spawn = multiprocessing.get_context("spawn")
    with mock.patch.dict(os.environ, variables), ProcessPoolExecutor(1, spawn) as process:
        return process.submit(_measure, by_value(versions), budget).result()


def table(measured: Mapping[str, Measured]) -> str:
    rows = [("memory", "version", "page faults", "time", "speed-up (95%)")]
    for setting, (result, faults) in measured.items():
        for name, count in faults.items():
            gain = units.ratio_with_interval(result.speedup(name))
            figures = f"{count:,}", units.duration(result.seconds(name))
            rows.append((setting, name, *figures, gain if name in result.rivals else "baseline"))
    return units.table(rows, right=[2, 3])
