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

// A table that is wider than the screen would otherwise hide its verdicts without a sign.
function markWideTables() {
  const observer = new ResizeObserver((changes) => {
    for (const { target } of changes)
      target.parentElement.classList.toggle("has-wide-table", target.scrollWidth > target.clientWidth + 1);
  });
  document.querySelectorAll(".cell_output pre").forEach((table) => observer.observe(table));
  for (const table of document.querySelectorAll("article .table-wrapper")) {
    const frame = document.createElement("div");
    table.replaceWith(frame);
    frame.append(table);
    observer.observe(table);
  }
}

function adaptSearch() {
  // Sphinx scores only a page's best word, so "S3 slow" would tie on every title with "slow".
  const stemmer = new Stemmer();
  const stems = (text) => splitQuery(text.toLowerCase()).map((word) => stemmer.stemWord(word));
  Scorer.score = ([, title, , , score]) => {
    const asked = stems(new URLSearchParams(location.search).get("q") ?? "");
    return score + 20 * asked.filter((word) => stems(title).includes(word)).length;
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
  markWideTables();
  // Sphinx raises an error when it highlights a search's word in the title of an icon.
  document.querySelectorAll("svg title").forEach((title) => title.remove());
  if (typeof Search !== "undefined") adaptSearch();
});
