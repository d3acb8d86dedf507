// Taking files, by a drop or from the file dialog.

import { h } from "./dom.js";

export function acceptDrops(element, take) {
  element.addEventListener("dragover", () => element.classList.add("dragging"));
  element.addEventListener("dragleave", () => element.classList.remove("dragging"));
  element.addEventListener("drop", ({ dataTransfer: { files } }) => {
    element.classList.remove("dragging");
    if (files.length) take([...files]);
  });
  return element;
}

export function fileInput(label, take, multiple = false) {
  const onchange = ({ target }) => {
    const files = [...target.files];
    target.value = ""; // so that the same file can be chosen again
    if (files.length) take(files);
  };
  return h("input.unseen", { type: "file", multiple, "aria-label": label, onchange });
}

export function dropZone(label, hint, take) {
  return acceptDrops(h("label.drop", fileInput(label, take, true), h("strong", label), h("small", hint)), take);
}
