"""Where the time goes, as rows, as text and as a chart."""

from collections import defaultdict
from pathlib import PurePath
from typing import NamedTuple

from ..display import units
from . import places
from .findings import percent
from .profiling import Profile
from .reading import shared_files, usual
from .spots import Spot

MOST_LINES = 5


class Hotspot(NamedTuple):
    function: str  # with the line's place and its source
    share: float  # of the time, with the libraries that it calls
    calls: float  # for each sample


class Bars(NamedTuple):
    title: str = ""
    heights: tuple[tuple[str, int], ...] = ()


class Row(NamedTuple):
    spot: Spot
    share: float
    calls: float  # for each item


def costliest_lines(profile: Profile) -> list[Row]:
    """The reader's own first, and then what libraries do outside them."""
    shares: dict[tuple[str, str], dict[Spot, float]] = defaultdict(lambda: defaultdict(float))
    for spot in profile.root.below():
        line = spot.owner()
        shares[line.where, line.text][line] += profile.share(spot)
    rows = [
        Row(
            max(lines, key=lines.__getitem__),  # by its costliest callers
            sum(lines.values()),
            max(sum(line.hits for line in lines), 1) / max(profile.traced, 1),
        )
        for lines in shares.values()
    ]
    rows = sorted((row for row in rows if row.share >= 0.01), key=lambda row: -row.share)
    own = [row for row in rows if row.spot.kind == "own"][:MOST_LINES]
    return own + [row for row in rows if row.spot.kind != "own" and row.share >= 0.03][:3]


def steps(profile: Profile) -> list[Row]:
    """In the order in which they ran. Decoding that a step sets off is a row of its own."""
    rows, whole = [], profile.root.total() or 1
    for step in (spot for spot in profile.root.below() if spot.kind == "step"):
        decoding = [spot for spot in step.below() if spot.kind == "decode"]
        seconds = sum(spot.seconds for spot in decoding)
        rows += [Row(spot, seconds / whole, 1) for spot in decoding[:1]]
        rows.append(Row(step, (step.total() - seconds) / whole, 1))
    return rows


def hotspots(profile: Profile, samples_per_item: float) -> list[Hotspot]:
    rows = sorted(costliest_lines(profile), key=lambda row: -row.share)
    return [
        Hotspot(f"{spot.function}, {spot}".removeprefix(", "), share, calls / samples_per_item)
        for spot, share, calls in rows
    ]


def _reopened(profile: Profile, spot: Spot) -> str | None:
    """A file that this line is the first to use, and that is opened anew for most items."""
    for file in sorted(shared_files(profile)):
        firsts = (
            next((s for s, m in t.marks.items() if file in m.opened), None) for t in profile.traces
        )
        if usual(profile, [first for first in firsts if first is spot]):
            return PurePath(file).name
    return None


def time_table(profile: Profile, unit: str) -> list[str]:
    lines, heading = [], ""
    for spot, share, calls in costliest_lines(profile):
        title = "In your code:" if spot.kind == "own" else "In libraries, outside your code:"
        lines += [title] * (title != heading)
        heading = title
        lines.append(f"{percent(share):>5}  {spot}")
        details = [f"runs {calls:,.0f} times for each {unit}"] * (calls >= 10)
        details += [f"opens {file} again each time" for file in [_reopened(profile, spot)] if file]
        callers = [caller for caller in spot.path() if caller.kind == "own" and caller is not spot]
        details += [f"called from {caller}" for caller in callers[:3]]
        lines += [f"         {detail}" for detail in details]
    if rows := steps(profile):
        cells = [(f"{row.share:5.0%}", row.spot.where, row.spot.given) for row in rows]
        table = units.table([("", "step", "given"), *cells], right=[0])
        lines += ["", "The transforms within that, in order:", table]
    return lines


def parts(profile: Profile) -> list[Row]:
    """Shares that add up, the largest first: a line gives the time of its transforms to them."""
    rows = by_step = steps(profile)
    for spot, share, calls in costliest_lines(profile):
        within = sum(row.share for row in by_step if row.spot.owner().where == spot.where)
        if not any(above.kind == "step" for above in spot.path()):
            rows = [*rows, Row(spot, share - within, calls)]
    return sorted(rows, key=lambda row: -row.share)


def bars(profile: Profile, unit: str) -> Bars:
    shares: dict[str, float] = defaultdict(float)
    for spot, share, _ in parts(profile):
        shares[f"{spot.where}  {places.shorten(spot.text, 42)}".strip()] += share
    shown = list(shares.items())[:8]
    shown = [(label, share) for label, share in shown if share >= 0.01]
    shown.append(("everything else", max(1 - sum(share for _, share in shown), 0)))
    title = f"Where the time goes: {units.duration(profile.seconds)} for each {unit}"
    return Bars(title, tuple((label, round(100 * share)) for label, share in shown))


def draw(chart: Bars) -> None:
    from ..display import charts  # on demand: spawned workers import this package too

    # matplotlib would take the text between two dollar signs for mathematics.
    heights = {label.replace("$", r"\$"): height for label, height in chart.heights}
    charts.bars(heights, "share of the loading time (%)", chart.title)
