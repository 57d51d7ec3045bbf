"""Exercises that check themselves, and never raise."""

import dis
from collections.abc import Callable, Mapping
from typing import Any


def _is_blank(answer: Any) -> bool:
    """True of `...`, and of a function whose body is only `...`."""
    if not hasattr(answer, "__code__"):
        return answer is ...
    steps = [step for step in dis.get_instructions(answer) if step.opname not in ("RESUME", "NOP")]
    return all(step.opname.endswith(("_CONST", "_VALUE")) and step.argval is None for step in steps)


def check(answer: Any, requirements: Mapping[str, Callable[[], Any]]) -> None:
    """Say whether an answer is blank, correct, or which requirement it misses first."""
    if _is_blank(answer):
        print("Not attempted yet.")
        return
    for requirement, holds in requirements.items():
        try:
            if not holds():
                print(f"Not yet. It must {requirement}.")
                return
        except Exception as error:
            print(f"Not yet. It must {requirement}, but raised {type(error).__name__}: {error}")
            return
    print("Correct.")
