"""The kinds of work: how to recognise each, what to try, and the lesson that explains it."""

import functools
import re
from collections.abc import Iterable
from typing import NamedTuple

from .probe.functions import NOT_LIBRARIES, library_of


class Kind(NamedTuple):
    name: str
    pattern: str  # searched for in the names of the functions that are running, outermost first
    lesson: str
    advice: str
    tips: tuple[tuple[str, str], ...] = ()  # more advice, each with what must be true of the input


LARGER, TWICE_AS_WIDE = "larger than the sample", "twice as wide as the sample"
ON_PILLOW, MANY_TENSORS = "a Pillow image", "a batch of many tensors"
SHRINK_FIRST = LARGER, "The cost follows the number of pixels, so crop or shrink the image first."
IN_BATCHES = "Applying it to whole batches, on the GPU if you have one, takes it out of the loader."


UNUSED_COLUMN = Kind(
    "decoding JPEG in a table's column",
    r"\bdatasets\.features\S*decode_example.*JpegImageFile\.load",
    "15",
    "Fetching a row decodes every image in it, and the samples have fewer. Keep only the "
    "columns that you use, with select_columns.",
)
JPEG = Kind(
    "decoding JPEG",
    r"JpegImageFile\.load|decode_jpeg|jpeg\d?_decode|turbojpeg|loaderlab\.images\.jpeg",
    "02",
    "A faster decoder, or a cache of decoded pixels, helps at any size.",
    (
        (
            TWICE_AS_WIDE,
            "If the files are at least twice as wide as you need, decode them at a reduced size "
            "(Pillow's draft) or store smaller copies.",
        ),
    ),
)
ELSEWHERE = Kind(
    "waiting for other threads or processes",
    r"\b(_thread:lock\.acquire|threading:\w+\.(wait|join)|subprocess|multiprocessing\.conn)",
    "08",
    "The work is done elsewhere, where diagnose cannot see it. Call that code directly to see "
    "its lines.",
)
# The first that matches is taken, so a kind stands above those that it is built from.
KINDS = [
    Kind(
        "waiting on the network",
        r"\b_?(socket|ssl|http\.client|urllib\.request|urllib3|httpx|botocore|fsspec\.asyn|pycurl)\b",
        "17",
        "Each request waits for its reply. Send a batch's requests together, on threads in "
        "__getitems__, or read larger pieces, or keep a local copy.",
    ),
    UNUSED_COLUMN,
    JPEG,
    Kind(
        "decoding PNG",
        r"PngImageFile\.load|decode_png",
        "04",
        "The whole image is decoded, even for a small crop. Store it smaller, in tiles, or as an "
        "array that you open with np.load(mmap_mode='r').",
    ),
    Kind(
        "decoding video",
        r"\b(av|decord|torchcodec|imageio_ffmpeg|torchvision\.io\.video)[.:]|cv2:VideoCapture",
        "16",
        "Seek to the frames that you need, and convert only those to RGB. Store the clips smaller "
        "and with more keyframes.",
    ),
    Kind(
        "decoding images",
        r"ImageFile\.load|cv2:im(read|decode)|torchvision\.io|tifffile|imageio|pyvips|imagecodecs"
        r"|loaderlab\.images",
        "02",
        "Decode only the size and the region that you need, or store smaller copies, or keep the "
        "decoded pixels in a cache.",
    ),
    Kind(
        "decompressing",
        r"\b_?(zlib|gzip|bz2|lzma|zstd|zstandard|blosc2?|lz4|numcodecs)\b",
        "14",
        "A compressed file is read from its start, however little of it you keep. Store the data "
        "uncompressed and use a memory map, or compress it in small chunks.",
    ),
    Kind(
        "opening a file and reading its index",
        r"ZipFile\.__init__|TarFile\.(open|getmember)|h5py\S*:File\.__init__|ParquetFile\.__init__"
        r"|sqlite3:connect|:(listdir|scandir)\b|\bglob:|Path\.r?glob",
        "06",
        "Do not open the same file, or list the same folder, for every sample. Open it on first "
        "use in each worker, and keep it.",
    ),
    Kind(
        "reading and decompressing chunks",
        r"\b(h5py|zarr|netCDF4|tensorstore|rasterio)\b",
        "14",
        "A read costs every chunk that it touches. Slice the stored array before you convert it, "
        "and shape the chunks like your reads.",
    ),
    ELSEWHERE,
    Kind("sleeping", r"\btime:sleep", "11", "Remove the pause, or overlap it by using workers."),
    Kind(
        "resampling or filtering a signal",
        r"resample(_poly)?\b(?<!geometry:resample)|soxr|scipy\.(signal|fft)|numpy\.fft|stft"
        r"|[sS]pectrogram|librosa\.feature",
        "06",
        "If the result is the same in every epoch, work it out once and store it.",
    ),
    Kind(
        "decoding audio",
        r"\b(soundfile|wave|audioread|pydub|librosa|torchaudio|wavfile)\b",
        "06",
        "Read only the part that you need, or store the decoded sound as arrays.",
    ),
    Kind(
        "parsing text",
        r"\b(json|orjson|yaml|l?xml|pyexpat|_?csv|ast)\b|loadtxt|genfromtxt|read_csv|[tT]okeniz",
        "06",
        "Parse it once, before training, and keep the result in arrays.",
    ),
    Kind(
        "unpickling",
        r"\b_?pickle:|torch\.serialization",
        "05",
        "Every object in the file is built again. Store plain arrays, and read only the part that "
        "you need.",
    ),
    Kind(
        "pandas",
        r"\bpandas\b",
        "15",
        "Each look-up builds pandas objects. Convert the columns that you need with to_numpy() in "
        "__init__, and index those arrays.",
    ),
    Kind(
        "changing colours",
        r"ColorJitter|adjust_|ImageEnhance|Brightness|HueSat|Equalize|CLAHE|Solarize",
        "03",
        IN_BATCHES,
        (SHRINK_FIRST,),
    ),
    Kind(
        "resizing",
        r"[rR]esize|:interpolate|[zZ]oom|thumbnail|geometry:resample",
        "03",
        "If the size is the same in every epoch, store the images at that size.",
        (
            (LARGER, "The cost follows the size of the input, so crop or decode less of it."),
            (
                ON_PILLOW,
                "torchvision's v2 transforms resize uint8 tensors faster than Pillow does.",
            ),
        ),
    ),
    Kind(
        "filtering or warping an image",
        r"[bB]lur|[gG]aussian|Affine|:affine|[rR]otat|[wW]arp|[eE]lastic|grid_sample|remap|ndimage"
        r"|:Image\.(filter|transform)|skimage",
        "03",
        IN_BATCHES,
        (SHRINK_FIRST,),
    ),
    Kind(
        "converting to float and normalising",
        r":To(Tensor|Dtype)\.|:to_tensor|to_dtype|ConvertImageDtype|convert_image_dtype|ScaleIntensity|[nN]ormali[sz]e|Tensor\.float",
        "09",
        "float32 is four times the size of uint8. Keep the samples as uint8, and convert and "
        "normalise each batch in one go, on the GPU if you have one.",
    ),
    Kind(
        "fetching rows from a table or database",
        r"(^|\s)_?(datasets|pyarrow|polars|sqlite3|lmdb|duckdb)\b",
        "15",
        "Fetch a batch's rows in one call, as arrays and not as Python objects.",
    ),
    Kind(
        "opening and reading files",
        r"\b_?io:(?!BytesIO)|\b(posix|nt|mmap|tarfile|zipfile|nibabel|safetensors):|npyio\S*:load"
        r"|PIL\.Image:open|nibabel",
        "13",
        "Read only the part that you need, for example with np.load(mmap_mode='r'). Pack many "
        "small files into a few large ones.",
    ),
    Kind(
        "collating",
        r"collate",
        "10",
        "Samples are joined value by value. Return a few arrays for each sample, and keep images "
        "as uint8 until they are in a batch.",
    ),
    Kind(
        "building Python lists",
        r"\.(tolist|getdata)\b",
        "05",
        "A list has one Python object for every number. Keep the numbers in an array.",
    ),
    Kind(
        "converting Python lists, or copying arrays",
        r"(^|\s)(numpy:(as)?array|torch:\S*\.(as_)?tensor)$",
        "05",
        "A list is converted one number at a time, and an array may be copied. Keep numbers in "
        "arrays, join them with np.stack, and make the tensor with torch.from_numpy.",
    ),
    Kind(
        "drawing random numbers or indices",
        r"\b_?random\b|\.rand\w*$|multinomial|Sampler",
        "10",
        "Draw many numbers in one call. np.random.choice(replace=False) shuffles every index, and "
        "np.random.default_rng().choice does not.",
    ),
    Kind(
        "copying",
        r"copy|astype|clone|contiguous|stack|concatenate|\.cat$|Image\.(convert|crop|tobytes)"
        r"|fromarray|flip|PILToTensor|ToImage|__array_interface__",
        "01",
        "Crop or shrink before you copy, and leave out copies that nothing needs. NumPy's astype "
        "and Pillow's convert copy even when nothing changes.",
    ),
]
UNKNOWN = Kind(
    "other work in a library",
    "",
    "06",
    "Give the function less data, or store its result if that is the same in every epoch.",
)
ARITHMETIC = Kind(
    "indexing and array arithmetic",
    "",
    "03",
    "Crop first, use a smaller dtype, and store any result that is the same in every epoch.",
)
PYTHON = Kind(
    "plain Python",
    "",
    "05",
    "Replace a loop over values with one NumPy operation, and a search of a list with a dict.",
)
SMALL_ROWS = Kind(
    "fetching small rows one at a time",
    "",
    "10",
    "For small rows, the calls cost more than the data. Index a whole batch at once: pass a "
    "BatchSampler as sampler, with batch_size=None, or give the dataset a __getitems__.",
)
OVERHEAD = Kind(
    "freeing memory, and PyTorch's own overhead",
    "",
    "10",
    "Large temporary arrays take time to free, so shrink the data early. The DataLoader also has a "
    "fixed cost for each batch, so very small batches waste time.",
)
TRANSFER = Kind(
    "passing batches between processes",
    "",
    "12",
    "Pass less data, such as images as uint8. Small batches may load faster with no workers.",
    (
        (
            MANY_TENSORS,
            "Each tensor is passed separately, through shared memory. Join small tensors into a "
            "few large ones in collate_fn.",
        ),
    ),
)


@functools.lru_cache(20_000)
def classify(calls: tuple[str, ...]) -> tuple[Kind, str]:
    """The kind of work in a chain of calls, and the function that shows it."""
    chain = " ".join(calls)
    for kind in KINDS:
        if match := re.search(kind.pattern, chain):
            return kind, calls[chain.count(" ", 0, match.end())]
    libraries = [name for name in calls if library_of(name) not in NOT_LIBRARIES]
    if not libraries:
        return PYTHON, calls[0] if calls else ""
    is_array = library_of(libraries[-1]) in ("numpy", "torch", "cv2", "PIL")
    return ARITHMETIC if is_array else UNKNOWN, libraries[-1]


def most_telling(names: Iterable[str]) -> tuple[str, ...]:
    """Of the compiled objects on a line, the one whose kind is the most specific, if any."""
    order = [*KINDS, UNKNOWN, ARITHMETIC]
    # A module tells the least, since the calls of its functions are mostly seen.
    ranked = sorted(names, key=lambda name: (name[-1] == ":", order.index(classify((name,))[0])))
    return tuple(ranked[:1])
