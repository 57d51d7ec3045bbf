import pytest
from classroom import FINDING, LESSON, hand_in, run_of, thirty_machines

from loaderlab.commands.cli import main

BROKEN_WORDS = r"""() => {
  const broken = [], walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  while (walker.nextNode())
    for (const word of walker.currentNode.data.matchAll(/\b[A-Za-z]{2,20}\b/g)) {
      const range = new Range();
      range.setStart(walker.currentNode, word.index);
      range.setEnd(walker.currentNode, word.index + word[0].length);
      if (new Set([...range.getClientRects()].map((box) => box.top)).size > 1) broken.push(word[0]);
    }
  return broken;
}"""
OVERFLOWING = """(cells) => cells
  .filter((c) => c.getBoundingClientRect().right > innerWidth || c.scrollWidth > c.clientWidth + 1)
  .map((c) => c.textContent)"""


@pytest.fixture(scope="module")
def reports(tmp_path_factory):
    """The addresses of a class's page, and of one machine's page with the site beside it."""
    classes = {
        "class": thirty_machines() | {"long.json": run_of("x" * 90, 0.9), "notes.txt": b"hello"},
        "one": {"a.json": run_of("", 1.3), "results-1.json": run_of("", 12_345, own="own-1")},
    }
    pages = {}
    for name, files in classes.items():
        out = tmp_path_factory.mktemp(name) / "page.html"
        if name == "one":
            hand_in(out.parent, {f"site/notebooks/{LESSON}.html": b"<h1>The lesson</h1>"})
        assert main(["report", str(hand_in(out.parent / "in", files)), "--out", str(out)]) == 0
        pages[name] = out.as_uri()
    return pages


@pytest.mark.parametrize(
    ("name", "verdict"), [("class", "held on 24 of the 27 that ran it"), ("one", "held")]
)
def test_everything_fits_the_screen_and_no_word_is_broken(name, verdict, page, reports):
    page.goto(reports[name])
    assert page.locator(".verdict").first.inner_text() == verdict
    page.evaluate("document.querySelectorAll('details').forEach((d) => d.open = true)")
    for width in (390, 800, 1280):
        page.set_viewport_size({"width": width, "height": 844})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.eval_on_selector_all(".row > div", OVERFLOWING) == []
        assert page.evaluate(BROKEN_WORDS) == []
    assert page.locator(".verdict").first.bounding_box()["y"] < 844


def test_a_reversal_is_on_a_phones_first_screen_and_leads_to_its_chart(phone, reports):
    phone.goto(reports["class"])
    reversal = phone.locator("header li", has_text="table 23")
    assert reversal.bounding_box()["y"] < 800
    reversal.get_by_role("link", name=FINDING["name"]).tap()
    phone.wait_for_url("**#finding-*")
    assert "reversed" in phone.locator(":target .row", has_text="table 23").inner_text()


def test_a_row_leads_to_its_lesson_or_else_to_a_summary_of_it(page, reports):
    page.goto(reports["class"])
    dangling = "(links) => links.filter((a) => !document.getElementById(a.hash.slice(1))).length"
    assert page.eval_on_selector_all("a", dangling) == 0
    page.locator(".board a.lesson").first.click()
    assert f"{LESSON}.ipynb" in page.locator(":target").inner_text()
    page.goto(reports["one"])
    page.locator(".board a.lesson").first.click()
    page.get_by_role("heading", name="The lesson").wait_for()
