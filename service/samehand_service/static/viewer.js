// A picture that can be zoomed and dragged. Its place is kept when the picture is swapped.

import { button, fill, h } from "./dom.js";

const STEP = 1.5;
const MOST = STEP ** 6;

export function viewer(...tools) {
  const stage = h("div.stage");
  const port = h("div.port", { tabindex: 0, role: "group", "aria-label": "The page. Plus and minus zoom." }, stage);
  const level = button("Fit", () => zoomTo(1));
  let zoom = 1;

  /** The point under `pointer`, or else the middle, stays where it is. */
  function zoomTo(next, pointer) {
    const [frame, before] = [port.getBoundingClientRect(), stage.getBoundingClientRect()];
    const x = pointer?.clientX ?? frame.left + frame.width / 2;
    const y = pointer?.clientY ?? frame.top + frame.height / 2;
    zoom = Math.min(Math.max(next, 1), MOST);
    stage.style.setProperty("--zoom", zoom);
    port.classList.toggle("zoomed", zoom > 1);
    const after = stage.getBoundingClientRect();
    if (!before.width) return;
    const growth = after.width / before.width;
    port.scrollBy(after.left + (x - before.left) * growth - x, after.top + (y - before.top) * growth - y);
  }

  function press(key) {
    const next = { "+": zoom * STEP, "=": zoom * STEP, "-": zoom / STEP, 0: 1 }[key];
    if (next) zoomTo(next);
    return Boolean(next);
  }

  port.addEventListener("keydown", (event) => {
    if (!event.ctrlKey && !event.metaKey && press(event.key)) event.preventDefault();
  });
  port.addEventListener("dblclick", (event) => zoomTo(zoom > 1 ? 1 : STEP ** 3, event));
  port.addEventListener("wheel", (event) => {
    if (!event.ctrlKey) return; // which is also how a touchpad's pinch arrives
    event.preventDefault();
    zoomTo(zoom * STEP ** Math.max(-1, Math.min(1, -event.deltaY / 50)), event);
  }, { passive: false });
  stage.addEventListener("pointerdown", (event) => {
    if (event.pointerType === "mouse" && !event.button) stage.setPointerCapture(event.pointerId);
  });
  stage.addEventListener("pointermove", (event) => {
    if (event.pointerType === "mouse" && stage.hasPointerCapture(event.pointerId)) port.scrollBy(-event.movementX, -event.movementY);
  });

  const step = (sign, key, label) => h("button", { type: "button", "aria-label": label, onclick: () => press(key) }, sign);
  const zooming = h("div.segments", step("−", "-", "Zoom out"), level, step("+", "+", "Zoom in"));
  return {
    element: h("div.viewer", h("div.tools", tools, zooming), port),
    press,
    /** `shape` is the width over the height. */
    show(shape, ...layers) {
      stage.style.setProperty("--shape", shape);
      fill(stage, layers);
      if (stage.parentNode !== port) fill(port, stage);
    },
    say: (state) => fill(port, state),
  };
}

export async function shapeOf(image) {
  await image.decode();
  return image.naturalWidth / image.naturalHeight;
}
