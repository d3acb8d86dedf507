// A job's ranked pages and the decisions on them. A decision counts once the service has it.

import { call, route } from "./api.js";

const LONGEST_ANSWER = 10_000;

export class Ledger {
  rows = [];
  total = 0;
  #path;
  #changed;
  #byId = new Map();
  #saved = new Map(); // since the last reading began, which may not have them
  #pending = new Map();
  #failed = new Set();
  #history = [];
  #queue = Promise.resolve();

  constructor(job, changed) {
    this.#path = route`scans/${job}`;
    this.#changed = changed;
  }

  pathOf = (id) => this.#path + route`/pages/${id}`;

  row = (id) => this.#byId.get(id);

  /** `saving`, `unsaved`, the decision, or null. */
  status = ({ id, decision }) => (this.#pending.get(id) ? "saving" : this.#failed.has(id) ? "unsaved" : decision);

  get isSaving() {
    return [...this.#pending.values()].some(Boolean);
  }

  get canUndo() {
    return this.#history.length > 0;
  }

  /** Reads the best `most` pages. The caller aborts an earlier reading. */
  async read(most, signal) {
    const found = new Map();
    let total = most;
    this.#saved.clear();
    for (let offset = 0; offset < Math.min(most, total); offset += LONGEST_ANSWER) {
      const query = { offset, limit: Math.min(most - offset, LONGEST_ANSWER) };
      const answer = await call("GET", `${this.#path}/results`, { query, signal });
      for (const row of answer.results) found.set(row.id, row);
      total = answer.total;
    }
    for (const [id, decision] of this.#saved) if (found.has(id)) found.get(id).decision = decision;
    [this.#byId, this.rows, this.total] = [found, [...found.values()], total];
  }

  decide(id, decision) {
    return this.#inTurn(() => this.#record(id, decision, () => this.#store(id, decision)), id);
  }

  enrol(id, author) {
    const send = () => call("POST", `${this.pathOf(id)}/enrol`, { json: { author } });
    return this.#inTurn(() => this.#record(id, "confirmed", send), id, { isDecision: false });
  }

  /** Takes back the last decision, and gives its page's id. */
  undo() {
    return this.#inTurn(async () => {
      if (!this.canUndo) return null;
      const { id, before } = this.#history.at(-1);
      await this.#store(id, before);
      this.#history.pop();
      this.#keep(id, before);
      return id;
    });
  }

  /** Resolves when all that was decided so far has been sent. */
  settled = () => this.#queue;

  #store(id, decision) {
    const path = `${this.pathOf(id)}/decision`;
    return decision ? call("PUT", path, { json: { decision } }) : call("DELETE", path);
  }

  async #record(id, decision, send) {
    const before = this.row(id)?.decision ?? null;
    const answer = await send();
    if (before !== decision) this.#history.push({ id, before });
    this.#keep(id, decision);
    return answer;
  }

  #keep(id, decision) {
    this.#saved.set(id, decision);
    this.#failed.delete(id);
    if (this.row(id)) this.row(id).decision = decision;
  }

  /** Changes are sent one at a time, so that the last one made is the one that stays. */
  #inTurn(work, id, { isDecision = true } = {}) {
    const wait = (more) => {
      this.#pending.set(id, (this.#pending.get(id) ?? 0) + more);
      this.#changed();
    };
    const done = this.#queue.then(work).catch((error) => {
      if (id && isDecision) this.#failed.add(id);
      throw error;
    }).finally(() => wait(-1));
    this.#queue = done.catch(() => {});
    wait(1);
    return done;
  }
}
