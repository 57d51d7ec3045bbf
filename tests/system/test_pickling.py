import pickle

import torch
from torch.utils.data import DataLoader

from loaderlab import by_value


def test_a_shared_tensor_reaches_a_spawned_worker_without_being_copied():
    class Marking:
        def __init__(self):
            self.shared, self.plain = torch.zeros(2).share_memory_(), torch.zeros(2)

        def __len__(self):
            return 2

        def __getitem__(self, index):
            self.shared[index] = self.plain[index] = 1
            return index

    dataset = Marking()
    list(DataLoader(by_value(dataset), num_workers=1, multiprocessing_context="spawn"))
    assert dataset.shared.tolist() == [1, 1] and dataset.plain.tolist() == [0, 0]
    assert not dataset.plain.is_shared()
    assert pickle.loads(pickle.dumps(by_value(dataset))).shared.tolist() == [1, 1]
