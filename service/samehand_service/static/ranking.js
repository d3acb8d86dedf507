// The ranked list. Only the rows in sight exist, so its length costs nothing.

import { fill, h } from "./dom.js";
import { thumbnail } from "./pictures.js";
import { number, percent, title, verdict } from "./words.js";

const ROW_PX = 68;
const SPARE = 4; // rows beyond each edge

const MARKS = { confirmed: "✓ Confirmed", rejected: "✕ Rejected", saving: "Saving…", unsaved: "! Not saved" };

export const mark = (status) => status && h(`span.badge.${status}`, MARKS[status]);

export function ranking(ledger, choose, signal) {
  const track = h("div.track");
  const element = h("div.ranking", { role: "listbox", tabindex: 0, "aria-label": "Ranked pages", onscroll: draw }, track);
  let [rows, selected, drawn] = [[], null, new Map()];

  function build({ id, has_image }) {
    const picture = has_image ? thumbnail(ledger.pathOf(id), signal) : h("span.thumbnail");
    const option = h("div.option", { role: "option", id: `page-${id}`, onclick: () => choose(id) }, picture, h("div.about"));
    option.style.height = `${ROW_PX}px`;
    return option;
  }

  function update(option, row, index) {
    const status = ledger.status(row);
    option.style.top = `${index * ROW_PX}px`;
    Object.assign(option, { ariaSelected: row.id === selected, ariaPosInSet: index + 1, ariaSetSize: rows.length });
    // Replacing what is under the pointer would swallow a click.
    const facts = `${row.rank} ${status}`;
    if (option.dataset.facts === facts) return;
    option.dataset.facts = facts;
    fill(option.lastChild,
      h("span.name", h("span.rank", number(row.rank)), " ", title(row)),
      h("span.line", row.probability == null ? h("small.name", verdict(row)[1]) : h("b", percent(row.probability)), mark(status)));
  }

  function draw() {
    const first = Math.max(0, Math.floor(element.scrollTop / ROW_PX) - SPARE);
    const inSight = rows.slice(first, first + Math.ceil(element.clientHeight / ROW_PX) + 2 * SPARE);
    const next = new Map(inSight.map((row) => [row.id, drawn.get(row.id) ?? build(row)]));
    for (const [id, option] of drawn) if (!next.has(id)) option.remove();
    inSight.forEach((row, at) => {
      const option = next.get(row.id);
      update(option, row, first + at);
      if (track.children[at] !== option) track.insertBefore(option, track.children[at] ?? null);
    });
    drawn = next;
    if (drawn.has(selected)) element.setAttribute("aria-activedescendant", drawn.get(selected).id);
    else element.removeAttribute("aria-activedescendant");
  }

  const sizes = new ResizeObserver(draw);
  sizes.observe(element);
  signal.addEventListener("abort", () => sizes.disconnect());

  return {
    element,
    screenful: () => Math.max(1, Math.floor(element.clientHeight / ROW_PX) - 1),
    show(listed, id, { reveal = false } = {}) {
      [rows, selected] = [listed, id];
      track.style.height = `${rows.length * ROW_PX}px`;
      const index = reveal ? rows.findIndex((row) => row.id === id) : -1;
      if (index >= 0) {
        const top = index * ROW_PX;
        element.scrollTop = Math.min(top, Math.max(element.scrollTop, top + ROW_PX - element.clientHeight));
      }
      draw();
    },
  };
}
