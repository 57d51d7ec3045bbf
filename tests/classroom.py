"""Results files as a class would hand them in."""

import json
from pathlib import Path

from loaderlab.course import catalogue

FIXTURE = Path(__file__).parent / "fixtures/results-format-1.json"
LESSON = "01_astype_copies"
FINDING = catalogue.FINDINGS["01", "thread", "dtype guard"]


def run_of(label, speedup=1.3, *, day=1, same="identical", own=None, **changes):
    """A file of the first release, with this figure for lesson 01's finding.

    `own` is the id of a set of own images to have measured it on.
    """
    document = json.loads(FIXTURE.read_bytes())
    for record in document["comparisons"]:
        record["data"] = own or record["data"]
        if (record["id"], record["arm"]) == ("thread", "dtype guard"):
            interval = {"low": speedup * 0.99, "mid": speedup, "high": speedup * 1.01}
            record.update(speedup=interval, same=same)
    if own:
        document["data"] = {"images": "own", "id": own}
    return document | {"label": label, "date": f"2026-03-{day:02}T09:00:00+00:00"} | changes


def failure_of(label, lesson=LESSON, **changes):
    """A run of one lesson, which failed before it measured anything."""
    failed = {"lessons": [{"lesson": lesson, "status": "failed"}], "comparisons": []}
    return run_of(label, **failed | changes)


def hand_in(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        data = content if isinstance(content, bytes) else json.dumps(content).encode()
        (folder / name).write_bytes(data)
    return folder


def thirty_machines():
    """On the sample it holds on 24, reverses on 1 and is wrong on 1; 2 fail, and 2 skip it."""
    runs = [run_of(f"table {n}", 1.2 + n / 100, machine_id=f"{n:012}") for n in range(1, 23)]
    runs += [
        run_of("table 23", 0.8),
        run_of("table 24", 50, same="not the same"),
        run_of("", machine_id="aaaaaaaaaaaa"),
        run_of("", machine_id="bbbbbbbbbbbb", quick=False),
        failure_of("table 27"),
        failure_of("table 28", day=2),
        failure_of("table 29", "08_workers_and_threads"),
        run_of("table 30", 0.7, own="own-1"),
    ]
    relabelled = run_of("first name", 0.5, machine_id=f"{1:012}", date="2026-02-01")
    files = {f"{number}/results.json": run for number, run in enumerate(runs, 1)}
    return files | {"1/results-1.json": relabelled}
