"""Put wrappers round other libraries' functions, and take them off again."""

import functools
from collections.abc import Callable
from typing import Any

_originals: dict[tuple[Any, str], Any] = {}


def wrap(owner: Any, name: str, wrapper: Callable[..., Any]) -> None:
    """From now on, a call goes to `wrapper`, with the original function as its first argument."""
    if (owner, name) in _originals or name not in vars(owner):
        return
    original = getattr(owner, name)

    @functools.wraps(original)
    def wrapped(*arguments: Any, **options: Any) -> Any:
        return wrapper(original, *arguments, **options)

    _originals[owner, name] = vars(owner)[name]
    setattr(owner, name, wrapped)


def unwrap_all() -> None:
    while _originals:
        (owner, name), original = _originals.popitem()
        setattr(owner, name, original)
