"""The report on a whole job: one verdict, the account of its time, its faults and its loaders."""

import os
from collections.abc import Iterator
from statistics import fmean

from ..display.units import counted, duration, three_figures
from . import account
from .advice import Pace
from .findings import Finding, each_once, find_faults
from .job import KEPT_FOLDER, NOT_KEPT, Outcome
from .loop_findings import find_loop_faults
from .probe import events
from .processor import starved_workers
from .recording import LoaderRecord, Recording
from .report import fault_lines, make_diagnosis, wrapped
from .saved import Figures
from .source import shown
from .summary import Summary, samples_in_a_batch
from .timeline import FEWEST_STEPS, Timeline, cycles_of, timelines

INPUT_BOUND = 0.13  # the share of waiting at which free loading would gain 1.15 times
CLEAR_GAP = 0.25  # between two ranks' shares of waiting
MOST_LOADERS, MOST_FILES = 3, 20


def _samples_a_second(timeline: Timeline, recording: Recording) -> float:
    sizes = {
        name: samples_in_a_batch(record) or fmean([wait.rows for wait in record.batches] or [0])
        for name, record in recording.loaders.items()
    }
    return sum(sizes[cycle.loader] for cycle in timeline.steady) / (timeline.seconds or 1)


def _kept_lines(recording: Recording) -> Iterator[str]:
    files = sorted(set(recording.of(events.Kept)))
    if kept := [file for file in files if file.copy]:
        yield f"\nThe job changed or deleted {counted(len(kept), 'file')}. The old ones are kept:"
        yield from (f"  {path} -> {os.path.relpath(copy)}" for path, copy in kept[:MOST_FILES])
        if kept[MOST_FILES:]:
            yield f"  and {len(kept) - MOST_FILES:,} more, under {KEPT_FOLDER}"
        yield NOT_KEPT
    for file in (file for file in files if not file.copy):
        yield f"\nThe job opened {file.path} for writing. It is over 1 GiB, so it was NOT kept."


class JobReport:
    """`figures` are what `--out` saves, and `text()` is what the command prints."""

    def __init__(self, outcome: Outcome) -> None:
        self._outcome = outcome
        self._recording = outcome.recording
        # The rank that waits most holds up the others, so its loop is the one to judge.
        self._loops = sorted(timelines(self._recording), key=lambda loop: -(loop.waiting() or -1))
        self.saw_a_loop = bool(self._loops)
        self.figures = self._figures() if self._loops else Figures()

    def _records(self, loop: Timeline) -> list[LoaderRecord]:
        """The loaders that gave this loop a batch. The one that it waited for most comes first."""
        records = (self._recording.loaders[each.loader] for each in loop.events.of(events.Loader))
        used = [record for record in records if record.batches]
        return sorted(used, key=lambda record: -(loop.waiting(record.description.loader) or 0))

    def _findings(self) -> list[Finding]:
        found: list[Finding] = []
        for loop in self._loops:
            for loader in loop.events.of(events.Loader):
                record = self._recording.loaders[loader.loader]
                found += [*find_loop_faults(record, loop), *find_faults(record)]
        judged = self._loops[0]
        if (judged.waiting() or 0) > INPUT_BOUND:
            busiest = [self._recording.loaders[loop.busiest_loader()] for loop in self._loops]
            found += starved_workers(busiest, judged.setting.busy_threads, self._outcome.load)
        return each_once(found)

    def _figures(self) -> Figures:
        loop = self._loops[0]
        judged = loop.waiting() is not None and not self._seconds_unused()
        # A forked rank has no Process of its own.
        processes = loop.events.of(events.Process) or self._recording.of(events.Process)
        ranks = [each for each in self._loops if each is loop or each.setting.rank is not None]
        rate = sum(_samples_a_second(rank, self._recording) for rank in ranks)
        return Figures(
            waiting=loop.waiting() if judged else None,
            steps=len(loop.steady),
            step_seconds=loop.step_seconds() if judged else None,
            samples_per_second=rate if judged and rate else None,
            slowest_rank=loop.setting.rank if self._is_held_up() else None,
            interpreter=f"{processes[-1].interpreter} ({loop.setting.versions})",
            device=loop.setting.device,
            seconds=account.account(self._outcome, loop),
            findings=self._findings(),
        )

    def _seconds_unused(self) -> float:
        """Since the last batch, if the job was still running and that is most of the watch."""
        loop = self._loops[0]
        unused = self._outcome.ended - loop.last.began - loop.last.seconds
        return unused if self._outcome.status is None and unused > 2 * loop.seconds + 5 else 0

    def _ranks(self) -> list[tuple[int, float]]:
        """Each rank with its share of waiting, the largest first."""
        pairs = ((loop.setting.rank, loop.waiting()) for loop in self._loops)
        return [(rank, share) for rank, share in pairs if rank is not None and share is not None]

    def _is_held_up(self) -> bool:
        """Even ranks that are nearly alike can differ much in waiting, so look at loading too."""
        shares = [share for _, share in self._ranks()] or [0]
        records = (self._recording.loaders[loop.busiest_loader()] for loop in self._loops)
        slowest, *others = [record.delivery_seconds() for record in records]
        return shares[0] > shares[-1] + CLEAR_GAP and slowest >= 1.5 * min(others)

    def _verdict(self) -> Iterator[str]:
        loop, figures = self._loops[0], self.figures
        if not loop.on_main_thread:
            yield "The loader is read by a thread other than the main one, so loaderlab cannot tell"
            yield "whether training waits for it."
        elif unused := self._seconds_unused():
            yield f"There is no verdict, because no loader was used in the last {duration(unused)}."
            yield "The job may keep its batches, as itertools.cycle does, or it may be stuck."
        elif figures.waiting is None:
            yield f"There is too little data for a verdict. That needs {FEWEST_STEPS} steady steps,"
            yield f"and the loop took {figures.steps}."
        else:
            yield f"loaderlab watched the steady loop for {duration(loop.seconds)}."
            yield f"It spent {figures.waiting:.0%} of that time waiting for data."
            if loop.takes_no_step():
                yield "The loop does almost nothing with its batches. If it is dropping them"
                yield "in order to resume, skip their indices in the sampler instead."
            elif not loop.has_gradients():
                yield "Gradients were off, so this is validation or inference, and not training."
            elif figures.waiting > INPUT_BOUND:
                yield "The job is input-bound: faster loading would make it faster."
            else:
                yield "The job is not input-bound: faster loading would gain little."

    def _details(self) -> Iterator[str]:
        figures, ranks = self.figures, self._ranks()
        if len(ranks) > 1:
            (slowest, most), *_, (quickest, least) = ranks
            if figures.slowest_rank is None:
                yield f"The {len(ranks)} ranks wait for {least:.0%} to {most:.0%} of the time."
            else:
                yield (
                    f"Rank {slowest} holds up the others. Rank {quickest} waits for data only "
                    f"{least:.0%} of the time, since it waits for rank {slowest} inside its steps "
                    "(lesson 19)."
                )
        if figures.step_seconds is not None:
            rate = figures.samples_per_second
            speed = f" The job gets {three_figures(rate)} samples a second." if rate else ""
            steps = counted(figures.steps, "step")
            yield f"It saw {steps}. A step takes {duration(figures.step_seconds)}.{speed}"

    def _account(self) -> Iterator[str]:
        loop, seconds = self._loops[0], self.figures.seconds
        starts = [len(record.start_seconds()) for record in self._records(loop)]
        yield "\nFrom the start of the command:"
        for name, time in seconds.items():
            if time > 0.001 * sum(seconds.values()):
                count = f" ({counted(sum(starts), 'start')})" if name == account.STARTING else ""
                yield f"{duration(time):>10}  {name}{count}"
            if name == account.BEFORE:
                yield from self._slowest_line(loop.pid, account.loop_began(loop))

    def _slowest_line(self, pid: int | None, until: float) -> Iterator[str]:
        if slowest := account.slowest_startup_line(self._recording, pid, until):
            yield f"{duration(slowest.seconds):>20}  of it went to {shown(slowest.line)[:100]}"

    def _loaders(self) -> Iterator[str]:
        loop = self._loops[0]
        cores = self._outcome.load.available(loop.setting.cores)
        sharing = sum(other.setting.cores == loop.setting.cores for other in self._loops)
        for record in self._records(loop)[:MOST_LOADERS]:
            name, share = record.description.name, loop.waiting(record.description.loader)
            if batches := record.epoch_length():
                name += f", {batches:,} {'batch' if batches == 1 else 'batches'} an epoch"
            waited = "" if share is None else f": the loop waited for it {share:.0%} of the time."
            pace = Pace(loop.step_seconds(record.description.loader), cores / sharing)
            # Advice on lines would mislead, while a fault is what the loop waits for.
            waits = self.figures.waiting is not None and (share or 0) > INPUT_BOUND
            advise = waits and not self._is_explained(record)
            yield ""
            yield str(make_diagnosis(Summary(record), [], pace, f"== {name}{waited}", None, advise))

    def _is_explained(self, record: LoaderRecord) -> bool:
        """Whether most of the wait for this loader is for its workers to start."""
        cycles = cycles_of(record, self._loops[0].steady)
        return sum(cycle.starting - cycle.waiting for cycle in cycles) > 0

    def _without_a_loop(self) -> Iterator[str]:
        outcome = self._outcome
        watched = duration(outcome.ended - outcome.began)
        yield f"loaderlab saw no loop over a DataLoader, in {watched}."
        yield from self._slowest_line(None, outcome.ended)
        if not self._recording.of(events.Process):
            yield wrapped(
                "It saw no Python process either. It needs Python 3.10 or later, on this machine, "
                "with PYTHONPATH passed on, and without the options -E, -I and -S."
            )
        elif outcome.status is None and not outcome.interrupt:
            yield "If the job needs longer to start, raise --seconds, which raises the limit too."

    def text(self) -> str:
        if not self._loops:
            return "\n".join(self._without_a_loop())
        lines = [
            wrapped(" ".join(self._verdict())),
            *map(wrapped, self._details()),
            f"Interpreter: {self.figures.interpreter}. Device: {self.figures.device}.",
            *(self._account() if self._loops[0].on_main_thread else ()),
            *fault_lines(self.figures.findings),
            *self._loaders(),
        ]
        return "\n".join(lines)

    def kept_files(self) -> str:
        return "\n".join(_kept_lines(self._recording))
