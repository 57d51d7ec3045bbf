"""compare: check that several versions of some work agree, and then time them."""

import time
from bisect import bisect
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from itertools import accumulate
from typing import Any

from .checking import check
from .clocks import Clock, pausing, synchronised
from .comparison import Comparison, Remarks
from .inputs import fingerprint, size_of
from .lazy import Plan, read_as_planned
from .outputs import is_dataset, is_loader
from .rounds import empty_call_seconds, loop_of, time_rounds
from .sameness import Rule, Sameness, exact

Arms = Mapping[str, Callable[..., Any]]
Same = Sameness | Mapping[str, Sameness]
MOST_COPIED = 2**30  # bytes of `over`; the inputs beyond these are neither copied nor watched


def compare(
    arms: Mapping[str, Any],
    *,
    same: Same = exact,
    budget: float = 2.0,
    over: Iterable[Any] | None = None,
    clock: Clock = time.perf_counter,
    seed: int | None = None,
) -> Comparison:
    """Check that several versions of some work give the same answer, and then time them.

    Args:
        arms: The versions, as functions by name. The first is the baseline. Each takes no
            arguments or, with `over`, one input. A DataLoader stands for one epoch of itself.
        same: How closely the answers must match: `exact`, `within(...)`, `different(...)` or a
            function of two outputs, the baseline's first. A dictionary gives a rule by name.
        budget: The seconds to spend on timing. Slow versions overrun it, since there are always
            at least three rounds.
        over: The inputs. Every version is called with each, and times are for one input.
        clock: The timer.
        seed: Seeds torch, NumPy and Python before each checked call, so that random versions
            draw the same numbers. Timed calls are not seeded.

    Returns:
        A `Comparison`, which prints as a table.

    Raises:
        ValueError: If an answer breaks its rule, if a version changes its input, or if the
            baseline's answer changes from one call to the next.

    Example:
        >>> old = lambda path: np.asarray(Image.open(path).convert("RGB"))
        >>> print(compare({"Pillow": old, "read_rgb": read_rgb}, over=paths, same=within(1)))
    """
    return check_and_time(arms, same, budget, over, clock, seed=seed)


def check_and_time(
    arms: Arms,
    same: Same,
    budget: float,
    over: Iterable[Any] | None,
    clock: Clock = time.perf_counter,
    per: int = 1,
    strict: bool = True,
    before: Callable[[], Any] | None = None,
    seed: int | None = None,
    remarks: Remarks | None = None,
) -> Comparison:
    """`compare`, with four more arguments that the lessons need.

    Args:
        per: How many things one call works through. Times are divided by it.
        strict: Whether a broken rule raises ValueError. If not, the table shows it.
        before: A function to run ahead of every timed call, with the clock stopped.
        remarks: What to print around the table.

    Example:
        >>> check_and_time(arms, exact, 4.0, None, per=len(files), before=empty_the_cache)
    """
    rules = _rules_by_version(arms, same)
    arms = {name: _as_function(name, version, over is None) for name, version in arms.items()}
    if not budget > 0:
        raise ValueError(f"budget must be a positive number of seconds, not {budget}")
    items = None if over is None else list(over)
    if items == []:
        raise ValueError("`over` is empty, so there is nothing to time")
    calls = [(item,) for item in items] if items else [()]

    watched = bisect(list(accumulate(map(size_of, calls))), MOST_COPIED)
    untouched = fingerprint(calls[:watched])
    # This is also the warm-up.
    answers, plans, first_calls = check(arms, rules, calls, watched, seed, strict, clock)

    empty_call = empty_call_seconds(clock)  # which queues no work, so it need not wait for any
    clock = synchronised(clock)
    if before:
        clock, prepare_and_call = pausing(clock, before)
    loops = {}
    for name, version in arms.items():
        call = _reading(version, plans[name])
        # Timed calls get the inputs themselves, since a copy may have another layout in memory.
        loops[name] = loop_of(partial(prepare_and_call, call) if before else call, items)
    seconds = time_rounds(loops, budget, clock)
    if fingerprint(calls[:watched]) != untouched:
        raise ValueError(
            "One of the versions changes its input in place, but did not do so when it was checked "
            "on a copy. Your data in `over` has been changed, so load it again."
        )
    return Comparison(seconds, answers, per * len(calls), empty_call, first_calls, remarks)


def _as_function(name: str, version: Any, may_be_a_loader: bool) -> Callable[..., Any]:
    if callable(version):
        return version
    if is_loader(version) and may_be_a_loader:
        return version.__iter__
    advice = "Pass it without calling it."
    if is_loader(version):
        advice = "A DataLoader takes no inputs, so leave out `over`."
    elif is_dataset(version):
        advice = "To compare datasets, pass a DataLoader of each."
    raise TypeError(f"Version {name!r} is not a function. {advice}")


def _rules_by_version(arms: Arms, same: Same) -> dict[str, Sameness]:
    """The rule for every version but the baseline. Mistakes in either argument are raised."""
    if not isinstance(arms, Mapping) or len(arms) < 2:
        raise ValueError("compare needs a dictionary of two or more versions, the baseline first")
    _, *rivals = arms
    rules = same if isinstance(same, Mapping) else dict.fromkeys(rivals, same)
    for name, rule in rules.items():
        if name not in arms:
            raise ValueError(f"`same` names a version that does not exist: {name!r}")
        if not isinstance(rule, Rule) and not callable(rule):
            raise TypeError(
                f"`same` must be exact, within(...), different(...) or a function, not {rule!r}"
            )
    return {name: rules.get(name, exact) for name in rivals}


def _reading(version: Callable[..., Any], plan: Plan) -> Callable[..., Any]:
    """The version, made to read its lazy outputs if it has any."""
    if not plan:
        return version
    return lambda *arguments: read_as_planned(version(*arguments), plan[0])
