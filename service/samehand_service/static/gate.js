// Asking for the API key. The view waits behind it, as it was.

import { key } from "./api.js";
import { closeDialogs } from "./dialogs.js";
import { button, field, fill, form, h } from "./dom.js";

const [gate, view, change] = ["gate", "view", "change-key"].map((id) => document.getElementById(id));

let asking = null;

function askForKey({ refused = false, optional = false }) {
  asking ??= new Promise((resolve) => {
    const input = h("input", {
      type: "password",
      required: true,
      autocomplete: "off",
      pattern: "\\s*[!-~]+\\s*", // all that a header can carry
      title: "Latin letters, digits and marks, with no spaces",
    });
    const finish = (value) => {
      key.set(value);
      [gate.hidden, view.hidden, change.hidden, asking] = [true, false, !value, null];
      fill(gate);
      view.focus();
      resolve();
    };
    const forget = () => {
      key.set(null);
      location.reload();
    };
    fill(gate, form("form.card.stack.gate", () => finish(input.value.trim()),
      h("h1", optional ? "Change the key" : "This service needs a key"),
      h("p", "Whoever runs the service can give you one. It is kept in this tab until you close it."),
      refused && h("p.failure", { role: "alert" }, "That key was not accepted."),
      field("API key", input),
      h("div.buttons",
        optional && [button("Forget the key", forget), button("Cancel", () => finish(key.get()))],
        h("button.primary", "Continue"))));
    closeDialogs();
    [gate.hidden, view.hidden] = [false, true];
    input.focus();
  });
  return asking;
}

export function guard() {
  key.whenRefused((refused) => askForKey({ refused }));
  change.hidden = !key.get();
  change.addEventListener("click", () => askForKey({ optional: true }));
}
