"""Epochs, peeks, samplers, workers and threads."""

import multiprocessing
import os
import signal
import sys
import threading
import time
from contextlib import suppress

import numpy as np
import psutil
import pytest
import torch
from ranks import be_rank
from torch.utils.data import DataLoader, DistributedSampler, WeightedRandomSampler

from loaderlab import UnreadableImage, image_loader

SMALL = {"train": True, "size": 16, "batch_size": 4}
WAYS = pytest.mark.parametrize("way", [{}, {"threads": 2}, {"workers": 2}], ids=str)


def indices(batches):
    return [index for _, batch in batches for index in batch.tolist()]


def pixels(batches):
    return torch.cat([images for images, _ in batches])


def at_epoch(epoch, paths, **options):
    loader = image_loader(paths, **SMALL | options)
    loader.set_epoch(epoch)
    return list(loader)


def test_a_peek_leaves_one_process_in_step_with_the_others(web, monkeypatch):
    zero, one = (image_loader(web[:24], **SMALL) for _ in range(2))  # before the ranks are known
    epochs = []
    for _ in range(2):
        be_rank(0, monkeypatch)
        next(iter(zero))
        epochs.append(indices(zero))
        be_rank(1, monkeypatch)
        assert sorted(epochs[-1] + indices(one)) == list(range(24)) and len(one) == 3
    assert epochs[0] != epochs[1]


def test_a_pass_that_is_cut_short_is_still_an_epoch(web, monkeypatch):
    alone = image_loader(web[:24], **SMALL)
    assert indices([next(iter(alone))]) != indices([next(iter(alone))])
    be_rank(0, monkeypatch)
    shared = image_loader(web[:24], **SMALL)
    list(zip(range(2), shared, strict=False))
    assert indices(shared) == indices(at_epoch(1, web[:24]))


@WAYS
def test_a_peek_in_the_middle_of_an_epoch_disturbs_nothing(way, web):
    loader, batches = image_loader(web[:48], **SMALL, **way), []
    for batch in loader:
        batches.append(batch)
        if len(batches) == 5:
            next(iter(loader))
    assert torch.equal(pixels(batches), pixels(at_epoch(0, web[:48])))
    assert sorted(indices(loader)) == list(range(48))


def loader_and_its_worker(paths, **options):
    others = set(multiprocessing.active_children())
    loader = image_loader(paths, **SMALL, workers=1, **options)
    list(loader)
    (worker,) = set(multiprocessing.active_children()) - others
    list(loader)
    assert set(multiprocessing.active_children()) - others == {worker}, "workers should persist"
    return loader, worker


@pytest.mark.parametrize("when", ["between passes", "in a pass"])
def test_the_pass_after_a_killed_worker_works(when, web, tmp_path):
    def die_if_asked(crop):  # at a known place: a kill from outside could come inside torch's lock
        if (tmp_path / "die").exists():
            (tmp_path / "die").unlink()
            psutil.Process().kill()
        return crop

    loader, worker = loader_and_its_worker(web[:48], transform=die_if_asked)
    with suppress(RuntimeError):  # torch reports the death from a signal handler, at any line
        if when == "in a pass":
            (tmp_path / "die").touch()
            list(loader)
        else:
            worker.kill()
        worker.join(60)
    assert not worker.is_alive()
    assert sorted(indices(loader)) == list(range(48))


@pytest.mark.skipif(sys.platform == "win32", reason="cannot press Ctrl-C for one process alone")
def test_ctrl_c_at_any_moment_leaves_a_worker_working(web):
    loader, worker = loader_and_its_worker(web[:48])
    for _ in range(3):
        os.kill(worker.pid, signal.SIGINT)
        seen = []
        for batch in loader:
            os.kill(worker.pid, signal.SIGINT)
            seen += indices([batch])
        assert sorted(seen) == list(range(48))
    assert worker.is_alive()


@pytest.mark.skipif(sys.platform == "win32", reason="cannot press Ctrl-C for one process alone")
def test_ctrl_c_while_waiting_stops_the_workers_though_its_traceback_is_kept(web, tmp_path):
    main = os.getpid()

    def interrupt_if_asked(crop):
        if (tmp_path / "interrupt").exists():
            (tmp_path / "interrupt").unlink()
            time.sleep(0.5)  # until the main process is waiting for this batch
            os.kill(main, signal.SIGINT)
        return crop

    loader, worker = loader_and_its_worker(web[:48], transform=interrupt_if_asked)
    (tmp_path / "interrupt").touch()
    with pytest.raises(KeyboardInterrupt) as kept:
        list(loader)
    assert kept.tb and not worker.is_alive()
    assert sorted(indices(loader)) == list(range(48))


def test_threads_give_the_same_batches_and_end_with_the_pass(photos, tmp_path):
    options = {"transform": lambda crop: crop // 2 + torch.randint(99, ()).byte()}
    before = set(threading.enumerate())  # an earlier test's threads may end meanwhile
    threaded = at_epoch(3, photos, threads=3, cache_dir=tmp_path / "cache", **options)
    assert torch.equal(pixels(threaded), pixels(at_epoch(3, photos, **options)))
    next(iter(image_loader(photos, threads=2)))
    assert set(threading.enumerate()) <= before


@pytest.mark.parametrize("way", [{}, {"threads": 2}])
def test_a_plain_dataloader_rebuilt_from_its_parts_gives_the_same(way, photos):
    loader = image_loader(photos, list(range(8)), **SMALL, **way)
    loader.sampler.set_epoch(2)
    parts = {"batch_sampler": loader.batch_sampler, "collate_fn": loader.collate_fn}
    assert torch.equal(pixels(DataLoader(loader.dataset, **parts)), pixels(at_epoch(2, photos)))
    assert (loader.batch_size, len(loader.dataset), loader.dataset[-1][1]) == (4, 8, 7)


def test_a_sampler_chooses_the_order_and_a_repeat_gets_its_own_crop(photos):
    batches = at_epoch(0, photos, sampler=np.array([5, 1, 5, 5, 1]))
    assert indices(batches) == [5, 1, 5, 5, 1] and len(pixels(batches).unique(dim=0)) == 5
    weighted = image_loader(photos, sampler=WeightedRandomSampler([0] * 7 + [1], 6), **SMALL)
    assert indices(weighted) == [7] * 6 and len(weighted) == 2
    with pytest.raises(ValueError, match="sampler must give indices from 0 to 7, not 8"):
        at_epoch(0, photos, sampler=[8])
    assert indices(at_epoch(0, photos, sampler=torch.tensor([5, 1]))) == [5, 1]


@pytest.mark.parametrize("kind", [list, np.array, torch.tensor])
@pytest.mark.parametrize("values", [[False, True] * 4, [0.125] * 8])
def test_a_mask_or_weights_are_not_taken_for_indices(values, kind, photos):
    with pytest.raises(ValueError, match="sampler must give indices from 0 to 7"):
        at_epoch(0, photos, sampler=kind(values))


def test_a_distributed_sampler_is_followed_and_not_shared_again(photos, monkeypatch):
    be_rank(1, monkeypatch)
    sampler = DistributedSampler(range(8), 2, 1)
    loader = image_loader(photos, sampler=sampler, **SMALL)
    sampler.set_epoch(5)
    told_sampler = list(loader)
    assert indices(told_sampler) == list(sampler)
    assert torch.equal(pixels(told_sampler), pixels(at_epoch(5, photos, sampler=sampler)))
    loader.set_epoch(6)
    assert sampler.epoch == 6


@WAYS
def test_unreadable_files_can_be_skipped_and_are_counted(way, photos):
    for index in (0, 4, 5):
        photos[index].write_bytes(b"not an image")
    photos[7].unlink()
    loader = image_loader(photos, list("abcdefgh"), batch_size=2, skip_unreadable=True, **way)
    with pytest.warns(UserWarning, match=r"skipped: 4, such as .*0\.jpg: not an image"):
        batches = list(loader)
    assert [list(labels) for _, labels in batches] == [["b"], ["c", "d"], ["g"]]
    assert torch.equal(pixels(batches), pixels(image_loader([photos[n] for n in (1, 2, 3, 6)])))
    assert sorted(loader.skipped) == [0, 4, 5, 7]


def test_a_whole_batch_is_never_skipped_where_other_processes_would_wait(photos, monkeypatch):
    be_rank(0, monkeypatch)
    photos[0].unlink()
    with pytest.raises(UnreadableImage, match="0.jpg.*out of step"):
        list(image_loader(photos, batch_size=1, skip_unreadable=True))


@pytest.mark.filterwarnings("ignore:.*pin_memory")
def test_pinned_memory_is_asked_for_only_with_a_gpu(photos, monkeypatch):
    expected, asked, empty = pixels(image_loader(photos, pin_memory=True)), [], torch.empty

    def empty_without_pinning(shape, pin_memory=False, **options):
        asked.append(pin_memory)
        return empty(shape, **options)

    def pretend_to_pin(tensor, *_):
        pinned.append(tensor.shape)
        return tensor

    pinned = []
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.accelerator, "is_available", lambda: True)
    monkeypatch.setattr(torch, "empty", empty_without_pinning)
    monkeypatch.setattr(torch.Tensor, "pin_memory", pretend_to_pin)
    labels = [{"class": number} for number in range(8)]
    assert torch.equal(pixels(image_loader(photos, labels, pin_memory=True)), expected)
    assert asked.count(True) == 1 and pinned == [expected.shape, (8,)]


def test_without_a_seed_the_loader_follows_torchs(web):
    def epoch(torch_seed, **options):
        torch.manual_seed(torch_seed)
        batches = list(image_loader(web[:12], **SMALL, **options))
        return indices(batches), pixels(batches).sum().item()

    one, two = epoch(1), epoch(2)
    assert one == epoch(1) == epoch(2, seed=1) and one[0] != two[0] and one[1] != two[1]


def test_variables_without_a_process_group_share_nothing_out(photos, monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", "4")
    monkeypatch.setenv("RANK", "0")
    assert indices(image_loader(photos)) == list(range(8))


@pytest.mark.parametrize(
    ("chosen", "counts", "wanted"),
    [
        (30, [0, 0, 1, 1, 2], [30, 30, 31, 31, 32]),  # Accelerate and Fabric
        (30, [30, 31], [30, 31]),  # Lightning, after a checkpoint
        (30, [0, 1, 7, 8], [30, 31, 7, 8]),
        (2, [0, 1, 2, 3], [2, 3, 4, 5]),
    ],
)
def test_a_trainer_that_counts_from_zero_does_not_undo_set_epoch(chosen, counts, wanted, photos):
    loader = image_loader(photos, **SMALL)
    loader.set_epoch(chosen)
    for count, epoch in zip(counts, wanted, strict=True):
        loader.sampler.set_epoch(count)
        assert torch.equal(pixels(loader), pixels(at_epoch(epoch, photos)))


@pytest.mark.parametrize("workers", [0, 1])
def test_the_dataset_in_another_dataloader_gets_new_crops_in_each_epoch(workers, photos):
    dataset = image_loader(photos, **SMALL).dataset
    plain = DataLoader(dataset, 8, num_workers=workers, persistent_workers=workers > 0)
    assert len(torch.cat([pixels(plain), pixels(plain)]).unique(dim=0)) > 12
