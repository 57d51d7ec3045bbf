"""Faults in what is computed: work repeated, done number by number, or thrown away."""

import re
import timeit
from collections import defaultdict
from collections.abc import Hashable, Iterator

import numpy as np

from .findings import Finding, finding, percent, size
from .marks import Result, Trace
from .profiling import Profile
from .reading import LARGE, SHRINKS, WASTE, is_reading, usual, values_made
from .spots import Spot

Explained = Iterator[tuple[list[Spot], Finding]]
MANY_TURNS = 1000  # of a loop, for one item
SLOWEST_TURN = 5e-5  # seconds; a slower one does real work
CUTS = re.compile(rf"{SHRINKS.pattern}|\[[^]]*:", re.IGNORECASE)
SLICES_A_RESULT = re.compile(r"(astype|copy|array|float|clone)\([^[]*\)\[")
# These need the whole image, or only change its container.
MUST_BE_FIRST = re.compile(r"rotat|affine|perspective|pad|To(PIL)?Image|PILToTensor", re.IGNORECASE)


def find_repeated(profile: Profile, unit: str) -> Explained:
    results: dict[Spot, list[tuple[Hashable, Result]]] = defaultdict(list)
    for trace in profile.traces:
        for spot, marks in trace.marks.items():
            mapped = marks.opened and marks.made and not values_made(marks)
            results[spot] += [(trace.identity, result) for result in marks.results if not mapped]
    repeats: dict[Spot, tuple[float, int]] = {}
    for spot, seen in results.items():
        items, outcomes = defaultdict(dict), defaultdict(set)  # type: ignore[var-annotated]
        for identity, result in seen:
            items[result.made][identity] = result.seconds
            outcomes[result.given].add(result.made)
        random = any(given and len(made) > 1 for given, made in outcomes.items())
        again = {i: s for same in items.values() if len(same) > 1 for i, s in same.items()}
        if usual(profile, list(again)) and not (random and spot.kind == "step"):
            watched = sum(
                trace.marks[inner].seconds
                for trace in profile.traces
                for inner in spot.below()
                if inner in trace.marks
            )
            seconds = spot.total() * min(sum(again.values()) / (watched or 1), 1)
            repeats[spot] = seconds, len(again)
    outermost = [spot for spot in repeats if sum(above in repeats for above in spot.path()) == 1]
    seconds = sum(repeats[spot][0] for spot in outermost)
    share = seconds / (profile.root.total() or 1)
    if share >= 0.3 and share * profile.seconds > 3e-4:
        spot = max(outermost, key=lambda spot: repeats[spot][0])
        measured = (
            f"For {repeats[spot][1]} of {len(profile.traces)} different {unit}s it gave a result "
            f"that it also gave for another, in {percent(share)} of the time."
        ).replace("batchs", "batches")
        remedy = "Do that work once, before the loop, or cache its result."
        spots = [inner for spot in outermost for inner in spot.below()]
        yield spots, finding("repeated preprocessing", "06", spot, measured, remedy)


def _seconds_a_listed_number() -> float:
    """What NumPy takes, on this machine, to get one number out of a list."""
    numbers = [0.5] * 10_000
    return min(timeit.repeat(lambda: np.array(numbers), number=1)) / len(numbers)


def find_lists(profile: Profile, unit: str) -> Explained:
    quick = _seconds_a_listed_number() / 4  # a list of arrays is joined faster than this
    shares: dict[Spot, list[tuple[float, int]]] = defaultdict(list)
    for trace in profile.traces + profile.collating:
        for spot, marks in trace.marks.items():
            count = max(trace.values_out, marks.objects)
            seconds = marks.building or marks.seconds  # torch.Tensor(...) shows as no call
            if marks.lists and count >= MANY_TURNS and seconds / count > quick:
                shares[spot].append((profile.share(spot) * seconds / marks.seconds, count))
    collated = {spot for trace in profile.collating for spot in trace.marks}
    spots = [spot for spot in shares if spot in collated or usual(profile, shares[spot])]
    if (share := sum(min(shares[spot])[0] for spot in spots)) >= 0.1:
        spot = max(spots, key=profile.share)
        measured = (
            f"Its numbers pass one at a time through Python lists, in {percent(share)} of the time."
        )
        remedy = "Keep them in arrays: join those with np.stack, and convert with torch.from_numpy."
        yield spots, finding("nested lists", "05", spot, measured, remedy)


def find_loops(profile: Profile, unit: str) -> Explained:
    spots = [
        spot
        for spot in profile.root.below()
        if spot.kind == "own"
        and spot.hits >= MANY_TURNS * max(profile.traced, 1)
        and profile.share(spot) * profile.seconds * profile.traced / spot.hits < SLOWEST_TURN
    ]
    if (share := sum(map(profile.share, spots))) >= 0.4:
        bodies = [spot for spot in spots if not spot.text.startswith(("for ", "while "))]
        spot = max(bodies or spots, key=profile.share)
        measured = (
            f"It runs {'at least ' * profile.cut_short}{spot.hits / profile.traced:,.0f} times for "
            f"each {unit}, and the loop takes {percent(share)} of the time."
        )
        remedy = (
            "Replace the loop by operations on whole arrays, such as a mask or a look-up table."
        )
        yield spots, finding("Python loop", "05", spot, measured, remedy)


def _name(spot: Spot) -> str:
    return spot.where if spot.kind == "step" else spot.text


def _before_the_crop(trace: Trace) -> Iterator[tuple[Spot, str]]:
    order = list(trace.marks.items())
    read = {values_made(marks) for spot, marks in order if is_reading(spot, marks)}
    for number, (spot, marks) in enumerate(order):
        if is_reading(spot, marks) or MUST_BE_FIRST.search(_name(spot)):
            continue
        made = values_made(marks)
        whole = made == marks.given or (spot.kind != "step" and made in read)
        later = (_name(following) for following, _ in order[number + 1 :])
        large = marks.allocated >= max(WASTE * trace.bytes_out, LARGE)
        if whole and made >= max(4 * trace.values_out, LARGE) and any(map(CUTS.search, later)):
            yield spot, f"It works on {made:,} values, of which {trace.values_out:,} are kept"
        elif large and SLICES_A_RESULT.search(spot.text):
            yield spot, f"It makes {size(marks.allocated)} to keep {size(trace.bytes_out)}"


def find_early_work(profile: Profile, unit: str) -> Explained:
    seen: dict[Spot, list[str]] = defaultdict(list)
    for trace in profile.traces:
        for spot, words in _before_the_crop(trace) if trace.values_out else ():
            seen[spot].append(words)
    if (share := sum(map(profile.share, seen))) >= 0.3:
        spot = max(seen, key=profile.share)
        measured = f"{seen[spot][-1]}. Such work takes {percent(share)} of the time."
        remedy = (
            "Crop or shrink first; if the work needs the whole, do it once and store the result."
        )
        yield list(seen), finding("work before the crop", "03", spot, measured, remedy)


def find_copies(profile: Profile, unit: str) -> Explained:
    seen: dict[Spot, list[int]] = defaultdict(list)
    for trace in profile.traces:
        for spot, count in trace.copies.items():
            seen[spot] += [count] * (spot.kind == "own")
    # A copy that is written to only now and then still protects its original.
    if spots := [spot for spot in seen if len(seen[spot]) > max(0.75 * len(profile.traces), 1)]:
        spot = max(spots, key=lambda spot: seen[spot][-1])
        measured = f"It copies {size(seen[spot][-1])} without changing the values or their type."
        remedy = "Drop the copy: use astype(..., copy=False), np.asarray or torch.from_numpy."
        yield [], finding("needless copy", "01", spot, measured, remedy)
