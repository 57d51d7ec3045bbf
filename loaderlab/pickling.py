"""Let spawned workers receive things that were defined in a notebook's cells."""

from typing import Any

import cloudpickle


class _ByValue:
    def __init__(self, wrapped: Any) -> None:
        vars(self)["_wrapped"] = wrapped

    # A forked worker keeps this wrapper, and its worker_init_fn must still reach the dataset.
    def __getattr__(self, name: str) -> Any:
        return getattr(self._wrapped, name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self._wrapped, name, value)

    def __len__(self) -> int:
        return len(self._wrapped)

    def __bool__(self) -> bool:
        return True

    def __getitem__(self, index: Any) -> Any:
        return self._wrapped[index]

    def __call__(self, *arguments: Any) -> Any:
        return self._wrapped(*arguments)

    def __reduce__(self) -> tuple[Any, ...]:
        return cloudpickle.loads, (cloudpickle.dumps(self._wrapped),)


def by_value(dataset_or_function: Any) -> Any:
    """Wrap a map-style Dataset, collate_fn or worker_init_fn so that its code is pickled too."""
    return _ByValue(dataset_or_function)
