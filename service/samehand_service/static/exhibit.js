// The evidence for one page: its layers in a viewer, and beside it the fragments that match best.

import { aborted } from "./api.js";
import { button, fill, h, place } from "./dom.js";
import { empty, failure, load, loading } from "./states.js";
import { shapeOf, viewer } from "./viewer.js";
import { title } from "./words.js";

const LAYERS = { page: "Page", heat: "Heat map", ink: "Ink" };
const LEAST_SIGNED = 0.3; // log10 of a ratio; a weaker place gets no sign
const SIGNS_ACROSS = 6;

let layer = "heat"; // the reader's choice holds from page to page

const picture = (src, alt) => h("img", { src, alt, draggable: "false" });

const legend = () => [
  h("span.key", h("span.sign.for", "+"), "speaks for the hand"),
  h("span.key", h("span.sign.against", "−"), "against it"),
  h("span", "Stronger colour is surer."),
];

/** The surest places, far enough apart for their signs not to hide the writing. */
function signed({ heat, region }) {
  const gap = Math.max(region[2], region[3]) / SIGNS_ACROSS;
  const middle = ({ box: [x, y, width, height] }) => [x + width / 2, y + height / 2];
  const apart = ([x, y], [u, v]) => Math.hypot(x - u, y - v) > gap;
  const chosen = [];
  for (const spot of heat.toSorted((a, b) => Math.abs(b.log10_lr) - Math.abs(a.log10_lr))) {
    if (Math.abs(spot.log10_lr) < LEAST_SIGNED) break;
    if (chosen.every((other) => apart(middle(spot), middle(other)))) chosen.push(spot);
  }
  return chosen;
}

function layersOf(found) {
  if (layer === "ink") return picture(found.ink, "The cleaned ink");
  const over = (selector, box, ...content) => place(h(selector, ...content), box, found.region);
  const grey = picture(found.image, "The page");
  if (layer === "page") return grey;
  return [
    grey,
    h("img.heat", { src: found.heat_map, alt: "The heat map", draggable: "false" }),
    signed(found).map(({ box, log10_lr }) =>
      over("div.spot", box, log10_lr > 0 ? h("span.sign.for", "+") : h("span.sign.against", "−"))),
    found.matches.map(({ questioned }, index) => over("div.frame", questioned.box, h("b", index + 1))),
  ];
}

function matchList({ matches, ink }) {
  if (!matches.length) return empty("No fragments", ink ? "There is too little writing to cut any." : "The model found no handwriting here.");
  const source = ({ name, page }) => title({ item: name.replace(/^known \((.*)\)$/s, "$1"), page });
  return [
    h("div.pair.heads", h("span"), h("span", "Questioned"), h("span", "Known")),
    matches.map(({ questioned, known }, index) => h("div.pair",
      h("b", index + 1),
      h("figure", picture(questioned.image, `Questioned fragment ${index + 1}`)),
      h("figure", picture(known.image, `Known fragment ${index + 1}`), h("figcaption.name", { title: known.name }, source(known))))),
    h("p.hint", "These are the closest pairs that the model found. Even two different hands have some."),
  ];
}

/** `evidence` fetches an Exhibit. `original`, if given, fetches the page alone, which comes sooner. */
export function exhibit({ evidence, original }) {
  const buttons = Object.entries(LAYERS).map(([name, label]) => [name, button(label, () => choose(name))]);
  const view = viewer(h("div.segments", { role: "group", "aria-label": "Layer" }, buttons.map(([, one]) => one)));
  const [caption, matches] = [h("p.legend"), h("div")];
  let found = null;
  let plain = null;
  let trouble = null;

  function draw() {
    const shown = found?.ink ? layer : "page";
    for (const [name, one] of buttons) {
      one.ariaPressed = name === shown;
      one.disabled = name !== "page" && !found?.ink;
    }
    if (plain && shown === "page") view.show(plain.shape, plain.image);
    else if (found) view.show(found.region[2] / found.region[3], found.ink ? layersOf(found) : picture(found.image, "The page"));
    else view.say(trouble ? failure("Could not load the page", trouble) : loading("Loading the page…"));
    fill(caption, { heat: legend(), ink: "The cleaned ink, as the model saw it." }[shown]);
  }

  function choose(name) {
    layer = name;
    draw();
  }

  function fail(error) {
    if (aborted(error)) return;
    trouble = error;
    draw();
  }

  draw();
  original?.().then(async (image) => {
    plain = { image, shape: await shapeOf(image) };
    draw();
  }).catch(fail);
  load(matches, "the evidence", async () => {
    found = await evidence().catch((error) => {
      if (!original) fail(error);
      throw error;
    });
    draw();
    return matchList(found);
  });

  return {
    element: h("div.exhibit", h("div", view.element, caption), h("section.matches", h("h3", "Closest fragments"), matches)),
    press(key) {
      const name = { p: "page", h: "heat", i: "ink" }[key];
      if (name) choose(name);
      return Boolean(name) || view.press(key);
    },
  };
}
