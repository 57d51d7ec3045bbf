import pytest
from classroom import hand_in, run_of, twelve_machines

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


@pytest.mark.parametrize("width", [390, 800, 1280])
def test_every_verdict_is_on_screen_and_no_word_is_broken(width, page, tmp_path):
    files = twelve_machines() | {"long.json": run_of("x" * 90, 0.9), "notes.txt": b"hello"}
    out = tmp_path / "page.html"
    assert main(["report", str(hand_in(tmp_path / "class", files)), "--out", str(out)]) == 0
    page.set_viewport_size({"width": width, "height": 844})
    page.goto(out.as_uri())
    first = page.locator(".verdict").first
    assert first.inner_text() == "held on 10 of 13" and first.bounding_box()["y"] < 800
    page.evaluate("document.querySelectorAll('details').forEach((d) => d.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.eval_on_selector_all(".row > div", OVERFLOWING) == []
    assert page.evaluate(BROKEN_WORDS) == []
