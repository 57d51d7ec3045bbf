"""Tables in tensors, and Hugging Face datasets."""

import io

import numpy as np
import torch
from PIL import Image
from torch.utils.data import ConcatDataset, DistributedSampler, Subset, TensorDataset, random_split
from torchvision.transforms.functional import to_tensor

from .loading import every_way, refused, ways


def _table(first, count):
    """Each row's features follow from its number, which is its label."""
    numbers = torch.arange(first, first + count)
    return TensorDataset(numbers[:, None] + torch.tensor([0.25, 0.5]), numbers)


def _numbers(loader, batch_size):
    batches = list(loader)
    assert {len(numbers) for _, numbers in batches[:-1]} == {batch_size}
    features, numbers = (torch.cat(part) for part in zip(*batches, strict=True))
    assert features.equal(numbers[:, None] + torch.tensor([0.25, 0.5]))
    return numbers.tolist()


class Doubled(TensorDataset):
    def __getitem__(self, index):
        return [2 * value for value in super().__getitem__(index)]


def tensors(fix):
    part, _ = random_split(_table(1000, 100), [40, 60])
    nested = ConcatDataset([_table(0, 50), Subset(Subset(_table(500, 9), [8, 2, 4]), [0, 2]), part])
    wanted = sorted([*range(50), 508, 504, *(1000 + n for n in part.indices)])
    for workers in ways():
        loader = fix.table_loader(
            nested, 16, shuffle=True, num_workers=workers, persistent_workers=workers > 0
        )
        first, second = _numbers(loader, 16), _numbers(loader, 16)
        assert sorted(first) == sorted(second) == wanted and first != second
    for indices in (np.array([3, 1, 2]), torch.tensor([3, 1, 2]), range(3, 0, -1)):
        in_order = fix.table_loader(Subset(_table(0, 9), indices), 2)
        assert _numbers(in_order, 2) == list(map(int, indices))

    table, orders = _table(0, 1000), []
    ranks = [fix.table_loader(table, 256, DistributedSampler(table, 2, rank)) for rank in range(2)]
    for epoch in range(2):
        for loader in ranks:
            loader.sampler.set_epoch(epoch)
            assert len(loader) == 2
        orders.append([number for loader in ranks for number in _numbers(loader, 256)])
        assert sorted(orders[-1]) == list(range(1000))
    assert orders[0] != orders[1]
    refused("Doubled", fix.table_loader, Subset(Doubled(*table.tensors), [0]))


def naming_its_columns(rows):
    cameras = {name: [to_tensor(image) for image in rows[name]] for name in ("front", "wrist")}
    return cameras | {"action": torch.tensor(rows["action"])}


def scaling_the_action(rows):
    return naming_its_columns(rows) | {"action": torch.tensor(rows["action"]) / 2}


def _png(shade):
    file = io.BytesIO()
    Image.new("RGB", (6, 4), (shade, 0, 255)).save(file, "PNG")
    return {"bytes": file.getvalue()}


def windows(fix):
    import datasets

    episodes = [7] * 5 + [3] * 2 + [4] * 3 + [7] * 4  # one is too short, and a number is used again
    rows = range(len(episodes))
    columns = {"front": [_png(row) for row in rows], "wrist": [_png(100 + row) for row in rows]}
    columns |= {"action": [[row, 0.1] for row in map(float, rows)], "episode_index": episodes}
    plain = datasets.Dataset.from_dict(columns)
    plain = plain.cast_column("front", datasets.Image()).cast_column("wrist", datasets.Image())
    tables = [plain, plain.with_format("torch"), plain.with_format("numpy")]
    tables += [plain.with_transform(naming_its_columns), plain.select(range(1, 9))]
    tables += [plain.remove_columns("episode_index").select(range(4))]
    starts = [0, 1, 2, 7, 10, 11] * 4 + [1, 2] + [0, 1]
    dataset = ConcatDataset([fix.Windows(table, 3) for table in tables])
    assert len(dataset) == len(starts)
    for index, (front, wrist, actions) in every_way(dataset):
        row = starts[index]
        assert actions.equal(torch.tensor([[[row + n, 0.1] for n in range(3)]]))
        for image, shade in ((front, row), (wrist, 100 + row)):
            assert (image.dtype, image.shape) == (torch.float32, (1, 3, 4, 6))
            assert torch.allclose(image[0, :, 0, 0], torch.tensor([shade / 255, 0, 1]))

    with_a_gap = fix.Windows(plain.select([0, 1, 3, 4, 7, 8, 9]), 2)
    assert [int(actions[0, 0]) for *_, actions in with_a_gap] == [0, 3, 7, 8]
    numbered = plain.add_column("frame_index", list(rows)).shuffle(0).flatten_indices()
    for mixed in (plain.shuffle(0), plain.train_test_split(0.2, seed=0)["train"], numbered):
        refused("not in order", fix.Windows, mixed, 2)
    as_numbers = plain.remove_columns("front").add_column("front", [[[[200] * 3] * 6] * 4] * 14)
    refused("front", lambda: fix.Windows(as_numbers.with_format("numpy"), 3)[0])
    renamed = plain.rename_column("episode_index", "clip")
    assert len(fix.Windows(renamed, 3, episode="clip")) == 6
    assert len(fix.Windows(renamed, 3, episode=None)) == 12
    refused("episode_index", fix.Windows, renamed, 3)
    refused("row 0", lambda: fix.Windows(plain.with_transform(scaling_the_action), 3)[0])
