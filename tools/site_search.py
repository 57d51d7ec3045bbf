"""A Sphinx extension that decides what the site's search can find."""

import re

from docutils import nodes
from sphinx.application import Sphinx
from sphinx.builders.html import StandaloneHTMLBuilder


def _without_details(page: nodes.document) -> nodes.document:
    """A copy without comments, or anything inside <details>: hints, solutions and answers."""
    page, depth = page.deepcopy(), 0
    for text in list(page.findall(nodes.Text)):
        hidden = depth > 0
        if isinstance(text.parent, nodes.raw):
            depth += len(re.findall(r"<details\b", text)) - text.count("</details>")
            hidden = hidden or "<details" in text or text.startswith("<!--")
        if hidden:
            text.parent.remove(text)
    return page


class Builder(StandaloneHTMLBuilder):
    """Indexes each page's visible text."""

    def index_page(self, pagename: str, doctree: nodes.document, title: str) -> None:
        page = _without_details(doctree)
        if pagename == "docs/teaching":  # it gives away results, so only its title can be found
            page.clear()
            page += nodes.title(text=title)
        super().index_page(pagename, page, title)


def setup(app: Sphinx) -> None:
    """Sphinx calls this."""
    app.add_builder(Builder, override=True)
