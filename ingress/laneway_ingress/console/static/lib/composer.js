// The box in which a message is written, with a menu of commands if it is given any.

import { fill, h } from "./dom.js";
import { gateway } from "./gateway.js";
import { button } from "./ui.js";

const MAX_HEIGHT_PX = 200;
const drafts = new Map();

/** `crypto.randomUUID` is missing from pages that are served without TLS. */
export const newKey = () => `console-${crypto.getRandomValues(new Uint32Array(4)).join("-")}`;

/** `send` gets the text and an idempotency key. `needs` is the method that it calls. */
export function composer(draftKey, { label, needs, send, commands = () => [], extra }) {
  let failed = null;
  let matches = [];
  let chosen = 0;

  function write(text) {
    input.value = text;
    onInput();
  }

  function onInput() {
    drafts.set(draftKey, input.value);
    input.style.height = "auto";
    input.style.height = `${Math.min(input.scrollHeight, MAX_HEIGHT_PX)}px`;
    const typed = input.value.match(/^\/(\w*)$/)?.[1].toLowerCase();
    offer(typed === undefined ? [] : commands().filter(({ name }) => name.startsWith(typed)));
  }

  function offer(found, index = 0) {
    [matches, chosen] = [found, index];
    const option = (command, at) => {
      const attributes = { role: "option", id: `command-${at}`, "aria-selected": String(at === chosen), title: command.usage };
      const onmousedown = (event) => (event.preventDefault(), write(`/${command.name} `));
      return h("li", { ...attributes, onmousedown }, h("code", `/${command.name}`), h("span.muted", command.description));
    };
    fill(menu, matches.map(option)).hidden = !matches.length;
    menu.children[chosen]?.scrollIntoView({ block: "nearest" });
    if (matches.length) input.setAttribute("aria-activedescendant", `command-${chosen}`);
    else input.removeAttribute("aria-activedescendant");
  }

  /** A failed call may have arrived all the same, so the same text goes again under the same key. */
  async function submit() {
    const text = input.value.trim();
    if (!text) return;
    const key = failed?.text === text ? failed.key : newKey();
    failed = null;
    write("");
    try {
      await send(text, key);
    } catch (error) {
      failed = error.code ? null : { text, key };
      write([text, input.value].filter(Boolean).join("\n"));
      throw error;
    }
  }

  function onKey(event) {
    const { key } = event;
    const command = matches[chosen];
    const enter = key === "Enter" && !event.shiftKey;
    const step = { ArrowDown: 1, ArrowUp: -1 }[key];
    if (event.isComposing) return;
    if (command && step) offer(matches, (chosen + step + matches.length) % matches.length);
    else if (command && key === "Escape") offer([]);
    else if (command && (key === "Tab" || enter) && input.value !== `/${command.name}`) write(`/${command.name} `);
    else if (enter) sendButton.click();
    else return;
    event.preventDefault();
  }

  /** With a reason, nothing can be written. */
  function block(reason) {
    reason = gateway.refusal(needs) || reason;
    input.disabled = sendButton.disabled = Boolean(reason);
    input.placeholder = reason || label;
  }

  const menu = h("ul.commands", { id: "commands", role: "listbox", "aria-label": "Commands", hidden: true });
  const input = h("textarea", { rows: 1, dir: "auto", "aria-label": label, "aria-controls": "commands", oninput: onInput, onkeydown: onKey, onblur: () => offer([]) });
  const sendButton = button("Send", submit, { kind: "primary", symbol: "send", iconOnly: true, needs });
  input.value = drafts.get(draftKey) ?? "";
  block("");
  return { element: h(".composer", menu, h(".field", input, extra, sendButton)), input, block };
}
