import os
import signal

import hypothesis
import numpy as np
import pytest
import torch
from PIL import Image

from helpers import sample

hypothesis.settings.register_profile("quick", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("quick")
torch.set_num_threads(1)
os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"  # or importing it goes to the network
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits "ignore"


@pytest.fixture(scope="session")
def web():
    return sample.web()


@pytest.fixture
def photos(tmp_path):
    """Eight different JPEGs in a folder of their own."""
    folder = tmp_path / "photos"
    folder.mkdir()
    paths = [folder / f"{number}.jpg" for number in range(8)]
    for number, path in enumerate(paths):
        Image.fromarray(np.roll(sample.photo("chelsea"), 50 * number, axis=1)).save(path)
    return paths
