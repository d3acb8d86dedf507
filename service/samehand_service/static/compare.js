// Compare: did one hand write these two scans?

import { aborted, call, turns } from "./api.js";
import { fill, form, h } from "./dom.js";
import { exhibit } from "./exhibit.js";
import { finding, priorField } from "./finding.js";
import { sheet } from "./sheet.js";
import { failure, loading } from "./states.js";

let view; // kept, so that a look at another view does not lose the scans

const fieldsOf = (name, { file, page, region }) => ({ [name]: file, [`${name}_page`]: page, [`${name}_region`]: region });

function build() {
  const nextTurn = turns();
  const [questioned, known] = [sheet("Questioned writing", reset), sheet("Known writing", reset)];
  const prior = priorField(50, "How likely one hand seemed before you saw the writing.");
  const start = h("button.primary", { disabled: true }, "Compare");
  const result = h("div.result");

  /** An answer never stays beside scans that it is not about. */
  function reset() {
    nextTurn();
    fill(result);
    start.disabled = !questioned.value() || !known.value();
  }

  async function compare() {
    const [signal, a, b, assumed] = [nextTurn(), questioned.value(), known.value(), prior.value()];
    const ask = (path, first, second) =>
      call("POST", path, { fields: { ...fieldsOf(first, a), ...fieldsOf(second, b), prior: assumed }, signal });
    fill(result, loading("Comparing…"));
    try {
      const answer = await ask("verify", "a", "b");
      const shown = answer.probability != null && exhibit({ evidence: () => ask("evidence", "document", "known") });
      const card = h("section.card", { "aria-label": "Result", tabindex: -1 }, finding(answer, assumed), shown?.element);
      fill(result, card);
      card.focus({ preventScroll: true });
      card.scrollIntoView({ block: "nearest" });
    } catch (error) {
      if (!aborted(error)) fill(result, failure("Could not compare them", error, compare));
    }
  }

  prior.input.addEventListener("input", reset);
  return h("div.stack",
    h("header.lead", h("h1", "Did one hand write both?"), h("p", "A few lines on each side are needed for a verdict. The scans are not kept.")),
    h("div.halves", questioned.element, known.element),
    form("form.launch", compare, prior.element, start),
    result);
}

export const compareView = () => (view ??= build());
