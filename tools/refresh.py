"""Rerun lessons in full, and store their outputs, the scoreboard and the lists of lessons.

python start.py refresh [LESSON...]      "start" is the start page
"""

import base64
import io
import json
import sys
import tempfile
from pathlib import Path
from typing import Any

import contents
import diagrams
import idle
import nbformat
import numpy as np
import quotes
from contents import markdown_table, with_sections
from PIL import Image

from helpers.speedups import speedups
from loaderlab.commands.cli import main
from loaderlab.course import catalogue, kernel, results, scoreboard
from loaderlab.display import style

ROOT = Path(__file__).resolve().parent.parent
DOCS = ROOT / "docs"
START_PAGE = ROOT / "notebooks" / catalogue.START_PAGE
ELSEWHERE = DOCS / "elsewhere"  # one file for each lesson last refreshed on another machine


def draw_scoreboard(run: results.Run) -> None:
    """Two axes, since one that reaches the thousands would squash every modest gain onto 1x."""
    rows = [(f"{m.lesson[:2]}  {m.finding}", m.speedup, m.reported) for m in run.findings()]
    machine = f"{run.label}, {run.machine['cores']} cores"
    panels = []
    for large, label in ((False, "modest speed-ups"), (True, "large speed-ups")):
        figure = speedups([r for r in rows if (r[1].mid > 4) == large], f"{label} ({machine})")
        figure.legends[0].set_visible(not large)
        panels.append(np.asarray(Image.open(io.BytesIO(style.encode(figure))).convert("RGB")))
    Image.fromarray(np.vstack(panels)).save(DOCS / "scoreboard.png")


def describe(run: results.Run) -> str:
    libraries = ", ".join(" ".join(pair) for pair in run.machine["libraries"].items())
    machine = "{cpu}, {cores} cores, {memory_gb} GB, {system}, Python {python}"
    return f"{machine.format(**run.machine)}; {libraries}."


def scoreboard_table(run: results.Run) -> str:
    return markdown_table([scoreboard.HEADINGS, *scoreboard.rows(run)])


def from_elsewhere() -> str:
    runs = [results.load(path) for path in sorted(ELSEWHERE.glob("*.json"))]
    return "\n\n".join(
        f"Lesson {run.lessons[0][:2]} was last run on another machine: {describe(run)}"
        + (f"\n\n{scoreboard_table(run)}" if run.findings() else "")
        for run in runs
    )


def write_sections(sections: dict[str, str]) -> None:
    page = with_sections((DOCS / "results.md").read_text(encoding="utf-8"), sections)
    (DOCS / "results.md").write_text(page, encoding="utf-8", newline="\n")


def write_json(path: Path, document: dict[str, Any]) -> None:
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(document) + "\n", encoding="utf-8", newline="\n")


def only(document: dict[str, Any], lessons: set[str]) -> dict[str, Any]:
    lists = ("lessons", "comparisons")
    return document | {key: [e for e in document[key] if e["lesson"] in lessons] for key in lists}


def publish(document: dict[str, Any]) -> None:
    write_json(DOCS / "results.json", document)
    run = results.parse(document)
    draw_scoreboard(run)
    minutes = sum(lesson["seconds"] for lesson in document["lessons"]) / 60
    machine = f"{describe(run)} The full run takes {minutes:.0f} minutes."
    write_sections({"machine": machine, "scoreboard": scoreboard_table(run)})


def is_same_machine(published: dict[str, Any], ours: dict[str, Any]) -> bool:
    """A library that the published run did not record makes no difference."""
    libraries = {name: ours["libraries"].get(name) for name in published["libraries"]}
    return published == ours | {"libraries": libraries}


def store_figures(document: dict[str, Any]) -> None:
    """Figures from two machines never share a table, and no lesson's rerun replaces another's."""
    published = json.loads((DOCS / "results.json").read_bytes())
    rerun = {entry["lesson"] for entry in document["lessons"]}
    others = {path.stem for path in catalogue.lessons()} - rerun
    if others and not is_same_machine(published["machine"], document["machine"]):
        for lesson in rerun:
            write_json(ELSEWHERE / f"{lesson}.json", only(document, {lesson}))
        print("The published figures are from another machine, so yours are listed beside them.")
    else:
        for key in ("lessons", "comparisons"):
            entries = only(published, others)[key] + document[key]
            document[key] = sorted(entries, key=lambda entry: entry["lesson"])
        for path in ELSEWHERE.glob("*.json"):
            if path.stem not in others:
                path.unlink()
        publish(document)
    write_sections({"elsewhere": from_elsewhere()})


def store_outputs(executed: Path, lesson: Path) -> None:
    """Only the code cells are taken, because `run` points the text's links at its own folder."""
    notebook = catalogue.read(lesson)
    pairs = zip(notebook.cells, catalogue.read(executed).cells, strict=True)
    notebook.cells = [new if old.cell_type == "code" else old for old, new in pairs]
    lesson.write_text(nbformat.writes(notebook) + "\n", encoding="utf-8", newline="\n")


def store_opening_picture() -> None:
    """The start page's last chart also opens that page, the README and the site."""
    outputs = [o for cell in catalogue.read(START_PAGE).cells for o in cell.get("outputs", ())]
    *_, chart = (o.data["image/png"] for o in outputs if "image/png" in o.get("data", ()))
    (DOCS / "pictures/idle_gpu.png").write_bytes(base64.b64decode(chart))


def report_stale_quotes(lessons: list[Path]) -> int:
    stale = [
        f"{path.name}: {why}" for path in lessons for why in quotes.stale(catalogue.read(path))
    ]
    if stale:
        print("The outputs are stored, but the text no longer agrees with them:", *stale, sep="\n")
    return 1 if stale else 0


def run_start_page(out: Path) -> int:
    """It is no lesson of `loaderlab run`, and has no figures on the scoreboard."""
    notebook = catalogue.read(START_PAGE)
    with tempfile.TemporaryDirectory() as folder:
        failure = kernel.execute(notebook, Path(folder), {"LOADERLAB_QUICK": "0"})
    print(f"The start page failed: {failure}" if failure else "The start page ran.")
    nbformat.write(notebook, out / START_PAGE.name)
    return 1 if failure else 0


def refresh(names: list[str]) -> int:
    lessons = [name for name in names if name != "start"]
    contents.write()
    diagrams.sample_path()
    if busy := idle.other_programs(seconds=2):
        print(f"Nothing was run, because other programs are using the processor: {busy}.")
        return 1
    with tempfile.TemporaryDirectory() as out:
        with idle.watching() as disturbances:
            status = main(["run", *lessons, "--out", out]) if lessons or not names else 0
            if "start" in names or not names:
                status = status or run_start_page(Path(out))
        if disturbances:
            print(
                f"Nothing was stored, because other programs used the processor: {disturbances[0]}."
            )
        if status or disturbances:
            return status or 1
        stored = [ROOT / "notebooks" / path.name for path in sorted(Path(out).glob("*.ipynb"))]
        for path in stored:
            store_outputs(Path(out, path.name), path)
        store_opening_picture()
        if (figures := Path(out, "results.json")).exists():
            store_figures(json.loads(figures.read_bytes()))
    return report_stale_quotes(stored)


if __name__ == "__main__":
    sys.exit(refresh(sys.argv[1:]))
