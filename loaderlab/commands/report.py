"""`loaderlab report`: one self-contained page from the results of many machines."""

import sys
from collections.abc import Sequence
from pathlib import Path

import jinja2

from ..display import units
from ..timing.statistics import MARGIN
from . import UsageError, files, handed_in, machines, pooling
from .results import Run


def page(runs: Sequence[Run], left_out: Sequence[str] = (), by_products: Sequence[str] = ()) -> str:
    everyone = machines.group(runs)
    pools = pooling.pools(everyone)
    loader = jinja2.FileSystemLoader(Path(__file__).parent)
    templates = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True)
    return templates.get_template("report.html").render(
        machines=everyone,
        pools=pools,
        findings=[pool for pool in pools if pool.first.finding],
        others=[pool for pool in pools if not pool.first.finding],
        left_out=left_out,
        by_products=by_products,
        lesson_title=pooling.lesson_title,
        units=units,
        margin=MARGIN,
    )


def check_replaceable(out: Path) -> None:
    if out.exists() and files.SIGNATURE.encode() not in out.read_bytes()[:500]:
        raise UsageError(f"{out} exists and is not a loaderlab report; choose another --out")


def report(paths: Sequence[Path], out: Path) -> int:
    check_replaceable(out)
    found = handed_in.gather(paths)
    for line in found.left_out:
        print(f"Left out {line}", file=sys.stderr)
    if not found.runs:
        raise UsageError("no usable results file, so no page was written")
    everyone = machines.group(found.runs)
    for machine in everyone:
        for run in machine.runs[1:]:
            print(f"Counted {run.file} as an earlier run of {machine.name}.")
    out.parent.mkdir(parents=True, exist_ok=True)
    files.replace(out, page(found.runs, found.left_out, found.by_products))
    if found.by_products:
        count = units.counted(len(found.by_products), "file")
        print(f"Passed over {count} (notebooks, reports, hidden files), which the page lists.")
    runs, owners = units.counted(len(found.runs), "run"), units.counted(len(everyone), "machine")
    print(f"Wrote {out} for {owners}, from {runs}.")
    return 0
