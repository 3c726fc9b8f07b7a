// The parts that views are made of.

import { fill, h, sync } from "./dom.js";
import { number } from "./format.js";
import { gateway } from "./gateway.js";
import { icon } from "./icons.js";

const TOAST_MS = 6000;
const TYPING_PAUSE_MS = 250;

/** The address of a view. Empty params are left out. */
export function route(view, params = {}) {
  const query = String(new URLSearchParams(Object.entries(params).filter(([, value]) => value)));
  return `#/${view}${query && "?"}${query}`;
}

export function toast(text, tone = "good") {
  const element = h(`.toast.${tone}`, icon(tone === "good" ? "check" : "info"), h("span", text));
  fill(document.getElementById("toasts"), element);
  setTimeout(() => element.remove(), TOAST_MS);
}

export const complain = (error) => toast(error.message, "bad");

/**
 * `needs` is the method that it calls, and `kind` its classes. A button that the token may not use keeps its place
 * in the tab order, and says why when it is pressed.
 */
export function button(label, act, { kind = "plain", symbol, needs, iconOnly = false } = {}) {
  const refusal = needs && gateway.refusal(needs);
  const attributes = {
    type: "button",
    title: refusal || (iconOnly && label),
    "aria-label": iconOnly && label,
    "aria-disabled": refusal ? "true" : null,
    async onclick() {
      if (refusal) return toast(refusal, "warn");
      if (element.ariaBusy) return;
      element.ariaBusy = "true";
      try {
        await act();
      } catch (error) {
        complain(error);
      }
      element.ariaBusy = null;
    },
  };
  const element = h(`button.button.${kind}${iconOnly ? ".square" : ""}`, attributes, symbol && icon(symbol));
  if (!iconOnly) element.append(h("span", label));
  return element;
}

export function confirmed(title, text, label) {
  return new Promise((resolve) => {
    const dialog = h(
      "dialog",
      { "aria-label": title },
      h("h2", title),
      h("p.muted", text),
      h(".actions", button("Cancel", () => dialog.close()), button(label, () => dialog.close("yes"), { kind: "danger" })),
    );
    dialog.addEventListener("close", () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes");
    });
    document.body.append(dialog);
    dialog.showModal();
  });
}

export const header = (title, about, ...actions) =>
  h("header.head", h(".titles", h("h1", { tabindex: -1 }, title), h("p.muted", about)), h(".actions", actions));

export const section = (title, ...content) => h("section.section", h("h2", title), content);
export const badge = (text, tone = "neutral") => h(`span.badge.${tone}`, text);
export const notice = (tone, symbol, ...text) => h(`.notice.${tone}`, icon(symbol), h("span", text));

/** Shows `quoted` parts of our own or the server's wording as code. */
export const worded = (text) => text.split("`").map((part, index) => (index % 2 ? h("code", part) : part));

export const empty = (symbol, title, next, ...actions) =>
  h(".empty", h(".emblem", icon(symbol)), h("h2", title), h("p.muted", worded(next)), actions);

/** Says in the open what a disabled button says only when it is asked. */
export function scopeNote(method, what) {
  const refusal = gateway.refusal(method);
  return refusal && notice("neutral", "lock", `${what} ${refusal.replace("Needs", "needs")}`);
}

export function meter(share, label, tone = "good") {
  const percent = Math.round(100 * Math.min(1, Math.max(0, share)));
  const bar = h(".bar");
  bar.style.width = `${percent}%`;
  return h(`.meter.${tone}`, { role: "meter", "aria-label": label, "aria-valuenow": percent }, bar);
}

/** Each column is `[title, cell, classes?]`. At phone width a row becomes a card whose cells carry their titles. */
export function table(columns) {
  const body = h("tbody");
  const cell = (item, [title, draw, kind]) => h("td", { class: kind, "data-title": title }, h("div", draw(item)));
  const head = h("thead", h("tr", columns.map(([title, , kind]) => h("th", { scope: "col", class: kind }, title))));
  const element = h(".card.rows", h("table", head, body));
  return (items) => {
    sync(body, items, (item) => h("tr", columns.map((column) => cell(item, column))));
    return element;
  };
}

/** A place for content that is loaded. It keeps what is already in place, and shows a failure instead. */
export function slot() {
  const element = h(".slot", h("p.loading.muted", "Loading…"));
  let latest = 0;
  function show(content) {
    if (element.firstChild !== content && !element.firstChild.isEqualNode(content)) fill(element, content);
  }
  async function load(method, params, draw) {
    const turn = ++latest;
    element.ariaBusy = "true";
    try {
      const result = await gateway.call(method, params);
      if (turn === latest) show(draw(result));
    } catch (error) {
      if (turn === latest && gateway.online) show(notice("bad", "info", worded(error.message)));
    }
    if (turn === latest) element.ariaBusy = null;
  }
  return { element, show, load };
}

/** Calls `search` when the typing pauses, and keeps the text in the address of `view`. */
export function searchBox(view, label, value, search, signal) {
  let timer;
  function submit() {
    clearTimeout(timer);
    history.replaceState(null, "", route(view, { q: input.value.trim() }));
    search(input.value.trim());
  }
  const input = h("input", {
    type: "search",
    value,
    placeholder: label,
    "aria-label": label,
    maxlength: 512,
    spellcheck: "false",
    oninput() {
      clearTimeout(timer);
      timer = setTimeout(submit, TYPING_PAUSE_MS);
    },
    onkeydown: ({ key }) => key === "Enter" && submit(),
  });
  signal.addEventListener("abort", () => clearTimeout(timer));
  return h(".search", { role: "search" }, icon("search"), input);
}

/** Newer and Older over a list with cursors. One page is in the document at a time, however long the list. */
export function pager(pageSize, load) {
  let cursors = [undefined];
  let next;
  let turning = false;
  async function turn(pressed, to) {
    if (turning) return;
    [cursors, turning] = [to, true];
    await load().finally(() => (turning = false));
    if (pressed.disabled) (pressed === newer ? older : newer).focus({ preventScroll: true });
    element.closest(".page")?.scrollTo(0, 0);
  }
  const newer = button("Newer", () => turn(newer, cursors.slice(0, -1)));
  const older = button("Older", () => turn(older, [...cursors, next]));
  const range = h("span.muted", { role: "status" });
  const element = h("nav.pager", { "aria-label": "Pages", hidden: true }, range, h(".actions", newer, older));
  return {
    element,
    params: () => ({ limit: pageSize, cursor: cursors.at(-1) }),
    reset: () => (cursors = [undefined]),
    /** `whole` names what the page is a part of. */
    update(count, nextCursor, whole) {
      const before = (cursors.length - 1) * pageSize;
      const text = count ? `${number(before + 1)}–${number(before + count)} ${whole}` : "";
      if (range.textContent !== text) range.textContent = text;
      next = nextCursor;
      newer.disabled = !before;
      older.disabled = !next;
      element.hidden = !before && !next;
    },
  };
}
