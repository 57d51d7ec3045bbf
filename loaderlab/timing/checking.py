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


class _Time(NamedTuple):
    call: float
    with_reading: float  # of lazy outputs, and with the check's own copying


def _first_calls(times: list[list[_Time]]) -> float:
    """From each input's calls. Reading counts only if a repeat was far quicker."""
    first, *repeats = times[-1]
    lazy = repeats and first.with_reading > FAR_SLOWER * repeats[-1].with_reading
    return sum(calls[0].with_reading if lazy else calls[0].call for calls in times)


def check(
    versions: Mapping[str, Callable[..., Any]],
    rules: Mapping[str, Sameness],
    calls: Sequence[tuple[Any, ...]],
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
    plans: dict[str, Plan] = {name: {} for name in versions}
    times: dict[str, dict[int, list[_Time]]] = {name: defaultdict(list) for name in versions}

    def output(name: str, keep: bool = True) -> Any:
        """Call a version with the current arguments, and return a copy of its output."""
        own = copied(arguments) if index < watched else ()
        before = fingerprint(own)
        with nullcontext() if seed is None else seeded_globals(seed + index, accelerator=True):
            start = synchronised(clock)()
            result = versions[name](*(own or arguments))
            returned = synchronised(clock)()
            # In a list, so that the plan has a place for an output that is itself lazy.
            (result,) = read_and_plan([result], plans[name], keep)
            times[name][index].append(_Time(returned - start, synchronised(clock)() - start))
        if fingerprint(own) != before:
            raise ValueError(
                f"Version {name!r} changes its input in place, so later calls would be given other "
                "values. Make it work on a copy, such as `x = x.copy()`, and give every version "
                "that same cost."
            )
        return result

    def check_baseline_again() -> None:
        if binding and (change := _change(expected, output(baseline), binding)):
            raise ValueError(
                f"The baseline {baseline!r} differs from itself when it is called again: {change}. "
                "If it is random, pass `seed=0`, and make it reset any generator of its own. "
                "Otherwise a version changes or uses up data that the baseline reads, and that "
                "data may now be changed. To time it anyway, pass `same=different(...)`."
            )

    for index, arguments in enumerate(calls):
        expected = output(baseline, keep=measured)
        for name, found in differences.items():
            if not found.rule.measure:
                output(name, keep=False)
            elif found.add(expected, output(name)) and strict and found.rule.reason is None:
                for _ in range(REPEATS_BEFORE_REFUSING):
                    check_baseline_again()
                item = f" for item {index} of `over`" if arguments else ""
                raise ValueError(
                    f"Against {baseline!r}, the answer of {name!r}{item} is {found.answer().text}."
                )
        check_baseline_again()
    for name in differences:
        if plans[name]:
            output(name, keep=differences[name].rule.measure)  # for `_first_calls`
    if plans[baseline] and not binding:
        output(baseline, keep=measured)
    if calls[0]:  # a slice of a memory map is lazy, though the same slice of its copy was not
        for name, version in versions.items():
            read_and_plan([version(*calls[0])], plans[name], keep=False)
    answers = {name: found.answer() for name, found in differences.items()}
    return answers, plans, {name: _first_calls([*times[name].values()]) for name in versions}


def _change(first: Any, again: Any, rules: Iterable[Sameness]) -> str | None:
    """How the baseline's second answer differs from its first, if that breaks any of the rules."""
    # There is no evidence if its type cannot be compared, or a user's function expects another.
    with suppress(Exception):
        change = Differences(exact).add(first, again)
        if change and any(Differences(rule).add(first, again) for rule in rules):
            return change
    return None
