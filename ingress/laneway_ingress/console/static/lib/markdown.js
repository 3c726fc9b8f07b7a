// The server parses Markdown into text and spans. This turns them into elements, so no markup is ever parsed here.

import { fill, h } from "./dom.js";
import { gateway } from "./gateway.js";

export const MAX_MARKDOWN = 100_000;
const CACHED = 300;
const TAGS = { bold: "strong", italic: "em", strikethrough: "s", code: "code" };
const TARGET = /^(https?:\/\/|mailto:|tel:)/i;
const ITEM = /^ *(•|\d+\.) /;

function wrap({ kind, value }, children) {
  if (kind === "code_block") return h("pre", { tabindex: 0, "data-language": value || null }, h("code", children));
  if (kind === "blockquote") return h("blockquote", lines(children));
  if ((kind === "link" || kind === "media") && TARGET.test(value)) {
    return h("a", { href: value, title: value, target: "_blank", rel: "noopener noreferrer" }, children);
  }
  return kind in TAGS ? h(TAGS[kind], children) : h("span", { class: kind }, children);
}

/** An element for each line, so that a list item can hang from its bullet. */
function lines(children) {
  const blocks = [];
  let line = [];
  function endLine() {
    const [marker] = (typeof line[0] === "string" && line[0].match(ITEM)) || [];
    if (marker) blocks.push(h(".item", h("span", marker), h("div", line[0].slice(marker.length), line.slice(1))));
    else blocks.push(h(".line", { dir: "auto" }, line));
    line = [];
  }
  for (const child of children) {
    if (typeof child === "string") {
      child.split("\n").forEach((part, index) => {
        if (index) endLine();
        if (part) line.push(part);
      });
    } else if (child.matches("pre, blockquote")) {
      if (line.length) endLine();
      blocks.push(child);
    } else line.push(child);
  }
  if (line.length) endLine();
  return blocks;
}

/** Spans nest, and are sorted by their start with the outer one first. */
export function formatted({ text, spans }) {
  let next = 0;
  function between(start, end) {
    const children = [];
    while (next < spans.length && spans[next].start < end) {
      const span = spans[next++];
      children.push(text.slice(start, span.start), wrap(span, between(span.start, span.end)));
      start = span.end;
    }
    return [...children, text.slice(start, end)];
  }
  return lines(between(0, text.length));
}

const parsed = new Map();

/** Asks the server about a text. What it cannot parse, for now or for its length, is shown as it was written. */
export async function parse(markdown) {
  if (!markdown || markdown.length > MAX_MARKDOWN || parsed.has(markdown)) return;
  const result = await gateway.call("render.markdown", { markdown }).catch(() => null);
  if (result) parsed.set(markdown, result);
  if (parsed.size > CACHED) parsed.delete(parsed.keys().next().value);
}

/** Formatted if `parse` has seen the text. */
export const prose = (markdown, element = h(".prose")) =>
  fill(element, parsed.has(markdown) ? formatted(parsed.get(markdown)) : markdown);
