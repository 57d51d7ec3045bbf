"""Lesson: a notebook's link to quick mode, the reader's images and the results file."""

import atexit
import os
import shutil
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from loaderlab import Comparison, exact
from loaderlab.course import lesson_io, machine
from loaderlab.course.locations import SAMPLE_EDITION
from loaderlab.display.notes import note
from loaderlab.system.threads import cores
from loaderlab.timing.compare import Arms, Same, check_and_time
from loaderlab.timing.comparison import Remarks
from loaderlab.timing.sameness import Answer

from . import allocator, experiments, kernel, origins, sample
from .selection import WEB_PIXELS, Needs, select

T = TypeVar("T")
QUIET_LIBRARIES = {
    "NO_ALBUMENTATIONS_UPDATE": "1",  # or importing it goes to the network
    "HF_HUB_DISABLE_PROGRESS_BARS": "1",
    "HF_HUB_DISABLE_SYMLINKS_WARNING": "1",
    "HF_HUB_VERBOSITY": "error",
}
NOTICES = "IProgress not found", "This DataLoader will create", "(?s).*TorchCodec", "'set_vital'"


@cache  # for the kernel's life, so that rerunning the set-up cell deletes nothing
def _scratch(lesson: str, parent: Path | None = None) -> Path:
    folder = tempfile.mkdtemp(prefix="loaderlab-", dir=parent or lesson_io.folder())
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)


class Lesson:
    """Sets torch and OpenCV to one thread, styles the charts, and records every comparison.

    `quick` says whether to cut rounds and sweeps, `cores` how many this process may use, and
    `scratch` is a folder that is deleted when the kernel stops. `images` is audited aloud.
    """

    def __init__(self, name: str, *, images: str | os.PathLike[str] | None = None) -> None:
        from loaderlab.display import style

        self._name = name
        self.quick = lesson_io.is_quick()
        self.cores = cores()
        self.scratch = _scratch(name)
        own = None if images is None else lesson_io.scan_for_lessons(images, self.quick)
        self._scan = own or lesson_io.given_scan()
        if own:
            print(own)
        os.environ.update(QUIET_LIBRARIES)
        # No lesson shows a progress bar, and some have more workers than cores on purpose.
        # torchvision 0.29 says that its decoders are moving, and torchdata uses an old call.
        for notice in NOTICES:
            warnings.filterwarnings("ignore", notice)
        machine.use_one_thread()
        style.apply_style()
        kernel.prepare()

    def pick(self, full: T, quick: T) -> T:
        return quick if self.quick else full

    def folder_in(self, parent: str | os.PathLike[str] | None, megabytes: int) -> Path:
        """Like `scratch`, but made inside a folder of the reader's choice, given the room."""
        place = self.scratch if parent is None else Path(parent).expanduser().absolute()
        if not place.is_dir():
            raise ValueError(f"{place}: no such folder")
        if (free := shutil.disk_usage(place).free // 10**6) < megabytes:
            raise ValueError(f"{place}: {megabytes:,} MB are needed, and {free:,} are free")
        folder = _scratch(self._name, place)
        folder.mkdir(exist_ok=True)
        return folder

    @contextmanager
    def own_file(self, path: str | os.PathLike[str] | None, example: Path) -> Iterator[Path]:
        """The reader's file, or the example. An error in the block is printed as one line.

        Example: `with lesson.own_file(FILE, example) as path: ...`
        """
        chosen = Path(os.path.expanduser(path or example))
        try:
            yield chosen
        except Exception as error:  # each library raises its own kinds
            cause = " ".join(str(error).split()) or type(error).__name__
            if not chosen.is_file():
                cause = "it is a folder" if chosen.is_dir() else "there is no such file"
            print(f"{chosen.name} cannot be used: {cause}")

    def photos(
        self,
        count: int,
        *,
        formats: Sequence[str] = ("JPEG", "PNG"),
        min_side: int = 1,
        upright: bool = False,
        at_least: int = 2,
    ) -> list[Path]:
        """Up to `count` files, the reader's if there are any. Prints what was left out, and why.

        Large files use up a budget of pixels sooner, but `at_least` are taken if there are so many.
        """
        if self._scan is not None:
            needs = Needs(tuple(formats), min_side, upright, at_least)
            copies = Path(tempfile.mkdtemp(dir=self.scratch))
            budget = int(count * WEB_PIXELS * self.pick(3.0, 0.5))
            chosen, account = select(self._scan, needs, count, budget, copies)
            print(account)
            if chosen:
                origins.remember(chosen, self._scan, copied=chosen[0].parent == copies)
                return chosen
            print("None of them suits this experiment.")
        chosen = sample.web_at_least(min_side, count)
        print(f"Using {len(chosen):,} of the course's example JPEGs.")
        return chosen

    def compare(
        self,
        id: str,
        arms: Arms,
        *,
        over: Iterable[Any] | None = None,
        per: Sequence[Any] | None = None,
        same: Same = exact,
        reported: Mapping[str, float | str] | None = None,
        budget: float | None = None,
        at_least: Mapping[str, float] | None = None,
        on: str | None = None,
        before: Callable[[], Any] | None = None,
    ) -> Comparison:
        """loaderlab.compare, recorded under `id`. docs/helpers.md has the options."""
        threads = machine.use_one_thread()
        listed = experiments.settings(self._name, id)
        items = None if over is None else list(over)
        each = [] if per is None else list(per)
        data = origins.of([items, each], self.scratch)
        if unknown := {*(reported or ()), *(at_least or ())} - set(arms):
            raise ValueError(f"`reported` or `at_least` names no version: {sorted(unknown)}")
        # A reader may have renamed or removed a version that the course's settings name.
        reported = reported or {n: claim for n, claim in listed.reported.items() if n in arms}
        at_least = at_least or {n: least for n, least in listed.at_least.items() if n in arms}
        seconds = ((listed.budget or 4.0) if budget is None else budget) / self.pick(1, 8)
        remarks = Remarks(on or data.description, reported, at_least, first_calls=False)
        result = check_and_time(
            arms,
            same,
            seconds,
            items,
            per=len(each) or 1,
            strict=not data.audited,
            before=before,
            remarks=remarks,
        )
        machine.use_one_thread()
        lesson_io.record(result, lesson=self._name, id=id, data=data.id, threads=threads)
        return result

    def compare_under(self, id: str, arms: Arms, settings: Mapping[str, Mapping[str, str]]) -> None:
        """Compare in a new process for each set of environment variables, and count page faults.

        Example: `lesson.compare_under("id", versions, {"default": {}, "reused": {NAME: VALUE}})`.
        """
        if sys.platform != "linux":
            return note("Skipped: these settings of the allocator exist only on Linux.")
        measured = {}
        for name, variables in settings.items():
            measured[name] = allocator.measure_under(variables, arms, self.pick(4.0, 0.5))
            context = {"lesson": self._name, "id": f"{id}/{name}", "data": SAMPLE_EDITION}
            lesson_io.record(measured[name][0], **context)
        note(allocator.table(measured))

    def project(
        self, id: str, seconds: Mapping[str, list[float]], same: bool, *, file: Any, **remarks: Any
    ) -> Comparison:
        """Record times that a lesson worked out itself, for a version too slow to finish."""
        kind = "identical" if same else "not the same"
        answers = dict.fromkeys(seconds, Answer(kind, kind))
        result = Comparison(seconds, answers, per=1, remarks=Remarks(**remarks, how="projected"))
        data = origins.of(file, self.scratch).id
        lesson_io.record(result, lesson=self._name, id=id, data=data, threads={"torch": 1})
        return result

    def sweep(
        self,
        id: str,
        arms_for: Callable[[Any], Arms],
        values: Iterable[Any],
        label: str,
        *,
        per: Sequence[Any] | None = None,
        same: Same = exact,
        reported: float | None = None,
        cost_per: str | None = None,
        budget: float | None = None,
        title: str = "",
    ) -> dict[Any, Comparison]:
        """Compare `arms_for(value)` at each value, and chart times and speed-ups against `label`.

        With `cost_per`, such as "MB", times are divided by the value.
        """
        from . import speedups

        listed = experiments.settings(self._name, id)
        if self.quick and listed.quick_values:
            values = listed.quick_values
        if budget is None:
            budget = listed.budget or 1.5
        results = {
            value: self.compare(f"{id}/{value}", arms_for(value), per=per, same=same, budget=budget)
            for value in values
        }
        speedups.sweep(results, label, reported, cost_per, title)
        return results
