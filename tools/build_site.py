"""Build the lessons and docs into a static site that loads nothing from the network.

python start.py site [DIR]
"""

import re
import shutil
import sys
import tempfile
from pathlib import Path

from site_pages import prepare
from sphinx.cmd.build import build_main

ROOT = Path(__file__).resolve().parent.parent
CONFIGURATION = """
project = html_title = "loaderlab"
extensions = ["myst_nb"]
nb_execution_mode = "off"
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
STYLE = """
.content { width: 56em; }
article img { max-width: 100%; height: auto; }
div.cell_output pre { font-size: var(--code-font-size); }
div.cell_output .output.text_html pre { margin: 0; padding: .6rem .9rem; }
div.cell_output img { margin-top: .6rem; }
details { margin: .6rem 0; }
summary { cursor: pointer; color: var(--color-link); }
"""
# Sphinx leaves `no-search` out of its index, but cuts its excerpts from the whole page.
SCRIPT = """
document.addEventListener("DOMContentLoaded", () => {
  if (typeof Search === "undefined") return;
  const usual = Search.htmlToText;
  Search.htmlToText = (html, anchor) => {
    const page = new DOMParser().parseFromString(html, "text/html");
    page.querySelectorAll(".no-search").forEach((element) => element.remove());
    return usual(page.documentElement.outerHTML, anchor);
  };
});
"""


def contents(caption: str, pages: list[str]) -> str:
    return "\n".join(
        ["", "```{toctree}", ":hidden:", f":caption: {caption}", "", *pages, "```", ""]
    )


def build(out: Path) -> int:
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "source")
        for name in ("notebooks", "docs"):
            shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns(".*", "_*"))
        for name in ("CONTRIBUTING.md", "LICENSE", "data/README.md"):
            (source / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, source / name)
        for notebook in source.glob("notebooks/[0-9]*.ipynb"):
            prepare(notebook, source / "_extra/pictures")
        readme = (ROOT / "README.md").read_text(encoding="utf-8")
        # The README's tables give the order of the pages.
        lessons = re.findall(r"^\| \[.*?\]\((notebooks/\w+)\.ipynb\)", readme, re.M)
        lessons.insert(0, "notebooks/start_here")
        pages = re.findall(r"^\| \[.*?\]\(([\w/-]+)\.md\)", readme, re.M)
        index = readme + contents("Lessons", lessons) + contents("Look-up", pages)
        (source / "_static").mkdir()
        for name, text in {
            "index.md": index,
            "conf.py": CONFIGURATION,
            "_static/course.css": STYLE,
            "_static/course.js": SCRIPT,
        }.items():
            (source / name).write_text(text, encoding="utf-8")
        status = build_main(
            ["-q", "-W", "-d", str(Path(folder, "trees")), str(source), str(Path(folder, "html"))]
        )
        if not status:
            shutil.copytree(Path(folder, "html"), out, dirs_exist_ok=True)
            print(f"Open {out / 'index.html'}")
    return status


if __name__ == "__main__":
    target = ROOT / (sys.argv[1] if sys.argv[1:] else "site")
    if (target / "index.html").exists() and not (target / "_static/course.css").exists():
        sys.exit(f"{target} holds another site; choose another folder.")
    sys.exit(build(target))
