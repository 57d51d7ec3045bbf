"""The real site, with one more lesson and more answers, so that no test needs the real text."""

import functools
import http.server
import re
import shutil
import subprocess
import sys
import threading
from pathlib import Path
from urllib.parse import urldefrag, urljoin

import nbformat
import pytest
from lesson_cells import tagged
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from loaderlab.course import catalogue

ROOT = Path(__file__).parents[2]
LESSON = """# 99. Extra

A quokka was 1.6 times<!--labelone  --> as fast, and 2 times<!--a > labeltwo--> as large.
See [the commands](../docs/commands.md#run), and [more](../docs/extra.md).
"""
SOLUTION = """<details><summary>Solution</summary>

The quokka gives secretone.

```python
secrettwo = 1
```

</details>"""
ANSWERS = """
<details open class="x">
<summary>Answers</summary>

1. The wombat gives secretthree.

<details><summary>More</summary>secretfour</details>

| A |
|---|
| secretfive |

</details>

1. A question on a wombat and `<details>`. <details><summary>A</summary>secretsix</details>
2. Another question.

   <details><summary>Answer</summary>

   secretseven

   </details>

A numbat comes after the answers.
"""
HIDDEN = [f"secret{n}" for n in ("one", "two", "three", "four", "five", "six", "seven")]
HIDDEN += ["labelone", "labeltwo"]
PHONE_WIDTH = 390
# The best results for a query, without loading the search page once for each.
SEARCH = """(queries) => queries.map((query) => {
  history.replaceState(null, "", "?q=" + encodeURIComponent(query));
  return Search._performSearch(...Search._parseQuery(query)).reverse().map(([page]) => page);
})"""
READ_PAGES = """(addresses) => Promise.all(addresses.map(async (address) => {
  const html = await (await fetch(address)).text();
  const page = new DOMParser().parseFromString(html, "text/html");
  const all = (which, name) => [...page.querySelectorAll(which)].map((e) => e.getAttribute(name));
  return {
    ids: all("[id]", "id"),
    links: [...all("article a", "href"), ...all("article img", "src")],
    descriptions: all("article .cell_output img", "alt"),
    folded: [...page.querySelectorAll("article details:not([open])")].map((e) => e.textContent),
    searched: Search.htmlToText(html),
  };
}))"""


@pytest.fixture(scope="module")
def project(browser, tmp_path_factory):
    root = tmp_path_factory.mktemp("project")
    for name in ("notebooks", "docs", "data", "tools"):
        shutil.copytree(ROOT / name, root / name)
    for name in ("README.md", "CHANGELOG.md", "CONTRIBUTING.md", "LICENSE"):
        shutil.copy(ROOT / name, root)
    cells = [
        new_markdown_cell(LESSON),
        new_code_cell("%%writefile {lesson.scratch}/train.py\nimport torch"),
        new_markdown_cell(SOLUTION),
    ]
    metadata = catalogue.read(catalogue.lessons()[0]).metadata
    nbformat.write(new_notebook(cells=cells, metadata=metadata), root / "notebooks/99_extra.ipynb")
    back = "# A bilby\n\nIt is in [a lesson](../notebooks/99_extra.ipynb), as `np.bilby`.\n"
    (root / "docs/extra.md").write_bytes(back.encode())
    with open(root / "docs/checklist.md", "ab") as checklist:
        checklist.write(ANSWERS.encode())
    subprocess.run([sys.executable, root / "tools/build_site.py"], check=True)
    return root


@pytest.fixture(scope="module")
def site(project):
    """Served, since search shows no excerpts from files."""
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=project / "site")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture(scope="module")
def pages(browser, project, site):
    """What each page holds, by its path."""
    names = [path.relative_to(project / "site").as_posix() for path in project.rglob("*.html")]
    names.remove("search.html")
    with browser.new_page() as page:
        page.goto(f"{site}/search.html")
        return dict(zip(names, page.evaluate(READ_PAGES, names), strict=True))


def search(page, site, words):
    """The results, once each has its excerpt."""
    page.goto(f"{site}/search.html?q={words}")
    page.get_by_text("Search finished").wait_for()
    if site.startswith("http"):
        page.wait_for_function("!document.querySelector('ul.search > li:not(:has(.context))')")
    return page.locator("ul.search > li")


def test_a_readers_question_finds_its_lesson_first(page, site):
    wanted = {
        "astype copy": "01", "OpenCV faster than Pillow": "02", "albumentations torchvision": "03",
        "torch.tensor list slow": "05", "predictions change": "07", "training stalls": "11",
        "out of memory": "12", "first epoch slow": "13", "HDF5 slow": "14", "S3 slow": "17",
        "accuracy number of GPUs": "19", "job long to start": "20", "GPU idle": "st",
    }  # fmt: skip
    page.goto(f"{site}/search.html")
    firsts = [found[0].removeprefix("notebooks/")[:2] for found in page.evaluate(SEARCH, [*wanted])]
    assert dict(zip(wanted, firsts, strict=True)) == wanted


def test_a_table_that_is_too_wide_for_a_phone_says_so(page, phone, site):
    hint = "(frame) => getComputedStyle(frame, '::after').content"
    phone.goto(f"{site}/notebooks/{catalogue.lessons()[1].stem}.html")
    assert "Scroll" in phone.locator(".has-wide-table", has_text="verdict").first.evaluate(hint)
    page.goto(phone.url)
    assert not page.locator(".has-wide-table", has_text="verdict").count()


def test_search_works_on_a_site_that_is_opened_from_a_disk(page, project):
    assert "13. Why" in search(page, (project / "site").as_uri(), "np.memmap").first.inner_text()


def test_answers_and_comments_are_not_found_and_the_text_after_them_is(page, site):
    page.goto(f"{site}/search.html")
    assert page.evaluate(SEARCH, HIDDEN) == [[]] * len(HIDDEN)
    assert page.evaluate(SEARCH, ["numbat", "wombat"]) == [["docs/checklist"]] * 2


def test_the_teaching_page_is_found_only_by_its_title(page, site):
    page.goto(f"{site}/search.html")
    by_title, *others = page.evaluate(SEARCH, ["teaching", "memory leak", "misconceptions"])
    assert "docs/teaching" in by_title and "docs/teaching" not in sum(others, [])


@pytest.mark.parametrize("words", ["H.264", "light", "contents"])
def test_a_word_that_is_also_in_an_icon_is_highlighted_without_error(words, page, site):
    search(page, site, words).first.locator("a").click()
    page.locator("article .highlighted").first.wait_for(state="attached")


@pytest.mark.parametrize("word", ["quokka", "wombat"])
def test_an_excerpt_shows_no_answer_or_comment(word, page, site):
    excerpt = search(page, site, word).first.inner_text()
    assert word in excerpt and not re.search("secret|label(one|two)|<!--", excerpt)


def test_no_real_answer_or_comment_can_be_in_an_excerpt(pages):
    for name, content in pages.items():
        assert "<!--" not in content["searched"] or not name.startswith("notebooks"), name
        assert not [text for text in content["folded"] if text in content["searched"]], name
    assert pages["docs/teaching.html"]["folded"]


def test_comments_are_invisible_and_a_solution_starts_closed(page, site):
    page.goto(f"{site}/notebooks/99_extra.html")
    text = page.locator("article").inner_text()
    assert "1.6 times as fast, and 2 times as large" in text and "%%writefile" in text
    assert "secret" not in text
    page.get_by_text("Solution", exact=True).click()
    assert page.locator("details pre").is_visible()


def test_every_link_and_picture_leads_somewhere(pages, project):
    for name, content in pages.items():
        for link in content["links"]:
            if not link.startswith("https://"):
                target, anchor = urldefrag(urljoin(name, link))
                assert (project / "site" / target).is_file(), f"{name} links to {link}"
                assert not anchor or anchor in pages[target]["ids"], f"{name} links to {link}"
    assert "../docs/commands.html#run" in pages["notebooks/99_extra.html"]["links"]
    assert "../notebooks/99_extra.html" in pages["docs/extra.html"]["links"]


def test_lessons_keep_their_descriptions_and_fold_their_hints_and_solutions(pages):
    for path in catalogue.lessons():
        notebook, content = catalogue.read(path), pages[f"notebooks/{path.stem}.html"]
        outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
        described = [details["alt"] for o in outputs for details in o.get("metadata", {}).values()]
        assert content["descriptions"] == described, path.name
        folded = tagged(notebook, "hint", "solution")
        assert len(content["folded"]) >= len(folded), path.name


@pytest.mark.parametrize("kind", ["start page", "chart"])
def test_a_tap_opens_a_picture_at_full_size(kind, phone, site, pages):
    chart = next(name for name in sorted(pages) if pages[name]["descriptions"])
    phone.goto(f"{site}/{chart if kind == 'chart' else 'notebooks/start_here.html'}")
    small, large = phone.locator("article img").first, phone.locator("dialog img")
    natural = small.evaluate("(picture) => picture.naturalWidth")
    assert small.bounding_box()["width"] < PHONE_WIDTH < natural
    assert phone.evaluate("document.documentElement.scrollWidth") == PHONE_WIDTH
    small.tap()
    large.evaluate("(picture) => picture.decode()")
    box = large.bounding_box()
    assert box["x"] == 0 and box["width"] >= min(natural, 730)
    assert large.get_attribute("alt") == small.get_attribute("alt")
    assert phone.locator("dialog").evaluate("(d) => (d.scrollLeft = 9999, d.scrollLeft)") > 0
    phone.get_by_role("button", name="Close").tap()
    large.wait_for(state="detached")


def test_the_checklist_leads_to_each_fix_and_its_button_copies_exactly_that_cell(page, site, pages):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    for path in catalogue.lessons()[1:]:
        link = f"notebooks/{path.stem}.html#the-fix"
        assert f"../{link}" in pages["docs/checklist.html"]["links"]
        page.goto(f"{site}/{link}")
        page.locator("#the-fix .tag_fix button.copybtn").click()
        (fix,) = tagged(catalogue.read(path), "fix")
        copied = page.evaluate("navigator.clipboard.readText()")
        assert copied.splitlines() == fix.source.splitlines()
