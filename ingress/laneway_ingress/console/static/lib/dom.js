// All of the page is built here, from elements and text nodes. A string is always text.

const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

function build(create, selector, rest) {
  const [tag, ...classes] = selector.split(".");
  const element = create(tag || "div");
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  if (classes.length) element.classList.add(...classes);
  element.append(...present(rest));
  return element;
}

/** `h("a.button", {href, onclick}, "text", child)`. Children that are null, false or empty are left out. */
export const h = (selector, ...rest) => build((tag) => document.createElement(tag), selector, rest);

export const svg = (selector, ...rest) =>
  build((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag), selector, rest);

export function fill(parent, ...children) {
  parent.replaceChildren(...present(children));
  return parent;
}

const drawn = new WeakMap();

/**
 * Draws one child for each item. That of an unchanged item stays, and with it the selection. The focus also survives
 * a move, and a change if its element has an id.
 */
export function sync(parent, items, draw) {
  const focused = document.activeElement;
  const before = drawn.get(parent) ?? new Map();
  const after = new Map();
  for (const item of items) {
    let key = JSON.stringify(item);
    while (after.has(key)) key += "+";
    after.set(key, before.get(key) ?? draw(item));
  }
  drawn.set(parent, after);
  const wanted = new Set(after.values());
  for (const child of [...parent.childNodes]) if (!wanted.has(child)) child.remove();
  let place = parent.firstChild;
  for (const child of wanted) {
    if (child === place) place = place.nextSibling;
    else parent.insertBefore(child, place);
  }
  if (document.activeElement !== focused) (focused.isConnected ? focused : document.getElementById(focused.id))?.focus({ preventScroll: true });
  return parent;
}
