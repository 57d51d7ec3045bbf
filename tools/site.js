// build_site.py puts `KEYWORDS` in front of this: each lesson's keywords, by the name of its page.

function enlarge(picture) {
  const dialog = document.createElement("dialog");
  const large = Object.assign(new Image(), { src: picture.src, alt: picture.alt });
  const button = Object.assign(document.createElement("button"), { textContent: "Close" });
  dialog.className = "enlarged";
  dialog.append(button, large);
  dialog.addEventListener("click", () => dialog.close());
  dialog.addEventListener("close", () => dialog.remove());
  document.body.append(dialog);
  dialog.showModal();
}

function linkPictures() {
  for (const picture of document.querySelectorAll("article img:not(a img)")) {
    const link = Object.assign(document.createElement("a"), { href: picture.src, className: "enlarge" });
    picture.replaceWith(link);
    link.append(picture);
    link.addEventListener("click", (event) => {
      event.preventDefault();
      enlarge(picture);
    });
  }
}

// Sphinx uses this in place of its own. With that, "np.memmap" finds every page that has "np".
// Numbers are not in the index, so "H.264" must keep its "H".
function splitQuery(query) {
  const words = query.match(/[\p{Letter}\p{Number}_]+/gu) ?? [];
  const long = words.filter((word) => word.length > 2 && /\D/.test(word));
  return long.length ? long : words;
}

function adaptSearch() {
  // A lesson comes first if the query holds one of its keywords. The longer keyword wins.
  const stemmer = new Stemmer();
  const stems = (text) => splitQuery(text.toLowerCase()).map((word) => stemmer.stemWord(word));
  Scorer.score = ([page, , anchor, , score]) => {
    const asked = stems(new URLSearchParams(location.search).get("q") ?? "");
    const keywords = anchor ? [] : (KEYWORDS[page] ?? []).map(stems);
    const matching = keywords.filter((words) => words.every((word) => asked.includes(word)));
    return score + 100 * Math.max(0, ...matching.map((words) => words.length));
  };

  // What is inside <details> is not in the index, but Sphinx cuts excerpts from the whole page.
  const pageText = Search.htmlToText;
  Search.htmlToText = (html, anchor) => {
    const page = new DOMParser().parseFromString(html, "text/html");
    page.querySelectorAll("details").forEach((element) => element.remove());
    return pageText(page.documentElement.outerHTML, anchor);
  };

  // A page that was opened from a disk may not fetch others, so it can show no excerpts.
  DOCUMENTATION_OPTIONS.SHOW_SEARCH_SUMMARY = location.protocol !== "file:";
}

// This listener is added before that of Sphinx, so it runs before the search does.
document.addEventListener("DOMContentLoaded", () => {
  linkPictures();
  // Sphinx raises an error when it highlights a search's word in the title of an icon.
  document.querySelectorAll("svg title").forEach((title) => title.remove());
  if (typeof Search !== "undefined") adaptSearch();
});
