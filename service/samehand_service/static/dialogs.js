// Questions that need an answer before anything else.

import { button, fill, form, h } from "./dom.js";
import { complain, failure } from "./states.js";

function open(heading, ...content) {
  const dialog = h("dialog", { "aria-label": heading, onclose: () => dialog.remove() }, h("h2", heading), content);
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

export function show(heading, ...content) {
  const dialog = open(heading, content, h("div.buttons", button("Close", () => dialog.close())));
  return dialog;
}

/** Runs `act` if the reader agrees, and stays open with the cause if that fails. */
export function ask(heading, content, { action, danger = false, act }) {
  const trouble = h("div");
  const agree = h(danger ? "button.danger" : "button.primary", action);
  const submit = async () => {
    agree.disabled = true;
    fill(trouble);
    try {
      await act();
      dialog.close();
    } catch (error) {
      if (!dialog.open) return complain("That did not work", error);
      fill(trouble, failure("That did not work", error));
      agree.disabled = false;
    }
  };
  const buttons = h("div.buttons", button("Cancel", () => dialog.close()), agree);
  const dialog = open(heading, form("form.stack", submit, content, trouble, buttons));
}

export function closeDialogs() {
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
}
