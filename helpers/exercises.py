"""Exercises that check themselves, and never raise."""

import dis
import inspect
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from loaderlab.timing.inputs import copied, fingerprint
from loaderlab.timing.outputs import is_tensor


class _Foul(Exception):
    """An answer broke a rule that every exercise has."""


@dataclass
class Outcome:
    holds: bool
    yours: str
    wanted: str
    is_score: bool = False

    def __bool__(self) -> bool:
        return self.holds


def _type_of(value: Any) -> str:
    return (
        f"{type(value).__name__} of {value.dtype}"
        if hasattr(value, "dtype")
        else type(value).__name__
    )


def _lists(yours: list[Any], wanted: list[Any]) -> Outcome:
    """Long lists can begin alike, so this shows their lengths and where they part."""
    pairs = enumerate(zip(yours, wanted, strict=False))
    place = next((n for n, (ours, theirs) in pairs if ours != theirs), min(len(yours), len(wanted)))
    ours, theirs = (
        f"{len(side):,} items, with {repr(side[place])[:80] if side[place:] else 'none'} at {place}"
        for side in (yours, wanted)
    )
    return Outcome(yours == wanted, ours, theirs)


def expect(
    yours: Any,
    wanted: Any = None,
    *,
    within: float = 0,
    at_most: Any = None,
    same_type: bool = False,
) -> Outcome:
    """A requirement that can show both sides: equal to `wanted`, or a count of `at_most`.

    With `same_type`, the class and the dtype must match too.
    Example: `expect(corner(path), slow_corner(path), same_type=True)`.
    """
    if at_most is not None:
        return Outcome(bool(yours <= at_most), f"{yours:,}", f"at most {at_most:,}", is_score=True)
    if same_type and _type_of(yours) != _type_of(wanted):
        return Outcome(False, _type_of(yours), _type_of(wanted))
    if isinstance(yours, list) and isinstance(wanted, list) and max(len(yours), len(wanted)) > 8:
        return _lists(yours, wanted)
    if not isinstance(wanted, np.ndarray | float) and not is_tensor(wanted):
        return Outcome(bool(yours == wanted), repr(yours)[:200], repr(wanted)[:200])
    ours, theirs = np.asarray(yours), np.asarray(wanted)
    if ours.shape != theirs.shape:
        return Outcome(False, f"shape {ours.shape}", f"shape {theirs.shape}")
    wrong = ~np.isclose(ours, theirs, rtol=0, atol=within)
    if not wrong.any() or not ours.ndim:
        return Outcome(not wrong.any(), f"{ours}", f"{theirs}")
    first = tuple(np.argwhere(wrong)[0].tolist())
    where = f"at {first}; {wrong.sum():,} of {wrong.size:,} values differ"
    return Outcome(False, f"{ours[first]} {where}", f"{theirs[first]}")


def _is_blank(answer: Any) -> bool:
    """True of `...`, and of a function whose body is only `...`."""
    if not hasattr(answer, "__code__"):
        return answer is ...
    steps = [step for step in dis.get_instructions(answer) if step.opname not in ("RESUME", "NOP")]
    return all(step.opname.endswith(("_CONST", "_VALUE")) and step.argval is None for step in steps)


def _guarded(answer: Any) -> Any:
    def call(*arguments: Any) -> Any:
        # An open file is an iterator, and copying it would use it up.
        given = [item if isinstance(item, Iterator) else copied(item) for item in arguments]
        copies = [item for item in given if not isinstance(item, Iterator)]
        before, result = fingerprint(copies), answer(*given)
        if result is None:
            raise _Foul("returned nothing. Is there a `return` for this case?")
        if fingerprint(copies) != before:
            raise _Foul("changed its input in place. It must leave its input as it was.")
        return result

    return call if callable(answer) else answer


def check(answer: Any, requirements: Mapping[str, Callable[..., Any]]) -> None:
    """Say whether an answer is blank, correct, or which requirement it misses first.

    A requirement that takes an argument is given the answer, made to work on copies of its inputs.
    """
    if _is_blank(answer):
        return print("Not attempted yet.")
    scores = []
    for requirement, holds in requirements.items():
        try:
            takes = inspect.signature(holds).parameters.values()
            needs = any(p.default is p.empty and p.kind < p.VAR_POSITIONAL for p in takes)
            outcome = holds(_guarded(answer)) if needs else holds()
            if not outcome:
                print(f"Not yet. It must {requirement}.")
                if isinstance(outcome, Outcome):
                    print(f"  yours:  {outcome.yours}\n  wanted: {outcome.wanted}")
                return
        except _Foul as foul:
            return print(f"Not yet. It must {requirement}, but {foul}")
        except Exception as error:
            cause = f"{type(error).__name__}: {error}"
            return print(f"Not yet. It must {requirement}, but raised {cause}")
        if isinstance(outcome, Outcome) and outcome.is_score:
            scores.append(f"  {requirement}: {outcome.yours} ({outcome.wanted})")
    print("\n".join(["Correct.", *scores]))
