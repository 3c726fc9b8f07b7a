import { composer } from "../lib/composer.js";
import { fill, h, sync } from "../lib/dom.js";
import { ago, dollars, number, place } from "../lib/format.js";
import { gateway, poll } from "../lib/gateway.js";
import { icon } from "../lib/icons.js";
import { transcript } from "../lib/transcript.js";
import { button, complain, empty, header, notice, route, scopeNote, toast } from "../lib/ui.js";
import { sessionName, sessionState } from "./sessions.js";

const REFRESH_MS = 2000;
const DELIVERY_WAIT_MS = 5000;
const QUEUE_MODES = {
  collect: "Messages that arrive during a run are answered together after it.",
  followup: "Each message that arrives during a run gets its own turn after it.",
  steer: "A message that arrives during a run joins it at its next step.",
  "steer-backlog": "A message that arrives during a run joins it, and also gets a turn after it.",
  interrupt: "A message that arrives during a run stops it and takes its place.",
};

const facts = (entry, effective) =>
  Object.entries({
    Channel: place(entry),
    Chat: entry.channel !== "webchat" && entry.chat,
    Thread: entry.thread,
    Agent: entry.agentId,
    Model: effective.model,
    Messages: number(entry.messages),
    Tokens: entry.totalTokens != null && number(entry.totalTokens),
    Cost: entry.cost != null && dollars(entry.cost),
    Began: entry.createdAt,
    Key: entry.key.split(/(?<=:)/),
  }).filter(([, value]) => value);

export function session({ key }, signal) {
  let paused = false;

  function draw({ entry, effective }) {
    paused = Boolean(entry.paused);
    sync(title, [sessionName(entry)], (name) => h("bdi", name));
    fill(state, sessionState(entry));
    fill(pause, icon(paused ? "play" : "pause"), h("span", paused ? "Resume" : "Pause")).classList.toggle("primary", paused);
    sync(details, facts(entry, effective), ([name, value]) => h("div", h("dt", name), h("dd", name === "Began" ? ago(value) : [value].flat().map((part) => [part, h("wbr")]))));
    if (document.activeElement !== mode) mode.value = entry.queueMode ?? "";
    mode.firstChild.textContent = entry.queueMode ? "Default" : `Default (${effective.queueMode})`;
    modeHelp.textContent = QUEUE_MODES[effective.queueMode];
    takeover.hidden = !paused;
    box.block(paused ? "" : "Pause the session to reply by hand.");
  }

  async function load() {
    try {
      const [result] = await Promise.all([gateway.call("sessions.get", { key }), conversation.refresh()]);
      draw(result);
      missing.hidden = true;
    } catch (error) {
      if (error.code === "INVALID_REQUEST") missing.hidden = false;
    }
    body.hidden = actions.hidden = !missing.hidden;
  }

  const patch = async (change) => draw(await gateway.call("sessions.patch", { key, ...change }));

  async function reply(message, idempotencyKey) {
    const params = { sessionKey: key, message, idempotencyKey, waitMs: DELIVERY_WAIT_MS };
    const { status, error } = await gateway.call("send", params);
    if (status === "delivered") toast("Delivered.");
    else if (status === "accepted") toast("The reply is in the outbox, and goes out when the platform takes it.", "warn");
    else toast(`The reply was not delivered: ${error ?? status}`, "bad");
    await conversation.refresh();
    toEnd();
  }

  const agent = key.split(":")[1] ?? "";
  const blank = empty("chat", "The transcript is empty", "The session was reset, or its first reply is not finished yet.");
  const { element, conversation, toEnd } = transcript(key, { agent, blank }, signal);
  const box = composer(`reply ${key}`, { label: "Reply by hand", needs: "send", send: reply });
  const [title, state, details, modeHelp] = [h("span", "Session"), h("span.badges"), h("dl.facts"), h("small")];
  const pause = button("Pause", () => patch({ paused: !paused }), { symbol: "pause", needs: "sessions.patch" });
  const onchange = () => patch({ queueMode: mode.value || null }).then(() => toast("The queue mode is changed."), complain);
  const mode = h(
    "select",
    { id: "queue-mode", onchange, disabled: Boolean(gateway.refusal("sessions.patch")) },
    h("option", { value: "" }, "Default"),
    Object.keys(QUEUE_MODES).map((name) => h("option", name)),
  );
  const takeover = notice("warn", "pause", "Paused. Messages are recorded, and the agent answers none until you resume.");
  const missing = empty("search", "There is no such session", "It may have been deleted.", h("a.button", { href: route("sessions") }, "See all sessions"));
  const actions = h(".actions", h("a.button", { href: route("traces", { q: key }) }, icon("traces"), "Traces"), pause);
  const head = header(title, state, actions);
  const settings = h(".setting", h("label", { for: "queue-mode" }, "Queue mode"), mode, modeHelp);
  const side = h("aside.details", { "aria-label": "Details" }, scopeNote("sessions.patch", "Changing a session"), settings, details);
  const body = h(".split", h(".thread", element, takeover, box.element), side);

  head.prepend(h("a.button.quiet.square", { href: route("sessions"), "aria-label": "All sessions" }, icon("back")));
  takeover.hidden = missing.hidden = true;
  box.block("Loading…");
  poll(load, REFRESH_MS, signal);
  return h(".session", head, missing, body);
}
