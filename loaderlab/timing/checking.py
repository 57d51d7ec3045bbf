"""Call every arm once on every input, and tally how far its answers are from the baseline's."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import Any

import numpy as np

from .guards import Arm, Captured, Inputs, buffers, wiped
from .outputs import finish, is_unfinished, kept
from .sameness import Answer, Sameness, Tally


class Checker:
    """After `answers`, `lazy` names the arms whose outputs must be finished when they are timed."""

    def __init__(
        self, arms: Mapping[str, Arm], rules: Mapping[str, Sameness], items: Sequence[Any] | None
    ) -> None:
        self._arms, self._baseline = arms, next(iter(arms))
        self._tallies = {name: Tally(rule) for name, rule in rules.items()}
        self._measured = [name for name, tally in self._tallies.items() if tally.rule.measure]
        self._calls = [()] if items is None else [(item,) for item in items]
        self._captured = Captured(arms)
        self.inputs = Inputs(items or ())
        self._shared: dict[str, np.ndarray] = {}
        self.lazy: set[str] = set()

    def answers(self) -> dict[str, Answer]:
        for index in range(len(self._calls)):
            if self._measured:
                self._compare(index)
            for name in self._arms:
                if not self._is_measured(name):
                    with self._output(name, index) as output:
                        if name in self.lazy:
                            finish(output)  # without holding a whole epoch in memory
        while self._shared:
            self._check_shared(*self._shared.popitem())
        self._captured = Captured({})  # lets go of its copies before the timing
        return {name: tally.answer() for name, tally in self._tallies.items()}

    def _is_measured(self, name: str) -> bool:
        return name in self._measured or (name == self._baseline and bool(self._measured))

    @contextmanager
    def _output(self, name: str, index: int) -> Iterator[Any]:
        """One call's output, good until the block ends and anything it changed is put back."""
        call = partial(self._arms[name], *self._calls[index])
        # Captured arrays can be a whole data set, too much to go through again for every input.
        captured = nullcontext() if index else self._captured.watching(name, call)
        with captured, self.inputs.watching(f"Arm {name!r}", index):
            output = call()
            if is_unfinished(output) if self._is_measured(name) else isinstance(output, Iterator):
                self.lazy.add(name)
            yield output

    def _compare(self, index: int) -> None:
        with self._output(self._baseline, index) as output:
            expected = kept(output)
            theirs = [] if index or is_unfinished(output) else buffers(output)
        for name in self._measured:
            with self._output(name, index) as output:
                self._tallies[name].add(expected, output)
            if theirs:
                pairs = zip(theirs, buffers(output), strict=False)
                if shared := [one for one, other in pairs if np.may_share_memory(one, other)]:
                    self._shared[name] = shared[0]

    def _check_shared(self, name: str, buffer: np.ndarray) -> None:
        """Two arms return one buffer. One may be idle, and passing off the other's work."""
        outputs = []
        for arm in (self._baseline, name):
            with wiped(buffer):
                outputs.append(kept(self._arms[arm](*self._calls[0])))
        self._captured.restore()
        tally = self._tallies[name]
        trial = Tally(tally.by_function or tally.rule)
        trial.add(*outputs)
        if trial.kind == "not the same" != tally.kind:
            raise ValueError(
                f"Arms {self._baseline!r} and {name!r} return one shared buffer, and disagree once "
                "it has been wiped. Make each arm return an array of its own."
            )
