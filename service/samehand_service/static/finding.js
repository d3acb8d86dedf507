// A verdict in plain words, with its probability and the prior that it assumes.

import { field, h } from "./dom.js";
import { percent, priorPercent, ratio, sentence, verdict } from "./words.js";

export function finding(answer, prior) {
  const [sign, words] = verdict(answer);
  const measured = answer.probability != null;
  return h(`div.finding.${answer.verdict}`,
    h("span.emblem", { "aria-hidden": "true" }, sign),
    h("div.said",
      h("strong", words),
      h("p", measured && `${ratio(answer.log10_lr)} `, answer.reason && sentence(answer.reason))),
    measured && h("p.chance", h("b", percent(answer.probability)), h("small", `for one hand, from a prior of ${priorPercent(prior)}`)));
}

export function priorField(usual, hint) {
  const input = h("input", { type: "number", required: true, min: 0.01, max: 99.99, step: "any", value: usual });
  return { element: field("Prior, %", input, hint), input, value: () => Number((input.value / 100).toPrecision(12)) };
}
