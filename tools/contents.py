"""Write every list of lessons, and each lesson's link to the next, from notebooks/course.toml."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import nbformat

from loaderlab.course import catalogue

ROOT = Path(__file__).resolve().parent.parent


def markdown_table(rows: Sequence[Sequence[str]]) -> str:
    lines = [rows[0], ("---",) * len(rows[0]), *rows[1:]]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def with_sections(page: str, sections: Mapping[str, str]) -> str:
    """Replace what stands between `<!-- NAME -->` and the next `<!-- end -->`."""
    for name, text in sections.items():
        opening = f"<!-- {name} -->"
        before, _, rest = page.partition(opening)
        page = f"{before}{opening}\n\n{text}\n\n{rest[rest.index('<!-- end -->') :]}"
    return page


def pages(root: Path = ROOT, entries: Mapping[str, dict] = catalogue.ENTRIES) -> dict[Path, str]:
    """The text that each affected file should have."""
    paths = sorted(root.glob("notebooks/[0-9][0-9]_*.ipynb"))
    if unmatched := {path.stem for path in paths} ^ set(entries):
        raise SystemExit(f"Each lesson needs a notebook and an entry in course.toml: {unmatched}")
    readme = [("Lesson", "The answer in a line")]
    start = [("Part", "Lesson", "Minutes")]
    teaching = [("Lesson", "True on every machine", "May vary")]
    found, part, ending = {}, "", "**That is the last lesson.**"
    notebooks = {path: catalogue.read(path) for path in paths}
    titles = {path: notebooks[path].cells[0].source.splitlines()[0][2:] for path in paths}
    for path, notebook in notebooks.items():
        entry = entries[path.stem]
        minutes = re.findall(r"About (\d+) min", notebook.cells[0].source)
        readme.append((f"[{titles[path]}](notebooks/{path.name})", entry["answer"]))
        heading = "" if entry["part"] == part else entry["part"]
        start.append((heading, f"[{titles[path]}]({path.name})", "".join(minutes)))
        teaching.append((path.stem[:2], entry["holds"], entry["varies"]))
        part = entry["part"]
    for path in reversed(paths):
        last = notebooks[path].cells[-1]
        last.source = f"{ending} The [start page]({catalogue.START_PAGE}) lists all the lessons."
        found[path] = nbformat.writes(notebooks[path]) + "\n"
        ending = f"**Next:** [{titles[path]}]({path.name})."
    tables: dict[str, Sequence[Sequence[str]]] = {"README.md": readme, "docs/teaching.md": teaching}
    for name, table in tables.items():
        page = (root / name).read_text(encoding="utf-8")
        found[root / name] = with_sections(page, {"lessons": markdown_table(table)})
    start_page = catalogue.read(path := root / "notebooks" / catalogue.START_PAGE)
    cell = start_page.cells[-1]
    cell.source = with_sections(cell.source, {"lessons": markdown_table(start)})
    return found | {path: nbformat.writes(start_page) + "\n"}


def write() -> None:
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8", newline="\n")
