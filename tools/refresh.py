"""Rerun lessons in full, and store their outputs, the scoreboard and the figures in the docs.

python start.py refresh [LESSON...]
"""

import io
import json
import re
import sys
import tempfile
from pathlib import Path
from typing import Any

import nbformat
import numpy as np
from PIL import Image

from loaderlab import charts, units
from loaderlab.commands import course, results, scoreboard
from loaderlab.commands.cli import main
from loaderlab.commands.run import EXECUTED
from loaderlab.timing.charts import speedups

ROOT = Path(__file__).resolve().parent.parent
DOCS = ROOT / "docs"
PEERS = ("torchvision v2", "albumentations")


def markdown_table(rows: list[tuple[str, ...]]) -> str:
    lines = [rows[0], ("---",) * len(rows[0]), *rows[1:]]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def loader_tables(run: results.Run) -> dict[str, str]:
    found = {(m.id, m.arm): m.speedup for m in run.measurements if m.lesson.startswith("09")}
    modes = ("evaluation", "training")
    cases = [f"{files}-{mode}" for files in ("web", "camera") for mode in modes]
    ours = ("image_loader", "image_loader, cached")
    rows = [("Over the usual pipeline", *(case.replace("-", ", ") for case in cases))]
    for arm in (*PEERS, "decoding alone", *ours):
        rows.append((arm, *(units.ratio_with_interval(found[case, arm]) for case in cases)))
    for arm in ours:
        gains = (found[c, arm].mid / max(found[c, peer].mid for peer in PEERS) for c in cases)
        rows.append((f"*{arm}: over the best peer*", *map(units.ratio, gains)))
    workers: list[tuple[str, ...]] = [("Over the usual pipeline", *modes)]
    for arm in (*PEERS, "image_loader", "cached"):
        figures = (found[f"two-workers-{mode}/{arm}", "the pipeline named"] for mode in modes)
        workers.append((arm, *map(units.ratio_with_interval, figures)))
    limits: list[tuple[str, ...]] = [("Camera files, evaluation", "Over the usual pipeline")]
    for arm in ("Pillow + draft", "image_loader", "1/8 decode alone"):
        limits.append((arm, units.ratio_with_interval(found["camera-limits", arm])))
    return {
        "limits": markdown_table(limits),
        "loader": markdown_table(rows),
        "workers": markdown_table(workers),
    }


def draw_scoreboard(run: results.Run) -> None:
    """Two axes, since one that reaches the thousands would squash every modest gain onto 1x."""
    rows = [(f"{m.lesson[:2]}  {m.finding}", m.speedup, m.reported) for m in run.findings()]
    machine = f"{run.label}, {run.machine['cores']} cores"
    panels = []
    for large, label in ((False, "modest speed-ups"), (True, "large speed-ups")):
        figure = speedups([r for r in rows if (r[1].mid > 4) == large], f"{label} ({machine})")
        figure.legends[0].set_visible(not large)
        panels.append(np.asarray(Image.open(io.BytesIO(charts.encode(figure))).convert("RGB")))
    Image.fromarray(np.vstack(panels)).save(DOCS / "scoreboard.png")


def write_docs(document: dict[str, Any]) -> None:
    run = results.parse(document)
    draw_scoreboard(run)
    libraries = ", ".join(" ".join(pair) for pair in run.machine["libraries"].items())
    machine = "{cpu}, {cores} cores, {memory_gb} GB, {system}, Python {python}".format(
        **run.machine
    )
    minutes = sum(lesson["seconds"] for lesson in document["lessons"]) / 60
    parts = {
        "machine": f"{machine}; {libraries}. The full run takes {minutes:.0f} minutes.",
        "scoreboard": markdown_table([scoreboard.HEADINGS, *scoreboard.rows(run)]),
        **loader_tables(run),
    }
    page = (DOCS / "results.md").read_text(encoding="utf-8")
    for name, text in parts.items():
        page = re.sub(f"(?s)(<!-- {name} -->).*?(<!-- end -->)", rf"\1\n\n{text}\n\n\2", page)
    (DOCS / "results.md").write_text(page, encoding="utf-8", newline="\n")


def refresh(names: list[str]) -> int:
    with tempfile.TemporaryDirectory() as out:
        if status := main(["run", *names, "--out", out]):
            return status
        document = json.loads(Path(out, "results.json").read_bytes())
        for path in Path(out).glob("*.ipynb"):
            notebook = course.read(path)
            del notebook.metadata[EXECUTED]
            nbformat.write(notebook, ROOT / "notebooks" / path.name)
    if names:  # keep the other lessons' figures, which is only fair on the same machine
        earlier = json.loads((DOCS / "results.json").read_bytes())
        if earlier["machine"] != document["machine"]:
            sys.exit(
                "Stored the notebooks. The docs are from another machine: refresh all lessons."
            )
        rerun = {entry["lesson"] for entry in document["lessons"]}
        for key in ("lessons", "comparisons"):
            kept = [entry for entry in earlier[key] if entry["lesson"] not in rerun]
            document[key] = sorted(kept + document[key], key=lambda entry: entry["lesson"])
    (DOCS / "results.json").write_text(json.dumps(document) + "\n", encoding="utf-8", newline="\n")
    write_docs(document)
    return 0


if __name__ == "__main__":
    sys.exit(refresh(sys.argv[1:]))
