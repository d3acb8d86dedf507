// Reviewing one job: follows its progress, filters its pages, and takes the reader's keys.

import { DECISIONS, deleteJob, enrolPage, exportPages, showKeys, stopJob } from "./actions.js";
import { aborted, call, pause, route, turns } from "./api.js";
import { detail } from "./detail.js";
import { button, field, fill, h, menu } from "./dom.js";
import { Ledger } from "./ledger.js";
import { POLL_MS, progress } from "./progress.js";
import { ranking } from "./ranking.js";
import { complain, empty, failure, load, loading } from "./states.js";
import { count, hand, isOpen, moment, number, title } from "./words.js";

const ROWS_WHILE_OPEN = 500; // these are read again at each poll
const ROWS_AT_ONCE = 10_000;
const ADDRESS_MS = 120; // browsers refuse more frequent changes of the address

function review(job, selected, query, signal) {
  const nextTurn = turns(signal);
  const ledger = new Ledger(job.id, () => signal.aborted || draw());
  const list = ranking(ledger, select, signal);
  const panel = detail(ledger, { decide, enrol, undo, move }, signal);
  const least = h("input", { type: "range", min: 0, max: 99, value: Number(query.get("least")) || 0, "aria-label": "Least probability" });
  const decision = menu(DECISIONS, query.get("show"));
  const [threshold, tally, status, trouble] = [h("b"), h("p.hint.tally"), h("span"), h("div")];
  const stop = button("Stop", () => stopJob(job, follow));
  const more = button("Load more pages", () => follow((wanted = ledger.rows.length + ROWS_AT_ONCE)));
  let [listed, wanted, isRead, addressing] = [[], 0, false, null];

  function passes(row) {
    const isLikely = !least.valueAsNumber || row.decision === "confirmed" || row.probability >= least.value / 100;
    return isLikely && (!decision.value || decision.value === (row.decision ?? "undecided"));
  }

  function nothing() {
    if (!isRead) return loading("Loading the pages…");
    if (listed.length) return empty("Choose a page", "You can begin now. Ranks may change until the search is done.");
    if (ledger.rows.length) return empty("No page passes the filter", "Lower the least probability, or show all decisions.");
    return isOpen(job) ? loading("Waiting for the first pages…") : empty("No pages", "The search ended before it found any.");
  }

  function draw(options) {
    // The page that is being looked at stays, even if a decision has just put it outside the filter.
    listed = ledger.rows.filter((row) => row.id === selected || passes(row));
    const decided = (kind) => `${number(ledger.rows.filter((row) => row.decision === kind).length)} ${kind}`;
    fill(threshold, least.valueAsNumber ? `${least.value}%` : "any");
    fill(tally, isRead && `${number(listed.length)} of ${count(ledger.total, "page")} · ${decided("confirmed")} · ${decided("rejected")}`);
    more.hidden = ledger.rows.length >= ledger.total;
    list.show(listed, selected, options);
    panel.show(ledger.row(selected), job.prior, nothing());
  }

  function writeAddress() {
    if (signal.aborted || !location.hash.startsWith(route`#/search/${job.id}`)) return;
    const filter = new URLSearchParams([["least", least.valueAsNumber], ["show", decision.value]].filter(([, value]) => value));
    const hash = route`#/search/${job.id}` + (selected ? route`/${selected}` : "") + (filter.size ? `?${filter}` : "");
    addressing = hash === location.hash ? null : setTimeout(writeAddress, ADDRESS_MS);
    if (addressing) history.replaceState(null, "", hash);
  }

  function select(id) {
    selected = id;
    draw({ reveal: true });
    if (!addressing) writeAddress();
  }

  function move(by) {
    const index = listed.findIndex((row) => row.id === selected);
    const from = index < 0 && by > 0 ? -1 : Math.max(index, 0);
    if (listed.length) select(listed[Math.min(Math.max(from + by, 0), listed.length - 1)].id);
  }

  function refilter() {
    const row = ledger.row(selected);
    select(row && passes(row) ? row.id : ledger.rows.find(passes)?.id);
  }

  function decide(choice) {
    const row = ledger.row(selected);
    if (!row) return;
    ledger.decide(row.id, choice).catch((error) => complain(`The decision on ${title(row)} was not saved`, error));
    if (choice) move(1);
  }

  function undo() {
    ledger.undo().then((id) => id && !signal.aborted && select(id), (error) => complain("Could not undo", error));
  }

  function enrol() {
    const row = ledger.row(selected);
    if (row?.has_image && row.probability != null) enrolPage(job, ledger, row);
  }

  function drawJob() {
    fill(status, progress(job));
    fill(trouble, job.error && failure("The search failed", { message: job.error }));
    stop.hidden = !isOpen(job);
  }

  async function readRows(turn) {
    await ledger.read(Math.max(wanted, isOpen(job) ? ROWS_WHILE_OPEN : ROWS_AT_ONCE), turn);
    // The address may name a page far down the list.
    if (!isRead && selected && !ledger.row(selected) && ledger.rows.length < ledger.total) {
      await ledger.read((wanted = ledger.total), turn);
    }
    const isFirst = !isRead;
    isRead = true;
    // While ranks change, a page that chose itself could be swapped under the reader's hand.
    if (!ledger.row(selected) && !isOpen(job)) refilter();
    else draw({ reveal: isFirst });
  }

  async function follow() {
    const turn = nextTurn();
    for (let seen = null; ; ) {
      try {
        job = await call("GET", route`scans/${job.id}`, { signal: turn });
        drawJob();
        const now = `${job.state} ${job.pages_done} ${job.pages_failed}`;
        if (now !== seen) await readRows(turn);
        seen = now;
        if (!isOpen(job)) return;
      } catch (error) {
        if (aborted(error)) return;
        fill(trouble, failure("Could not load the search", error, error.status !== 404 && follow));
        if (error.status === 404 || !isOpen(job)) return;
      }
      await pause(POLL_MS, turn).catch(() => {});
    }
  }

  function press(event) {
    const { key, target } = event;
    const isTyping = target.matches("input:not([type=range]), select") || document.querySelector("dialog");
    if (event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey || isTyping || !element.offsetParent) return;
    // A slider and a zoomed page have their own use for the arrows.
    if (key.length > 1 && target.matches("input, .port.zoomed")) return;
    const name = key.length === 1 ? key.toLowerCase() : key;
    const paging = target === list.element ? { PageDown: list.screenful(), PageUp: -list.screenful() } : {};
    const by = { ArrowDown: 1, j: 1, ArrowUp: -1, k: -1, Home: -Infinity, End: Infinity, ...paging }[name];
    const act = { c: () => decide("confirmed"), r: () => decide("rejected"), u: undo, e: enrol, "?": showKeys }[name];
    if (by) move(by);
    else if (act && !event.repeat) act();
    else if (!panel.press(name)) return;
    event.preventDefault();
  }

  least.addEventListener("input", refilter);
  decision.addEventListener("change", refilter);
  addEventListener("keydown", press, { signal });
  addEventListener("beforeunload", (event) => ledger.isSaving && event.preventDefault(), { signal });

  const exporting = () => exportPages(job, ledger, { least: least.valueAsNumber, decision: decision.value });
  const element = h("div.stack.review",
    h("header.line.wrap",
      h("div.titles", h("h1", { title: job.known?.join(", ") || null }, `Search for ${hand(job)}`), h("p.facts", status, h("span", moment(job.created)))),
      h("div.buttons", button("Shortcuts", showKeys, "quiet.keyboard-only"), button("Delete", () => deleteJob(job), "quiet"), stop, button("Export", exporting))),
    trouble,
    h("div.aside",
      h("section.card.pages", { "aria-label": "Ranking" },
        h("div.filters", field(["Least probability: ", threshold], least), field("Show", decision), tally),
        list.element, more),
      panel.element));
  drawJob();
  draw();
  follow();
  return element;
}

export function reviewView(id, selected, query, signal) {
  const element = h("div");
  load(element, "the search", async () => review(await call("GET", route`scans/${id}`, { signal }), selected, query, signal));
  return element;
}
