import functools
import http.server
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from loaderlab.commands import course

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def site(browser, tmp_path_factory):
    """Served, since search shows no excerpts from files."""
    folder = tmp_path_factory.mktemp("site")
    subprocess.run([sys.executable, ROOT / "tools/build_site.py", folder], check=True)
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def search(page, site, words):
    page.goto(f"{site}/search.html?q={words}")
    page.get_by_text("Search finished").or_(page.get_by_text("did not match")).wait_for()
    page.wait_for_load_state("networkidle")
    return page.locator("ul.search > li")


@pytest.mark.parametrize(
    ("words", "lesson"), [("num_workers", "11"), ("memmap", "13"), ("GIL", "08"), ("h5py", "14")]
)
def test_a_keyword_finds_its_lesson_first(words, lesson, page, site):
    first = search(page, site, words).first.locator("a")
    assert first.get_attribute("href").startswith(f"notebooks/{lesson}_")


@pytest.mark.parametrize("words", ["view", "hint", "solution", "attempted", "return"])
def test_no_excerpt_gives_away_a_solution(words, page, site):
    excerpts = " ".join(" ".join(search(page, site, words).all_inner_texts()).split())
    assert "..." in excerpts
    for path in course.lessons():
        cells = course.read(path).cells
        hidden = [c for c in cells if {"hint", "solution"} & set(c.metadata.get("tags", ()))]
        shown = " ".join(cell.source for cell in cells if cell not in hidden)
        for line in (line.strip() for cell in hidden for line in cell.source.splitlines()):
            if len(line) > 25 and line not in shown:
                assert line.replace("`", "")[:40] not in excerpts, path.name


@pytest.mark.parametrize("path", course.lessons(), ids=lambda path: path.stem)
def test_pictures_keep_their_descriptions_and_solutions_start_closed(path, page, site):
    outputs = [output for cell in course.read(path).cells for output in cell.get("outputs", ())]
    described = [details["alt"] for o in outputs for details in o.get("metadata", {}).values()]
    page.goto(f"{site}/notebooks/{path.stem}.html")
    loaded = "(pictures) => pictures.map((p) => p.naturalWidth && p.alt)"
    assert page.eval_on_selector_all("article img", loaded) == described
    solution = page.locator("details", has_text="Solution").first
    assert not solution.locator("pre").is_visible()
    solution.locator("summary").click()
    assert solution.locator("pre").is_visible()
