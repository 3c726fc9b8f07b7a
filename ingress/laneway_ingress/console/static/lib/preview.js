// The panel that shows how each channel would cut a reply into messages, and what they would look like.

import { fill, h } from "./dom.js";
import { number, plural } from "./format.js";
import { MAX_MARKDOWN, formatted } from "./markdown.js";
import { button, empty, slot } from "./ui.js";

const CUTS = {
  paragraph: "cut between paragraphs",
  line: "cut between lines",
  sentence: "cut between sentences",
  space: "cut between words",
  hard: "cut inside a word",
};

/** A row of radio buttons, which the arrow keys move through. */
function choices(name, label, options, current, choose) {
  const option = ([value, ...text]) =>
    h("label", h("input.unseen", { type: "radio", name, checked: value === current, onchange: () => choose(value) }), text);
  return h(".choices", { role: "radiogroup", "aria-label": label }, options.map(option));
}

export function previewPanel(close) {
  const view = { markdown: "", channel: "telegram", form: "shown" };
  const content = slot();
  const chunks = h(".chunks");
  let previews = [];

  function drawChunks(change) {
    Object.assign(view, change);
    const { chunks: all, limit: most } = previews.find(({ channel }) => channel === view.channel);
    const draw = (chunk, index) =>
      h(
        "figure.chunk",
        view.form === "wire" ? h("pre.wire", chunk.wire) : h(".prose", formatted(chunk)),
        h("figcaption", h("span", `${index + 1} of ${all.length} · ${plural(chunk.text.length, "character")}`), CUTS[chunk.cut]),
      );
    limit.placeholder = number(most);
    fill(chunks, all.map(draw));
  }

  function drawAll({ channels }) {
    previews = channels;
    const tabs = channels.map((each) => [each.channel, each.label, h("small", { title: plural(each.chunks.length, "message") }, each.chunks.length)]);
    drawChunks();
    return h(".previews", choices("channel", "Channel", tabs, view.channel, (channel) => drawChunks({ channel })), chunks);
  }

  function show(markdown) {
    view.markdown = markdown;
    options.hidden = !markdown;
    if (!markdown) {
      return content.show(empty("split", "No reply yet", "Send a message, and see here how each channel would cut and format the reply."));
    }
    if (markdown.length > MAX_MARKDOWN) {
      return content.show(empty("split", "Too long to preview", "Use `laneway render --channel NAME FILE` for a reply of this size."));
    }
    if (limit.reportValidity()) content.load("render.preview", { markdown, limit: limit.valueAsNumber || null }, drawAll);
  }

  const limit = h("input", { type: "number", min: 20, max: 1e6, onchange: () => show(view.markdown) });
  const forms = [["shown", "As shown"], ["wire", "As sent"]];
  const options = h("footer", choices("form", "Form", forms, view.form, (form) => drawChunks({ form })), h("label.labelled", "Limit", limit));
  const closer = button("Close the preview", close, { kind: "quiet", symbol: "close", iconOnly: true });
  const element = h(
    "aside.preview",
    { "aria-label": "Channel preview", onkeydown: ({ key }) => key === "Escape" && close() },
    h("header", h("h2", "On each channel"), closer),
    content.element,
    options,
  );
  show("");
  return { element, show, focus: () => closer.focus() };
}
