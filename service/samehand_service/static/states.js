// What stands in for content that is on its way, absent or failed, and passing notices.

import { aborted } from "./api.js";
import { button, fill, h } from "./dom.js";

const NOTICE_MS = 5000;

export const loading = (text) => h("p.state.loading", { role: "status" }, h("span.spinner"), text);

export const empty = (heading, ...text) => h("div.state", h("strong", heading), h("p", text));

export function failure(heading, error, retry) {
  return h("div.failure", { role: "alert" }, h("strong", heading), h("p", error.message), retry && button("Try again", retry));
}

/** Fills `element` with what `work` gives, or with why it failed and a way to try again. */
export async function load(element, what, work) {
  fill(element, loading(`Loading ${what}…`));
  try {
    fill(element, await work());
  } catch (error) {
    if (aborted(error)) return;
    const retry = error.status === 404 ? null : () => load(element, what, work);
    fill(element, failure(`Could not load ${what}`, error, retry));
  }
}

export function notify(text) {
  const notice = h("p.notice", text);
  document.getElementById("notices").append(notice);
  setTimeout(() => notice.remove(), NOTICE_MS);
}

/** Stays until it is dismissed, since the reader may have moved on from what failed. */
export function complain(heading, error) {
  if (aborted(error)) return;
  const notice = failure(heading, error);
  notice.append(button("Dismiss", () => notice.remove()));
  document.getElementById("notices").append(notice);
}
