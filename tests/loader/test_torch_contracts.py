"""The loader's dataset, sampler and collate_fn behave as torch's own do."""

import copy
import pickle

import pytest
import torch
from torch.utils.data import (
    ConcatDataset,
    DataLoader,
    DistributedSampler,
    Subset,
    default_collate,
)
from torchvision.transforms import v2

from loaderlab import image_loader

LABELS = list(range(10, 18))
SMALL = {"train": True, "size": 16, "batch_size": 4}


def noisy(crop):
    return crop // 2 + torch.randint(99, ()).byte()


def assert_same(ours, theirs):
    torch.testing.assert_close(list(map(list, ours)), list(map(list, theirs)), rtol=0, atol=0)


@pytest.mark.parametrize("options", [{}, {"threads": 2}, {"transform": noisy}], ids=list)
def test_getitems_gives_a_list_of_what_getitem_gives(options, photos):
    dataset = image_loader(photos, LABELS, **SMALL, **options).dataset
    torch.manual_seed(0)
    samples = dataset.__getitems__([3, 0, 7])
    torch.manual_seed(0)
    assert type(samples) is list and [label for _, label in samples] == [13, 10, 17]
    assert_same(samples, [dataset[3], dataset[torch.tensor(0)], dataset[-1]])
    assert len(list(dataset)) == 8  # which ends at an IndexError


def test_the_dataset_works_in_any_dataloader(photos):
    loader = image_loader(photos, LABELS, size=16, batch_size=4)
    dataset, expected = loader.dataset, list(loader)
    halves = Subset(dataset, range(4)), Subset(dataset, range(4, 8))
    assert_same(DataLoader(dataset, 4), expected)
    assert_same(DataLoader(halves[1], 4, collate_fn=loader.collate_fn), expected[1:])
    assert_same(DataLoader(ConcatDataset(halves), 4), expected)


def test_another_dataloader_leaves_out_what_is_skipped_and_warns(photos):
    photos[1].write_bytes(b"")
    dataset = image_loader(photos, size=16, skip_unreadable=True).dataset
    with pytest.warns(UserWarning, match="1.jpg: empty"):
        assert next(iter(DataLoader(dataset, 4)))[1].tolist() == [0, 2, 3]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"shard": False},
        {"sampler": [1, 1, 2]},
        {"sampler": [1, 1, 2], "shard": False},
        {"sampler": DistributedSampler(range(8), num_replicas=3, rank=2)},
    ],
)
def test_the_sampler_gives_the_next_epochs_order(options, photos):
    loader = image_loader(photos, **SMALL, **options)
    sampler = loader.sampler
    sampler.set_epoch(4)
    order = list(sampler)
    assert sampler.epoch == loader.epoch == 4 and all(isinstance(index, int) for index in order)
    assert order == list(sampler) == list(copy.deepcopy(sampler)) and len(sampler) == len(order)
    assert len(loader) == len(loader.batch_sampler)
    assert torch.cat([indices for _, indices in loader]).tolist() == order
    if isinstance(sampler, DistributedSampler):
        assert all(hasattr(sampler, name) for name in vars(DistributedSampler([0], 1, 0)))
        theirs = options.get("sampler")
        expected = getattr(theirs, "num_replicas", 1), getattr(theirs, "rank", 0)
        assert (sampler.num_replicas, sampler.rank) == expected


def test_a_copy_of_a_loader_goes_on_from_the_same_epoch(photos):
    loader = image_loader(photos, **SMALL, transform=noisy)
    list(loader)
    assert_same(pickle.loads(pickle.dumps(loader)), list(loader))


def test_collate_fn_gets_the_normalised_samples(photos):
    batches = list(image_loader(photos, LABELS, **SMALL, collate_fn=lambda samples: samples))
    assert all(type(batch) is list and type(batch[0]) is tuple for batch in batches)
    assert_same(map(default_collate, batches), image_loader(photos, LABELS, **SMALL))


def test_mixup_and_cutmix_follow_the_seed_and_not_the_workers(photos):
    mix = v2.RandomChoice([v2.CutMix(num_classes=18), v2.MixUp(num_classes=18)])

    def loader(**options):
        return image_loader(
            photos, LABELS, **SMALL, collate_fn=lambda b: mix(*default_collate(b)), **options
        )

    state, alone = torch.get_rng_state(), loader()
    first, second = list(alone), list(alone)
    assert torch.equal(state, torch.get_rng_state())
    assert all(targets.shape == (4, 18) for _, targets in first)
    assert len({float(targets.max()) for _, targets in first + second}) > 2
    assert_same(loader(workers=1), first)
    assert_same(loader(threads=2), first)
