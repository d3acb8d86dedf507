// Building elements. A string always becomes a text node, so no name is ever read as markup.

const present = (children) =>
  children.flat(Infinity).filter((child) => child || child === 0);

/** `h("a.card", {href, onclick}, "text")`. The attributes may be left out. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...present(children));
  return element;
}

export function fill(element, ...children) {
  element.replaceChildren(...present(children));
}

export function button(label, onclick, kind = "") {
  return h(`button${kind && "."}${kind}`, { type: "button", onclick }, label);
}

export function field(label, control, hint) {
  return h("label.field", h("span", label), control, hint && h("small", hint));
}

/** `options` are pairs of a value and its label. */
export function menu(options, chosen) {
  return h("select", options.map(([value, label]) => h("option", { value, selected: value === chosen }, label)));
}

export function form(selector, submit, ...children) {
  const onsubmit = (event) => {
    event.preventDefault();
    submit();
  };
  return h(selector, { onsubmit }, ...children);
}

/** Lays `element` over `box`, in a parent that shows `frame`. Both are [x, y, w, h]. */
export function place(element, [x, y, width, height], [left, top, across, down]) {
  element.style.left = `${(100 * (x - left)) / across}%`;
  element.style.top = `${(100 * (y - top)) / down}%`;
  element.style.width = `${(100 * width) / across}%`;
  element.style.height = `${(100 * height) / down}%`;
  return element;
}
