// Draws a conversation, and follows its end unless the reader has scrolled up.

import { Conversation } from "./conversation.js";
import { h, sync } from "./dom.js";
import { day, dollars, number, time } from "./format.js";
import { icon } from "./icons.js";
import { prose } from "./markdown.js";
import { badge, button, complain } from "./ui.js";

const NEAR_END_PX = 80;
const TOOL_PHASES = { start: "is running", end: "finished", error: "failed" };

const fold = (title, text, tone = "neutral") =>
  h(`details.step.${tone}`, h("summary", icon("tool"), title), h("pre", { tabindex: 0 }, text));

function tokens(usage = []) {
  const sum = (field) => usage.reduce((total, call) => total + (call[field] ?? 0), 0);
  const known = (field) => usage.some((call) => call[field] != null);
  const parts = [
    known("input") && `${number(sum("input"))} in`,
    known("output") && `${number(sum("output"))} out`,
    known("cost") && dollars(sum("cost")),
  ].filter(Boolean);
  return parts.length > 0 && h("span", { title: `Tokens of ${usage[0].model || "the model"}` }, parts.join(" · "));
}

function withDays(messages) {
  return messages.flatMap((message, index) => {
    const date = day(message.timestamp);
    return index && date === day(messages[index - 1].timestamp) ? [message] : [{ date }, message];
  });
}

/** `footer` gives what goes under a reply, `blank` stands for no messages, and `changed` follows every change. */
export function transcript(sessionKey, { agent, blank, footer = () => null, changed = () => {} }, signal) {
  function draw(message) {
    const { role, text, date } = message;
    if (date) return h(".day", date);
    if (role === "tool") return fold(message.isError ? "The tool failed" : "Tool result", text, message.isError ? "bad" : "neutral");
    const calls = message.toolCalls?.map((call) => fold(["Called ", h("code", call.name)], call.arguments));
    if (calls && !text) return h(".steps", calls);
    const author = { user: message.senderName || (message.senderId?.startsWith("gateway") === false ? message.senderId : "Operator"), command: "Laneway" };
    return h(
      `article.message.${role}`,
      h(
        "header",
        h("bdi", author[role] ?? agent),
        time(message.timestamp),
        message.partial && badge("Cut short", "warn"),
        message.dropped && badge("Not answered", "warn"),
        message.waits && badge("Waiting"),
      ),
      text && (role === "user" ? h(".bubble", { dir: "auto" }, text) : prose(text)),
      message.attachments?.map((file) => badge([file.kind, file.fileName].filter(Boolean).join(": "))),
      calls,
      role === "assistant" && h("footer", footer(text), tokens(message.usage)),
    );
  }

  const drawLive = ({ text, typing, tools, reasoning }) =>
    h(
      "article.message.assistant.live",
      h("header", h("bdi", agent)),
      reasoning && h("p.reasoning", reasoning),
      Object.values(tools).map(({ name, phase }) => h(".step", icon("tool"), h("code", name), TOOL_PHASES[phase])),
      text && prose(text),
      (typing || !text) && h(".typing", { role: "img", "aria-label": `${agent} is typing` }, h("i"), h("i"), h("i")),
    );

  function redraw() {
    if (signal.aborted) return;
    const follows = fromEnd() < NEAR_END_PX;
    const [answering, waiting] = conversation.unanswered;
    const items = [
      ...withDays([...conversation.messages, ...answering]),
      ...(conversation.live ? [{ live: conversation.live }] : []),
      ...waiting.map((message) => ({ ...message, waits: true })),
    ];
    sync(list, items, (item) => (item.live ? drawLive(item.live) : draw(item)));
    earlier.hidden = !conversation.hasMore;
    blank.hidden = !conversation.loaded || items.length > 0;
    if (follows) toEnd();
    changed(conversation);
  }

  async function showEarlier() {
    const below = element.scrollHeight - element.scrollTop;
    await conversation.loadEarlier();
    element.scrollTop = element.scrollHeight - below;
  }

  const fromEnd = () => element.scrollHeight - element.scrollTop - element.clientHeight;
  const toEnd = () => element.scrollTo(0, element.scrollHeight);
  const earlier = button("Show earlier messages", showEarlier);
  const list = h(".messages");
  const spoken = h(".unseen", { "aria-live": "polite" }); // a reply is read out once, when it is whole
  const element = h(".transcript", { role: "region", "aria-label": "Transcript", tabindex: 0 }, earlier, blank, list, spoken);
  earlier.hidden = blank.hidden = true;
  // A phone's keyboard or a growing composer takes height away, and must not cover the latest message.
  let height = 0;
  new ResizeObserver(() => {
    if (fromEnd() - (height - element.clientHeight) < NEAR_END_PX) toEnd();
    height = element.clientHeight;
  }).observe(element);
  const conversation = new Conversation(sessionKey, { changed: redraw, ended: (text) => prose(text, spoken), failed: complain }, signal);
  return { element, conversation, toEnd };
}
