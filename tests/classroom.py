"""Results files as a class would hand them in."""

import json
from pathlib import Path

FIXTURE = Path(__file__).parent / "fixtures/results-format-1.json"
FINDING = "01 Skip a needless astype"


def run_of(label, speedup=1.3, *, day=1, same="identical", **changes):
    """A file of the first release, with this figure for lesson 01's finding."""
    document = json.loads(FIXTURE.read_bytes())
    for record in document["comparisons"]:
        if (record["id"], record["arm"]) == ("thread", "dtype guard"):
            interval = {"low": speedup * 0.99, "mid": speedup, "high": speedup * 1.01}
            record.update(speedup=interval, same=same)
    return document | {"label": label, "date": f"2026-03-{day:02}T09:00:00+00:00"} | changes


def hand_in(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        data = content if isinstance(content, bytes) else json.dumps(content).encode()
        (folder / name).write_bytes(data)
    return folder


def twelve_machines():
    files = {f"t{n}/results.json": run_of(f"table {n}", 1.2 + n / 50) for n in range(1, 11)}
    files["t11/results.json"] = run_of("table 11", 0.8)
    failed = [{"lesson": "08_workers_and_threads", "status": "failed"}]
    files["t12/results.json"] = run_of("table 12", same="not the same", lessons=failed)
    return files
