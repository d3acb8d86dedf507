// One scan: its file, which page of it, and a region that is dragged or typed.

import { aborted, call, turns } from "./api.js";
import { button, field, fill, h, place } from "./dom.js";
import { acceptDrops, fileInput } from "./drop.js";
import { failure, loading } from "./states.js";

const LEAST_DRAG_PX = 8; // on the screen; less is a click
const SIDES = ["Left", "Top", "Width", "Height"];
const NUMBER = { type: "number", form: "none" }; // Enter applies it, and submits no dialog around it

const clamp = (value, least, most) => Math.min(Math.max(value, least), most);

function regionEditor({ image, width, height }, name, changed) {
  const frame = [0, 0, width, height];
  const outline = h("div.outline", { hidden: true });
  const canvas = h("div.canvas", h("img", { src: image, alt: name, draggable: "false" }), outline);
  canvas.style.setProperty("--shape", width / height);
  const inputs = frame.map((placeholder, side) =>
    h("input", { ...NUMBER, min: side < 2 ? 0 : 1, placeholder, onchange: typed }));
  const whole = button("Whole page", () => set(null), "quiet");
  const byTouch = button("Mark a region", () => canvas.classList.add("marking"), "quiet.touch-only");
  let region = null;
  let start = null;

  function draw(box) {
    outline.hidden = whole.hidden = !box;
    if (box) place(outline, box, frame);
  }

  function set(box) {
    draw((region = box));
    inputs.forEach((input, side) => (input.value = box?.[side] ?? ""));
    changed(box);
  }

  function typed() {
    if (inputs.every((input) => !input.value)) return set(null);
    const [x, y, across, down] = inputs.map((input, side) => (input.value ? Math.round(input.value) : frame[side]));
    const [left, top] = [clamp(x, 0, width - 1), clamp(y, 0, height - 1)];
    const box = [left, top, clamp(across, 1, width - left), clamp(down, 1, height - top)];
    // Sides that were left empty stay so: the reader may be about to type them.
    inputs.forEach((input, side) => input.value && (input.value = box[side]));
    draw((region = box));
    changed(box);
  }

  function pointAt({ clientX, clientY }) {
    const shown = canvas.getBoundingClientRect();
    return [
      Math.round(width * clamp((clientX - shown.left) / shown.width, 0, 1)),
      Math.round(height * clamp((clientY - shown.top) / shown.height, 0, 1)),
    ];
  }

  function dragged(event) {
    const [x, y] = pointAt(event);
    return [Math.min(x, start[0]), Math.min(y, start[1]), Math.abs(x - start[0]), Math.abs(y - start[1])];
  }

  canvas.addEventListener("pointerdown", (event) => {
    // A finger scrolls the page, unless the reader has asked to mark.
    if (event.button || (event.pointerType === "touch" && !canvas.matches(".marking"))) return;
    canvas.setPointerCapture(event.pointerId);
    start = pointAt(event);
  });
  canvas.addEventListener("pointermove", (event) => start && draw(dragged(event)));
  canvas.addEventListener("pointerup", (event) => {
    if (!start) return;
    const box = dragged(event);
    if (Math.min(box[2], box[3]) >= Math.max(1, (LEAST_DRAG_PX * width) / canvas.clientWidth)) set(box);
  });
  canvas.addEventListener("lostpointercapture", () => {
    start = null;
    canvas.classList.remove("marking");
    draw(region);
  });

  draw(null);
  const typing = h("details", h("summary", "Drag over a part to use only that, or type it"),
    h("div.sides", inputs.map((input, side) => field(SIDES[side], input))));
  return [h("div.mat", canvas), h("div.region", typing, byTouch, whole)];
}

/** `value()` is null until a file has been read, and then `{file, page, region}`. */
export function sheet(label, changed) {
  const nextTurn = turns();
  const input = fileInput(label, ([file]) => open(file, 1));
  const [caption, paging, body] = [h("span.name"), h("span"), h("div")];
  const choose = h("label.button", input, "Choose a file");
  const target = () => h("div.drop.tall", { onclick: () => input.click() },
    h("strong", "Drop a scan here"), h("small", "JPEG, PNG, TIFF or PDF"));
  let value = null;
  let paged = null; // the file whose page chooser is shown; it is kept, with its focus, from page to page

  function set(next) {
    value = next;
    changed();
  }

  function pageChooser(file, { page, pages }) {
    const onchange = ({ target }) => target.reportValidity() && open(file, target.valueAsNumber);
    const number = h("input", { ...NUMBER, required: true, min: 1, max: pages, value: page, onchange });
    return pages > 1 && h("label.inline", "Page", number, `of ${pages}`);
  }

  async function open(file, page) {
    const isNew = paged !== file;
    if (isNew) fill(paging, (paged = null));
    set(null);
    fill(caption, file.name);
    fill(body, h("div.mat", loading("Reading the file…")));
    try {
      const preview = await call("POST", "preview", { fields: { document: file, document_page: page }, signal: nextTurn() });
      const marked = (region) => set({ file, page, region: region?.join(",") });
      if (isNew) fill(paging, pageChooser(file, preview));
      paged = file;
      fill(body, regionEditor(preview, file.name, marked));
      marked(null);
    } catch (error) {
      if (!aborted(error)) fill(body, failure("Could not read the file", error), target());
    }
  }

  fill(body, target());
  const element = h("section.card.sheet", { "aria-label": label }, h("header", h("h2", label), caption, paging, choose), body);
  return { element: acceptDrops(element, ([file]) => open(file, 1)), value: () => value };
}
