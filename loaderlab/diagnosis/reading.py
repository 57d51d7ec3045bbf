"""Faults in what is read: the same file parsed again, or far more than is kept."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import PurePath

from .findings import Finding, finding, percent, size
from .marks import Marks, Trace
from .profiling import Profile
from .spots import Spot

WASTE = 10  # times as much read as kept
LARGE = 2**17  # bytes or values; less than this can be a library's buffer
MANY_OBJECTS = 1000
TEXT = (".csv", ".tsv", ".txt", ".json", ".jsonl", ".csv.gz")
INDEX = r"\[(?!-?\d+\]|[\"'])"  # a subscript that can differ from item to item
SHRINKS = re.compile("crop|resiz|thumbnail|interpolate|zoom|narrow|take", re.IGNORECASE)
# For macOS, which counts no reads: a call that reads, or h5py's subscripts for everything.
READS = re.compile(r"(read|decode|load|fromfile)\w*\(|\[(:|\(\)|\.\.\.)\](?! *=)", re.IGNORECASE)


def usual(profile: Profile, sightings: list) -> bool:
    """A stream or a cache reads much now and then, and uses all of it in the end."""
    return len(sightings) >= max(2, len(profile.traces) / 2)


def _in_buffers(trace: Trace) -> int:
    """What asking for a few bytes can cost: np.load fills three buffers just to map a file."""
    return 3 * max(marks.buffer for marks in trace.marks.values())


def is_reading(spot: Spot, marks: Marks) -> bool:
    return bool(marks.read or marks.opened or marks.decoded or READS.search(spot.text))


def values_made(marks: Marks) -> int:
    """In the largest new array or image. A view, or a mapped file, cost nothing to make."""
    is_new = marks.made_bytes <= max(marks.allocated, marks.read) * 1.1
    return marks.decoded or marks.made * is_new


def _keeps_a_part(profile: Profile, spot: Spot, trace: Trace) -> bool:
    """Or else the item is computed from all that was read, as features are."""
    order = list(trace.marks)
    later = [line.text for line in order[order.index(spot) + 1 :]]
    subscripts = [re.search(rf"[)\]]{INDEX}", text) for text in [spot.owner().text, *later]]
    subscripts += [re.search(rf"(?<![\w.])\w+(\.i?loc|\.values)?{INDEX}", text) for text in later]
    return any(subscripts) or any(map(SHRINKS.search, [*profile.names, *later]))


def shared_files(profile: Profile) -> set[str]:
    """Those opened anew for more than one item."""
    opened = {
        t.identity: set().union(*(m.opened for m in t.marks.values())) for t in profile.traces
    }
    counts = Counter(file for files in opened.values() for file in files)
    return {file for file, count in counts.items() if count > 1}


def _reparsed(profile: Profile, unit: str) -> Iterator[tuple[list[Spot], Finding]]:
    shared = shared_files(profile)
    seen: dict[Spot, list[tuple[str, Marks]]] = defaultdict(list)
    for trace in profile.traces:
        last: set[str] = set()
        for spot, marks in trace.marks.items():
            last = marks.opened or last  # a loop over a file's lines shows only by what it reads
            files = last & shared if marks.opened or marks.read else set()
            parsed = marks.objects >= MANY_OBJECTS
            scanned = marks.visits >= MANY_OBJECTS / 2 and marks.read > WASTE * trace.bytes_out
            text = any(file.lower().endswith(TEXT) for file in files)
            much = max(WASTE * trace.bytes_out, LARGE / 2, _in_buffers(trace))
            scanned |= text and marks.read > much
            if files and (parsed or scanned):
                seen[spot].append((min(files), marks))
    spots = [spot for spot in seen if usual(profile, seen[spot])]
    if (share := sum(map(profile.share, spots))) >= 0.2:
        spot = max(spots, key=profile.share)
        file, marks = seen[spot][-1]
        work = f"making {marks.objects:,} Python objects"
        work = work if marks.objects >= MANY_OBJECTS else f"reading {size(marks.read)}"
        measured = (
            f"{PurePath(file).name} is opened and parsed again for each {unit}, {work}, "
            f"in {percent(share)} of the time."
        )
        remedy = "Parse it once, or open it on first use in each worker and keep it open."
        yield spots, finding("same file parsed again", "06", spot, measured, remedy)


def _excess(marks: Marks, trace: Trace) -> tuple[bool, str] | None:
    """Whether the excess reaches Python, and its size in words."""
    if not trace.values_out:
        return None
    made = values_made(marks)
    if made >= max(WASTE * trace.values_out, LARGE / 4):
        return True, f"{made:,} values are read to keep {trace.values_out:,}"
    # A call can hold its result twice over, so half of the peak is a safe figure.
    held = max(marks.allocated / 2, min(marks.read, marks.allocated))
    unseen = made < held / 32 and not marks.decoded
    buffers = _in_buffers(trace)
    if unseen and held - buffers >= max(WASTE * trace.bytes_out, LARGE):
        return True, f"{size(marks.allocated)} are loaded to keep {size(trace.bytes_out)}"
    if marks.read - buffers >= max(3 * WASTE * trace.bytes_out, 4 * LARGE) and not marks.decoded:
        return False, f"{size(marks.read)} are read to keep {size(trace.bytes_out)}"
    return None


def _remedy(profile: Profile, spot: Spot) -> tuple[str, str]:
    opened = [f for trace in profile.traces for m in trace.marks.values() for f in m.opened]
    suffixes = {PurePath(file).suffix.lower() for file in opened}
    image = spot.kind == "decode" or re.search(r"imread|imdecode|_image|_jpeg|_rgb", spot.text)
    if not image and not suffixes & {".jpg", ".jpeg", ".png"}:
        return "04", (
            "Slice before loading, from a memory map of an uncompressed file or from chunks "
            "(lesson 14), or else load it once and keep it."
        )
    if not any(re.search("resize|thumbnail", name, re.IGNORECASE) for name in profile.names):
        return "04", "Store the images in tiles, or cut up, so that a crop decodes only its region."
    if suffixes and not suffixes & {".jpg", ".jpeg"}:
        return "02", "Shrink the images once and store the small copies."
    return "02", (
        "Decode JPEGs at a reduced scale, with Pillow's draft or OpenCV's IMREAD_REDUCED flags, "
        "or store smaller copies."
    )


def find_reading(profile: Profile, unit: str) -> Iterator[tuple[list[Spot], Finding]]:
    """Each finding comes with the spots that it explains."""
    yield from _reparsed(profile, unit)
    seen: dict[Spot, list[tuple[bool, str]]] = defaultdict(list)
    for trace in profile.traces:
        for spot, marks in trace.marks.items():
            lazy = any(child.kind == "decode" for child in spot.children.values())
            if is_reading(spot, marks) and not lazy and (excess := _excess(marks, trace)):
                seen[spot] += [excess] * _keeps_a_part(profile, spot, trace)
    spots = [spot for spot in seen if usual(profile, seen[spot])]
    if (share := sum(map(profile.share, spots))) < 0.2:
        return
    spot = max(spots, key=profile.share)
    loaded, words = seen[spot][-1]
    measured = f"{words}, in {percent(share)} of the time."
    if loaded:
        lesson, remedy = _remedy(profile, spot)
        yield spots, finding("full decode for a small crop", lesson, spot, measured, remedy)
    else:
        remedy = "Store the data uncompressed, or in chunks that are shaped like your reads."
        yield spots, finding("layout unlike the reads", "14", spot, measured, remedy)
