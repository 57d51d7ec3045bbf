"""Let spawned workers receive things that were defined in a notebook's cells."""

import io
import pickle
import sys
from collections.abc import Iterator
from typing import Any

import cloudpickle


class _Pickler(cloudpickle.Pickler):
    """Leaves shared tensors to the DataLoader's own pickler, which sends a handle, not a copy."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.shared: list[Any] = []
        self._tensor = getattr(sys.modules.get("torch"), "Tensor", None)

    def reducer_override(self, value: Any) -> Any:
        plain = type(value) is self._tensor and str(value.layout) == "torch.strided"
        if plain and value.is_cpu and value.is_shared():
            self.shared.append(value)
            return _shared_tensor, (len(self.shared) - 1,)
        return super().reducer_override(value)


def _shared_tensor(place: int) -> Any:
    """A name in the pickle, which `_load` points at the tensors that came with it."""
    raise pickle.UnpicklingError(f"shared tensor {place} was not sent along")


def _load(code: bytes, shared: list[Any]) -> Any:
    """Unpickle what `_Pickler` wrote, given the shared tensors that it left out."""

    class Unpickler(pickle.Unpickler):
        def find_class(self, module: str, name: str) -> Any:
            ours = (module, name) == (__name__, _shared_tensor.__name__)
            return shared.__getitem__ if ours else super().find_class(module, name)

    return Unpickler(io.BytesIO(code)).load()


class _ByValue:
    """Behaves like the object that it wraps, and is unpickled as that object."""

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

    def __iter__(self) -> Iterator[Any]:
        return iter(self._wrapped)

    def __call__(self, *arguments: Any) -> Any:
        return self._wrapped(*arguments)

    def __reduce__(self) -> tuple[Any, ...]:
        file = io.BytesIO()
        pickler = _Pickler(file)
        pickler.dump(self._wrapped)
        return _load, (file.getvalue(), pickler.shared)


def by_value(dataset_or_function: Any) -> Any:
    """Let a Dataset or a function that was defined in a notebook reach spawned workers.

    A spawned worker normally imports a class by its name, which fails for one from a notebook's
    cell. The wrapper sends the code too. Tensors in shared memory stay shared.

    Args:
        dataset_or_function: A map-style Dataset, a collate_fn or a worker_init_fn.

    Example:
        >>> DataLoader(by_value(MyDataset()), num_workers=2, multiprocessing_context="spawn")
    """
    return _ByValue(dataset_or_function)
