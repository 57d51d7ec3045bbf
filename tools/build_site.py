"""Build the lessons and docs into a static site that loads nothing from the network.

python start.py site [DIR]
"""

import re
import shutil
import sys
import tempfile
from pathlib import Path

from site_pages import prepare, with_site_anchors
from sphinx.cmd.build import build_main

TOOLS = Path(__file__).resolve().parent
ROOT = TOOLS.parent
CONFIGURATION = """
project = html_title = "loaderlab"
extensions = ["myst_nb", "site_search", "sphinx_copybutton"]
copybutton_selector = "div.highlight pre:not(.cell_output pre)"
nb_execution_mode = "off"
nb_code_prompt_show = "Show the code"
nb_code_prompt_hide = "Hide the code"
myst_heading_anchors = 3
myst_update_mathjax = False
html_theme = "furo"
html_show_copyright = html_show_sphinx = html_copy_source = False
html_static_path = ["_static"]
html_extra_path = ["_extra"]
html_css_files = ["course.css"]
html_js_files = ["course.js"]
html_use_index = False
"""


def contents(caption: str, pages: list[str]) -> str:
    """One part of the side bar."""
    return "\n".join(
        ["", "```{toctree}", ":hidden:", f":caption: {caption}", "", *pages, "```", ""]
    )


def write_source(source: Path) -> None:
    """Fill a new folder with what Sphinx needs."""
    for name in ("notebooks", "docs"):
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns(".*", "_*"))
    for name in ("CHANGELOG.md", "CONTRIBUTING.md", "LICENSE", "data/README.md"):
        (source / name).parent.mkdir(exist_ok=True)
        shutil.copy(ROOT / name, source / name)
    for path in source.glob("notebooks/*.ipynb"):
        prepare(path, source / "_extra/pictures")
    for path in source.glob("docs/*.md"):
        path.write_text(with_site_anchors(path.read_text(encoding="utf-8")), encoding="utf-8")
    lessons = [f"notebooks/{path.stem}" for path in sorted(source.glob("notebooks/[0-9]*.ipynb"))]
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    # The README's list gives the order of the pages. Any that it lacks come last.
    pages = re.findall(r"^- \[.*?\]\(([\w/-]+)\.md\)", readme, re.M)
    pages += sorted({f"docs/{path.stem}" for path in source.glob("docs/*.md")} - set(pages))
    side_bar = contents("Lessons", ["notebooks/start_here", *lessons]) + contents("Look-up", pages)
    (source / "_static").mkdir()
    shutil.copy(TOOLS / "site.css", source / "_static/course.css")
    shutil.copy(TOOLS / "site.js", source / "_static/course.js")
    (source / "index.md").write_text(readme + side_bar, encoding="utf-8")
    (source / "conf.py").write_text(CONFIGURATION, encoding="utf-8")


def build(out: Path) -> int:
    """Returns the exit status. A broken link is an error, and then nothing is written."""
    with tempfile.TemporaryDirectory() as folder:
        source, trees, html = (Path(folder, name) for name in ("source", "trees", "html"))
        write_source(source)
        status = build_main(["-q", "-W", "-d", str(trees), str(source), str(html)])
        if not status:
            shutil.copytree(html, out, dirs_exist_ok=True)
            print(f"Open {out / 'index.html'}")
    return status


if __name__ == "__main__":
    target = ROOT / (sys.argv[1] if sys.argv[1:] else "site")
    if (target / "index.html").exists() and not (target / "_static/course.css").exists():
        sys.exit(f"{target} holds another site; choose another folder.")
    sys.exit(build(target))
