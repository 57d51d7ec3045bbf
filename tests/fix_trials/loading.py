"""Load samples in each way that a reader's script might."""

import multiprocessing
import sys
from functools import partial

import pytest
from torch.utils.data import DataLoader


def ways():
    """Yield numbers of workers: none, then two for each start method, which is made the default."""
    yield 0
    for method in ["fork", "spawn"] if sys.platform == "linux" else ["spawn"]:
        multiprocessing.set_start_method(method, force=True)
        yield 2


class Calls:
    """A dataset of the results of a function, for each of these lists of arguments."""

    def __init__(self, function, arguments):
        self.calls = [partial(function, *one) for one in arguments]

    def __len__(self):
        return len(self.calls)

    def __getitem__(self, index):
        return self.calls[index]()


class Numbered:
    def __init__(self, dataset):
        self.dataset = dataset

    def __len__(self):
        return len(self.dataset)

    def __getitem__(self, index):
        return index, self.dataset[index]


def shuffled(dataset, workers, batch_size=1):
    settings = {"num_workers": workers, "persistent_workers": workers > 0}
    return DataLoader(dataset, batch_size, shuffle=True, **settings)


def every_way(dataset):
    """Yield (index, a batch of that one sample), for two shuffled epochs in each of the ways."""
    for workers in ways():
        loader = shuffled(Numbered(dataset), workers)
        for _ in range(2):
            batches = [(int(index), batch) for index, batch in loader]
            assert sorted(index for index, _ in batches) == list(range(len(dataset)))
            yield from batches


def refused(name, function, *arguments, **options):
    with pytest.raises(Exception) as raised:
        function(*arguments, **options)
    assert str(name) in str(raised.value), f"{name} is not named in: {raised.value!r}"
    assert raised.type is not StopIteration
