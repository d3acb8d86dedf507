// Shows the view that the address names: #/compare, #/authors/NAME or #/search/JOB/PAGE.

import { call, turns } from "./api.js";
import { authorsView } from "./authors.js";
import { compareView } from "./compare.js";
import { closeDialogs } from "./dialogs.js";
import { fill, h } from "./dom.js";
import { guard } from "./gate.js";
import { reviewView } from "./review.js";
import { searchView } from "./search.js";
import { empty } from "./states.js";

const view = document.getElementById("view");
const nextTurn = turns();
let kind = "pair";

function viewAt(name, parts, query, signal) {
  const [first, second] = parts.map(decodeURIComponent);
  if (kind !== "pair" && (name === "compare" || name === "authors")) {
    return empty("This model knows only its own hands", "It cannot compare two scans or enrol an author.");
  }
  if (name === "compare") return compareView();
  if (name === "authors") return authorsView(first, signal);
  if (name === "search") return first ? reviewView(first, second, query, signal) : searchView(query, signal);
  return null;
}

function navigate() {
  const [path, query] = location.hash.slice(2).split("?");
  const [name, ...parts] = (path || "compare").split("/");
  let content = null;
  closeDialogs();
  try {
    content = viewAt(name, parts, new URLSearchParams(query), nextTurn());
  } catch (error) {
    if (!(error instanceof URIError)) throw error;
  }
  fill(view, content ?? empty("There is no such page", h("a", { href: "#/compare" }, "Go to Compare")));
  for (const link of document.querySelectorAll(".masthead nav a")) {
    link.ariaCurrent = link.hash === `#/${name}` ? "page" : null;
    if (link.ariaCurrent) document.title = `${link.textContent} · samehand`;
  }
}

guard();
navigate();
addEventListener("hashchange", () => {
  navigate();
  view.focus({ preventScroll: true });
  scrollTo(0, 0);
});
// A file that misses its target would otherwise replace the page.
for (const name of ["dragover", "drop"]) {
  addEventListener(name, (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());
}
// This also asks for a key before the reader has begun. Other faults are for the views to tell.
call("GET", "model").then((model) => {
  fill(document.getElementById("model"), model.id && `Model ${model.id}.`);
  kind = model.kind ?? kind;
  if (kind !== "pair") navigate();
}, () => {});
