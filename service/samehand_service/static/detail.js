// The selected page of a review: what it is, the buttons that decide on it, and its evidence.

import { call, pause, turns } from "./api.js";
import { button, fill, h } from "./dom.js";
import { exhibit } from "./exhibit.js";
import { finding } from "./finding.js";
import { fullImage } from "./pictures.js";
import { mark } from "./ranking.js";
import { empty } from "./states.js";
import { number, title } from "./words.js";

// Evidence costs the service a second, so none is asked for a page that the reader only passes.
const IMAGE_AFTER_MS = 60;
const EVIDENCE_AFTER_MS = 250;
const KEPT_EXHIBITS = 12;

function source({ record, item, canvas }) {
  const link = (url, text) => (/^https?:\/\//.test(url) ? h("a", { href: url, target: "_blank", rel: "noreferrer" }, text) : text);
  return [record && `Record ${record} · `, link(item, item), canvas && [" · ", link(canvas, "canvas")]];
}

export function detail(ledger, { decide, enrol, undo, move }, signal) {
  const nextTurn = turns(signal);
  const kept = new Map();
  const [heading, origin, said, body, absent] = [h("h2"), h("p.hint.name"), h("div"), h("div"), h("div")];
  // The second click of a double one would decide on the next page, unseen.
  const toggle = (label, decision) =>
    button(label, (click) => click.detail < 2 && decide(current.decision === decision ? null : decision), decision);
  const [confirm, reject] = [toggle("✓ Confirm", "confirmed"), toggle("✕ Reject", "rejected")];
  const [add, back] = [button(["Add", h("span.wide-only", "\u00a0to samples")], enrol), button("Undo", undo)];
  add.ariaLabel = "Add to samples";
  const step = (sign, by, label) => h("button", { type: "button", "aria-label": label, onclick: () => move(by) }, sign);
  const page = h("div.page",
    h("header", h("div.titles", heading, origin),
      h("div.buttons.deciding", confirm, reject, add, back, h("div.segments", step("↑", -1, "Previous page"), step("↓", 1, "Next page")))),
    said, body);
  let current = null;
  let shown = null;

  async function evidenceFor(id, turn) {
    if (!kept.has(id)) {
      await pause(EVIDENCE_AFTER_MS, turn);
      kept.set(id, await call("GET", `${ledger.pathOf(id)}/evidence`, { signal: turn }));
      if (kept.size > KEPT_EXHIBITS) kept.delete(kept.keys().next().value);
    }
    return kept.get(id);
  }

  function open(row, prior) {
    const turn = nextTurn();
    shown = row.has_image && exhibit({
      evidence: () => evidenceFor(row.id, turn),
      original: () => pause(IMAGE_AFTER_MS, turn).then(() => fullImage(ledger.pathOf(row.id), title(row), turn)),
    });
    fill(origin, source(row));
    origin.hidden = origin.textContent === title(row);
    fill(said, finding(row, prior));
    fill(body, shown ? shown.element : row.verdict !== "error" &&
      empty("No image of this page was kept", "A search keeps images of its best pages only. You can still decide on it from the original."));
  }

  return {
    element: h("section.card.detail", { "aria-label": "Selected page" }, page, absent),
    press: (key) => shown && shown.press(key),
    /** Without a row it shows `instead`. */
    show(row, prior, instead) {
      const isNew = row?.id !== current?.id;
      [current, page.hidden] = [row, !row];
      fill(absent, !row && instead);
      if (!row) {
        shown = null;
        nextTurn();
        return;
      }
      if (isNew) open(row, prior);
      fill(heading, h("span.rank", number(row.rank)), " ", h("span.name", { title: title(row) }, title(row)), mark(ledger.status(row)));
      confirm.ariaPressed = row.decision === "confirmed";
      reject.ariaPressed = row.decision === "rejected";
      add.disabled = !row.has_image || row.probability == null;
      back.disabled = !ledger.canUndo;
    },
  };
}
