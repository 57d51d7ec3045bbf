"""What a recording holds. Times are of `time.perf_counter`, which all processes share."""

from typing import Any, NamedTuple

from .lines import Where

# The parts of a batch's work.
SAMPLER, LOADING, COLLATING, OTHER = "sampler", "loading samples", "collating", "other"
SENDING, RECEIVING = "sending", "receiving"
# What a loop can wait for: iter(loader), a batch, the end of a pass, and workers that stop.
OPEN, BATCH, END, STOP = "open", "batch", "end", "stop"
LONGEST_PEEK = 3  # batches. A longer pass is a loop
# What a Sighting can be of.
SHARED_FILE, UNSEEN_WORKERS, CHANGED_BY_LOADING = "shared file", "unseen workers", "by loading"
CHANGED_IN_LOOP, CHANGED_IN_WORKER = "in the loop", "in a worker"


class Process(NamedTuple):
    """A Python process of the job has begun."""

    began: float
    interpreter: str


class Startup(NamedTuple):
    """Time on one of the user's lines, before the loop was under way."""

    line: Where
    began: float
    seconds: float


class Setting(NamedTuple):
    """Where a loop runs."""

    rank: int | None
    device: str
    versions: str
    cores: list[int]
    busy_threads: int


class Kept(NamedTuple):
    """The job was about to change a file. `copy` is empty if the file was too large to copy."""

    path: str
    copy: str


class Loader(NamedTuple):
    """A loader's first use. One that is built again in the same place keeps its `loader` id."""

    loader: str
    name: str
    made_at: Where
    batch_size: int  # these two are 0 if they are not known
    batches: int


class Wait(NamedTuple):
    """The loop called the loader."""

    loader: str
    kind: str
    began: float
    ended: float
    seconds: float  # without the cost of measuring
    on_main_thread: bool
    line: Where = ""  # that opened the pass
    inner_batches: int = 0  # that PyTorch gave meanwhile. A wrapper may join or split them
    rows: int = 0  # of the batch's first array
    holds_old_batches: bool = False
    gradients: bool = True


class DeviceIdle(NamedTuple):
    """How long the GPU had nothing to do, during the wait that began at this time."""

    began: float
    seconds: float


class Start(NamedTuple):
    """PyTorch made an iterator, and started its workers if it has any."""

    loader: str
    began: float
    workers: int
    persistent: bool
    prefetched: int
    stream: bool
    shuffles: bool
    batches: int
    dataset_length: int


class Order(NamedTuple):
    """The first indices of a pass."""

    loader: str
    indices: list[int]


class Timing(NamedTuple):
    """One part of one batch."""

    loader: str
    part: str
    seconds: float
    delayed: float  # of those, ready to run but not given a core
    processor: float  # of those, running
    samples: int  # 0 if not known
    cold: bool  # the first batch in this process, which pays for imports and caches
    trace: dict[str, Any] | None
    weight: int = 1  # how many batches it stands for. Of very quick ones, only some are timed


class Worker(NamedTuple):
    """A worker is ready. `start` is when its Start began."""

    loader: str
    pid: int
    start: float
    ready: float


class Usage(NamedTuple):
    """What a worker has used, after it has loaded some number of samples."""

    loader: str
    pid: int
    samples: int
    resident: int  # bytes; these two are 0 where the system does not say
    private: int
    containers: list[tuple[str, Where, float, float]]  # name, place, bytes, bytes of objects alone
    cores: list[int]
    busy_threads: int
    running: float  # seconds, of those threads
    delayed: float


class Items(NamedTuple):
    """A fingerprint of each sample in one batch of a stream."""

    loader: str
    pid: int
    start: float
    fingerprints: list[tuple[int, ...]]


class Sighting(NamedTuple):
    """Something that a finding may rest on. `name` is of the file or the attribute."""

    loader: str
    what: str
    name: str = ""
    place: Where = ""


EVENTS = (
    Process,
    Startup,
    Setting,
    Kept,
    Loader,
    Wait,
    DeviceIdle,
    Start,
    Order,
    Timing,
    Worker,
    Usage,
    Items,
    Sighting,
)
