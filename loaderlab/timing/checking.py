"""The check before the timing: do the versions agree, and do they leave their data as it was?"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import nullcontext, suppress
from typing import Any, NamedTuple

from ..system.seeding import seeded_globals
from .clocks import Clock, synchronised
from .comparison import FAR_SLOWER
from .differences import Differences
from .inputs import copied, fingerprint
from .lazy import Plan, read_and_plan
from .sameness import Answer, Sameness, exact

# A random baseline can repeat its answer by chance, as a flip does half of the time. So it is
# called this many more times before another version is blamed for a difference.
REPEATS_BEFORE_REFUSING = 5
Versions = Mapping[str, Callable[..., Any]]
Calls = Sequence[tuple[Any, ...]]


class _Time(NamedTuple):
    call: float
    with_reading: float  # of lazy outputs, and with the check's own copying


def _first_calls(times: list[list[_Time]]) -> float:
    """From each input's calls. Reading counts only if a repeat was far quicker."""
    first, *repeats = times[-1]
    lazy = repeats and first.with_reading > FAR_SLOWER * repeats[-1].with_reading
    return sum(calls[0].with_reading if lazy else calls[0].call for calls in times)


class _Caller:
    """Calls the versions for the check, and notes their lazy outputs and their times."""

    def __init__(
        self, versions: Versions, calls: Calls, watched: int, seed: int | None, clock: Clock
    ) -> None:
        self._versions = versions
        self._calls = calls
        self._watched = watched
        self._seed = seed
        self._clock = clock
        self._times: dict[str, dict[int, list[_Time]]] = {n: defaultdict(list) for n in versions}
        self.plans: dict[str, Plan] = {name: {} for name in versions}

    def _now(self) -> float:
        return synchronised(self._clock)()  # made afresh, since a call may be the GPU's first

    def output(self, name: str, index: int, keep: bool = True) -> Any:
        """Call a version with the arguments of this call, and return a copy of its output."""
        own = copied(self._calls[index]) if index < self._watched else ()
        before = fingerprint(own)
        seed = self._seed
        with nullcontext() if seed is None else seeded_globals(seed + index, accelerator=True):
            start = self._now()
            result = self._versions[name](*(own or self._calls[index]))
            returned = self._now()
            # In a list, so that the plan has a place for an output that is itself lazy.
            (result,) = read_and_plan([result], self.plans[name], keep)
            self._times[name][index].append(_Time(returned - start, self._now() - start))
        if fingerprint(own) != before:
            raise ValueError(
                f"Version {name!r} changes its input in place, so later calls would be given other "
                "values. Make it work on a copy, such as `x = x.copy()`, and give every version "
                "that same cost."
            )
        return result

    def plan_on_original_input(self) -> None:
        """A slice of a memory map is lazy, though the same slice of its copy was not."""
        if arguments := self._calls[0]:
            for name, version in self._versions.items():
                read_and_plan([version(*arguments)], self.plans[name], keep=False)

    def first_calls(self) -> dict[str, float]:
        return {name: _first_calls([*times.values()]) for name, times in self._times.items()}


def check(
    versions: Versions,
    rules: Mapping[str, Sameness],
    calls: Calls,
    watched: int,
    seed: int | None,
    strict: bool,
    clock: Clock,
) -> tuple[dict[str, Answer], dict[str, Plan], dict[str, float]]:
    """Call every version on every input, and then the baseline once more.

    Args:
        versions: The functions by name, with the baseline first.
        rules: The rule for each of the other versions.
        calls: The arguments of each call: one item of `over`, or nothing.
        watched: For how many of the first calls the versions get a copy of the arguments.
        seed: The seed for the first call, or None. Each later call adds one to it.
        strict: Whether a broken rule raises ValueError.
        clock: The timer, for each version's first call on each input.

    Returns:
        How each version's answer stands, where its outputs are lazy, and the total time of its
        first calls.
    """
    baseline, *_ = versions
    differences = {name: Differences(rule) for name, rule in rules.items()}
    # The rules that can refuse an answer: all but `different`.
    binding = [rules[name] for name in rules if differences[name].rule.reason is None]
    measured = any(found.rule.measure for found in differences.values())
    caller = _Caller(versions, calls, watched, seed, clock)

    def check_baseline_again(times: int) -> None:
        for _ in range(times if binding else 0):
            _refuse_a_change(baseline, expected, caller.output(baseline, index), binding)

    for index, arguments in enumerate(calls):
        expected = caller.output(baseline, index, keep=measured)
        for name, found in differences.items():
            actual = caller.output(name, index, keep=found.rule.measure)
            broken = found.rule.measure and found.add(expected, actual)
            del actual  # it may be large
            if broken and strict and found.rule.reason is None:
                check_baseline_again(REPEATS_BEFORE_REFUSING)
                item = f" for item {index} of `over`" if arguments else ""
                raise ValueError(
                    f"Against {baseline!r}, the answer of {name!r}{item} is {found.answer().text}."
                )
        check_baseline_again(1)
    # `_first_calls` needs a repeat of each version that has lazy outputs.
    for name, found in differences.items():
        if caller.plans[name]:
            caller.output(name, index, keep=found.rule.measure)
    if caller.plans[baseline] and not binding:
        caller.output(baseline, index, keep=measured)
    caller.plan_on_original_input()
    answers = {name: found.answer() for name, found in differences.items()}
    return answers, caller.plans, caller.first_calls()


def _refuse_a_change(baseline: str, first: Any, again: Any, rules: Iterable[Sameness]) -> None:
    if change := _change(first, again, rules):
        raise ValueError(
            f"The baseline {baseline!r} differs from itself when it is called again: {change}. "
            "If it is random, pass `seed=0`, and make it reset any generator of its own. "
            "Otherwise a version changes or uses up data that the baseline reads, and that "
            "data may now be changed. To time it anyway, pass `same=different(...)`."
        )


def _change(first: Any, again: Any, rules: Iterable[Sameness]) -> str | None:
    """How the baseline's second answer differs from its first, if that breaks any of the rules."""
    # There is no evidence if its type cannot be compared, or a user's function expects another.
    with suppress(Exception):
        change = Differences(exact).add(first, again)
        if change and any(Differences(rule).add(first, again) for rule in rules):
            return change
    return None
