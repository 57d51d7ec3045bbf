"""Account for one process's time: what came before its steady loop, and what that loop did."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from statistics import fmean, median

from .probe import events
from .probe.lines import Where
from .recording import Events, LoaderRecord, Recording

FEWEST_STEPS = 6
WARM_UP_STEPS = 10  # only among a loader's first ones is a slow step taken for warm-up
SHORTEST_STEP = 0.002  # seconds. A shorter one cannot be told from a loop that only drops batches
SHORTEST_SKIP = 10  # batches


@dataclass(eq=False)
class Cycle:
    """The wait for one batch, and the step that followed it."""

    loader: str
    pass_number: int
    line: Where  # that opened the pass
    began: float
    starting: float  # the seconds of the wait in which workers started or stopped
    waiting: float  # the rest of the wait
    step: float
    holds_old_batches: bool
    gradients: bool
    ends_pass: bool

    @property
    def seconds(self) -> float:
        return self.starting + self.waiting + self.step


def _cycles(waits: Sequence[events.Wait], recording: Recording, process: Events) -> list[Cycle]:
    """A Cycle for each batch. Every call of a loader, and every gap between two, goes into one."""
    idle = dict(process.of(events.DeviceIdle))
    starts = {name: record.start_seconds() for name, record in recording.loaders.items()}
    passes, opening = Counter[str](), defaultdict[str, float](float)
    lines: dict[str, Where] = {}
    newest: dict[str, Cycle] = {}
    cycles: list[Cycle] = []
    for before, wait in pairwise([waits[0], *waits]):
        name, seconds = wait.loader, min(wait.seconds, idle.get(wait.began, wait.seconds))
        if cycles:  # a GPU that was busy during the wait was still doing the step
            cycles[-1].step += max(wait.began - before.ended, 0) + wait.seconds - seconds
        if wait.kind == events.OPEN:
            passes[name] += 1
            lines[name] = wait.line
            opening[name] += seconds
        elif wait.kind == events.BATCH:
            began, seconds = wait.began - opening[name], seconds + opening.pop(name)
            due = [start for start in starts[name] if start < wait.ended]
            starting = min(sum(map(starts[name].pop, due)), seconds)
            times = began, starting, seconds - starting, 0.0
            where = name, passes[name], lines.get(name, "")
            newest[name] = Cycle(
                *where, *times, wait.holds_old_batches, wait.gradients, ends_pass=False
            )
            cycles.append(newest[name])
        elif name in newest:
            newest[name].ends_pass |= wait.kind == events.END
            record = recording.loaders[name]
            if record.workers and (wait.kind == events.STOP or not record.persistent):
                newest[name].starting += seconds
            else:
                newest[name].waiting += seconds
    return cycles


def cycles_of(record: LoaderRecord, cycles: Iterable[Cycle]) -> list[Cycle]:
    return [cycle for cycle in cycles if cycle.loader == record.description.loader]


def passes_of(cycles: Iterable[Cycle]) -> list[list[Cycle]]:
    """The cycles of each pass over a loader, in the order in which the passes began."""
    passes = defaultdict(list)
    for cycle in cycles:
        passes[cycle.loader, cycle.pass_number].append(cycle)
    return list(passes.values())


def _peeks(cycles: list[Cycle]) -> list[Cycle]:
    """The short looks at a loader that come before the first real pass."""
    for number, batches in enumerate(passes := passes_of(cycles)):
        if len(batches) > events.LONGEST_PEEK or batches[-1].ends_pass:
            is_the_loop = number >= FEWEST_STEPS  # such as next(iter(loader)) in each step
            return [] if is_the_loop else [cycle for peek in passes[:number] for cycle in peek]
    return []


def _validation_first(cycles: list[Cycle]) -> list[Cycle]:
    """What ran without gradients before training began, if it did begin."""
    return next((cycles[:number] for number, cycle in enumerate(cycles) if cycle.gradients), [])


def _skipped(cycles: list[Cycle]) -> list[Cycle]:
    """Long runs of one loader's batches with no step, where others were given a real one."""
    runs = [list(run) for _, run in groupby(cycles, lambda cycle: cycle.step > SHORTEST_STEP)]
    steps = [c.step for run in runs if len(run) > 4 for c in run if c.step > SHORTEST_STEP]
    if not steps:
        return []
    longest = min(SHORTEST_STEP, median(steps) / 20)
    skipped = []
    for is_brief, group in groupby(cycles, lambda cycle: cycle.step < longest):
        run = list(group)
        if is_brief and len(run) >= SHORTEST_SKIP:
            skipped += run
    return skipped


def _warm_up(cycles: list[Cycle], record: LoaderRecord) -> list[Cycle]:
    """One loader's first step, any slow ones just after it, and what was loaded meanwhile."""
    if len(cycles) < 2:
        return cycles
    half = len(cycles) // 2
    usual = fmean(cycle.step for cycle in cycles[half:])
    early = cycles[: min(half, WARM_UP_STEPS)]
    count = 1 + max(
        (n for n, cycle in enumerate(early) if cycle.step > 3 * usual + 0.01), default=0
    )
    if record.workers and (interval := record.delivery_seconds()) > usual:
        # The workers cannot keep up, so the batches that they had ready would look free.
        ready = int(sum(cycle.step for cycle in cycles[:count]) / interval)
        count += min(record.workers - 1 + ready, record.starts[-1].prefetched)
    return cycles[:count]


def _one_off_pause(cycles: list[Cycle]) -> list[Cycle]:
    """A step that is unlike all the others, such as the building of a model between two passes."""
    if len(cycles) < FEWEST_STEPS:
        return []
    *_, second, longest = sorted(cycles, key=lambda cycle: cycle.step)
    total = sum(cycle.seconds for cycle in cycles)
    return [longest] if longest.step > max(10 * second.step, total / 10) else []


def _without(cycles: list[Cycle], *others: list[Cycle]) -> list[Cycle]:
    left_out = set[Cycle]().union(*others)
    return [cycle for cycle in cycles if cycle not in left_out]


class Timeline:
    """The loop of one process. Each of its cycles is in one of the four lists.

    Attributes:
        on_main_thread: False if the loaders were used only by other threads.
        peeks, skipped, warm_up, steady: The cycles.
    """

    def __init__(self, recording: Recording, pid: int) -> None:
        self.pid = pid
        self.events = recording.processes[pid]
        waits = sorted(self.events.of(events.Wait), key=lambda wait: wait.began)
        on_main_thread = [wait for wait in waits if wait.on_main_thread]
        self.on_main_thread = any(wait.kind == events.BATCH for wait in on_main_thread)
        cycles = _cycles(on_main_thread if self.on_main_thread else waits, recording, self.events)
        self.peeks = _peeks(cycles)
        self.peeks += _validation_first(_without(cycles, self.peeks))
        self.skipped: list[Cycle] = []
        self.warm_up: list[Cycle] = []
        # Nothing shows when the last step ended.
        self.loop, self.last = _without(cycles[:-1], self.peeks), cycles[-1]
        for name in {cycle.loader for cycle in self.loop}:
            own = cycles_of(recording.loaders[name], self.loop)
            self.skipped += _skipped(own)
            self.warm_up += _warm_up(_without(own, self.skipped), recording.loaders[name])
        self.warm_up += _one_off_pause(_without(self.loop, self.skipped, self.warm_up))
        self.steady = _without(self.loop, self.skipped, self.warm_up)
        self.seconds = sum(cycle.seconds for cycle in self.steady)

    @property
    def setting(self) -> events.Setting:
        return self.events.of(events.Setting)[-1]

    def waiting(self, loader: str | None = None) -> float | None:
        """The share of the steady loop that waited for this loader, or for any. None if unknown."""
        if len(self.steady) < FEWEST_STEPS or not self.on_main_thread:
            return None
        cycles = (cycle for cycle in self.steady if loader in (None, cycle.loader))
        return sum(cycle.starting + cycle.waiting for cycle in cycles) / self.seconds

    def step_seconds(self, loader: str | None = None) -> float:
        return fmean([cycle.step for cycle in self.steady if loader in (None, cycle.loader)] or [0])

    def takes_no_step(self) -> bool:
        """It may be a test of the loader alone, or a job that is skipping batches to resume."""
        stepping = sum(cycle.step for cycle in self.steady)
        return self.step_seconds() < SHORTEST_STEP / 2 and stepping < self.seconds / 100

    def has_gradients(self) -> bool:
        return any(cycle.gradients for cycle in (*self.loop, self.last))

    def busiest_loader(self) -> str:
        """The one that the loop spends most time with, which is usually the one for training."""
        seconds = defaultdict[str, float](float)
        for cycle in (*self.loop, self.last):
            seconds[cycle.loader] += cycle.seconds
        return max(seconds, key=seconds.__getitem__)


def timelines(recording: Recording) -> list[Timeline]:
    """One for each process that has taken a batch."""
    return [
        Timeline(recording, pid)
        for pid, process in sorted(recording.processes.items())
        if process.of(events.Setting)
        and any(w.kind == events.BATCH for w in process.of(events.Wait))
    ]
