// Search: starting a scan, and the scans so far.

import { aborted, call, pause, route, turns } from "./api.js";
import { button, field, fill, form, h, menu } from "./dom.js";
import { dropZone } from "./drop.js";
import { priorField } from "./finding.js";
import { POLL_MS, progress } from "./progress.js";
import { empty, failure, load, loading } from "./states.js";
import { count, hand, isOpen, moment } from "./words.js";

const LISTED = 20;

function scanForm(authors, chosen, signal) {
  const author = menu(authors.map(({ id, sample_count }) => [id, `${id} (${count(sample_count, "sample")})`]), chosen);
  const url = h("input", { type: "url", placeholder: "https://" });
  const [ids, images] = [h("input"), h("input")];
  const prior = priorField(2, "The share of these pages that you expect to be in this hand.");
  const [picked, status, start] = [h("div"), h("div"), h("button.primary", "Start the search")];
  let files = [];
  let attempt = null; // sent again with an unchanged form, so that a lost answer makes no second job

  function pick(next) {
    [files, attempt] = [next, null];
    fill(picked, files.length > 0 && h("p.line",
      h("span.name", h("b", count(files.length, "file")), `: ${files.slice(0, 8).map((file) => file.name).join(", ")}`),
      button("Clear", () => pick([]), "quiet")));
  }

  async function submit() {
    attempt ??= crypto.getRandomValues(new Uint32Array(4)).join("-");
    start.disabled = true;
    try {
      if (!files.length && !url.value) throw new Error("Add some files, or give the address of a catalogue.");
      fill(status, loading(files.length ? `Sending ${count(files.length, "file")}…` : "Starting…"));
      const fields = { author: author.value, documents: files, url: url.value, prior: prior.value(), id_column: ids.value, image_column: images.value };
      const job = await call("POST", "scans", { fields, headers: { "Idempotency-Key": attempt } });
      if (!signal.aborted) location.hash = route`#/search/${job.id}`;
    } catch (error) {
      fill(status, failure("Could not start the search", error));
      start.disabled = false;
    }
  }

  const element = form("form.stack", submit,
    authors.length > 0 && field("Whose hand", author),
    dropZone("Add pages to search", "Drop scans, PDFs or a catalogue here, or choose them.", (more) => pick([...files, ...more])),
    picked,
    field("Or a catalogue's address", url, "IIIF, METS or a CSV export, on a host that the service allows."),
    prior.element,
    h("details", h("summary", "Columns of a CSV export"),
      h("div.halves", field("Record ids", ids), field("Images", images)), h("p.hint", "Name them only if they are not found.")),
    status,
    h("div.buttons", start));
  element.addEventListener("input", () => (attempt = null));
  return element;
}

function jobList(signal) {
  const [element, list, after] = [h("div"), h("ul.links.jobs"), h("div")];
  const nextTurn = turns(signal);
  const entries = new Map(); // links are kept, so that the focus survives an update

  function entry(job) {
    if (!entries.has(job.id)) entries.set(job.id, h("li", h("a", { href: route`#/search/${job.id}` })));
    fill(entries.get(job.id).firstChild,
      h("span.line", h("b.name", hand(job)), h("small", moment(job.created))),
      job.urls.length > 0 && h("small.name", job.urls.join(", ")),
      progress(job));
    return entries.get(job.id);
  }

  async function watch(limit) {
    const turn = nextTurn();
    try {
      for (;;) {
        const jobs = await call("GET", "scans", { query: { limit: limit + 1 }, signal: turn });
        const items = jobs.slice(0, limit).map(entry);
        if (items.length !== list.children.length || items.some((item, at) => item !== list.children[at])) fill(list, items);
        fill(after,
          !jobs.length && empty("No searches yet", "Each one is kept here, with your decisions."),
          jobs.length > limit && button("Show older ones", () => watch(2 * limit)));
        if (!jobs.some(isOpen)) return;
        await pause(2 * POLL_MS, turn);
      }
    } catch (error) {
      if (!aborted(error)) fill(after, failure("Could not load the searches", error, () => watch(limit)));
    }
  }

  fill(after, loading("Loading the searches…"));
  fill(element, list, after);
  watch(LISTED);
  return element;
}

export function searchView(query, signal) {
  const starter = h("div");
  load(starter, "the authors", async () => {
    const [authors, model] = await Promise.all(["authors", "model"].map((path) => call("GET", path, { signal })));
    if (model.kind === "writers") return empty("This model cannot search", "It only tells its own hands apart.");
    if (model.kind === "author") return scanForm([], null, signal);
    const ready = authors.filter((author) => author.sample_count);
    if (ready.length) return scanForm(ready, query.get("author"), signal);
    return empty("No hand to look for yet", h("a", { href: "#/authors" }, "Add an author's autographs"), " first.");
  });
  return h("div.stack",
    h("header.lead", h("h1", "Search an archive"), h("p", "Rank many pages by their likeness to one hand, and judge the best by eye.")),
    h("div.halves",
      h("section.card.stack", h("h2", "New search"), starter),
      h("section.card.stack", h("h2", "Earlier searches"), jobList(signal))));
}
