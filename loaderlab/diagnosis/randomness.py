"""Do workers repeat each other's augmentations, or their own from the epoch before?"""

from torch.utils.data import DataLoader

from ..pickling import by_value
from .faults import Finding
from .fingerprints import fingerprint
from .source import Source

DRAWS = 24  # for each worker: enough that even a lone coin flip will not match by chance


def _comparable(sample: object) -> str:
    return repr(fingerprint(sample))


def find_repeats(source: Source) -> list[Finding]:
    loader = source.loader
    if source.keys is None or not (loader.num_workers or source.bare):
        return []
    key = source.keys[0]
    prints = [_comparable(source.dataset[key]) for _ in range(10)]
    if len(set(prints)) == 1 or "<object object" in prints[0]:
        return []  # nothing random, or nothing that can be compared
    # Real workers, set up as the user's are, all asked for the same sample over and over.
    workers = min(loader.num_workers or 2, 2)
    probe = DataLoader(
        by_value(loader.dataset),
        sampler=[key] * DRAWS * workers,
        batch_size=None,
        collate_fn=_comparable,
        num_workers=workers,
        worker_init_fn=loader.worker_init_fn and by_value(loader.worker_init_fn),
        multiprocessing_context=loader.multiprocessing_context,
        persistent_workers=loader.persistent_workers,
    )
    first, second = list(probe), list(probe)
    repeats = {
        "worker": workers > 1 and first[0::2] == first[1::2],
        "epoch": first == second,
    }
    if not any(repeats.values()) or len(set(first)) == 1:
        return []
    where = " and ".join(name for name, repeated in repeats.items() if repeated)
    evidence = (
        f"with workers, the same random draws come up in every {where}. "
        "Reseed the dataset's own generator in worker_init_fn."
    )
    return [Finding("repeated augmentations", "08", evidence)]
