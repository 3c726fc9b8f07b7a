import { composer, newKey } from "../lib/composer.js";
import { h } from "../lib/dom.js";
import { gateway } from "../lib/gateway.js";
import { monitor } from "../lib/monitor.js";
import { previewPanel } from "../lib/preview.js";
import { transcript } from "../lib/transcript.js";
import { button, empty, header, route } from "../lib/ui.js";

const hasRoomForPreview = matchMedia("(min-width: 1100px)");
const hasKeyboard = matchMedia("(hover: hover)");
const ECHO = "It is the echo agent, which repeats what you write. Set `OPENAI_API_KEY` or `ANTHROPIC_API_KEY`, or run `laneway up module:agent`, for a real one.";
const SAMPLE = "Show me **bold**, `code`, a [link](https://example.com) and a list:\n\n- one\n- two";

export function chat(params, signal) {
  const { agents, defaultAgentId } = gateway.hello.snapshot.health;
  const agent = agents.includes(params.agent) ? params.agent : defaultAgentId;
  const sessionKey = `agent:${agent}:console`;
  let commands = [];
  let newest = "";
  let opener = null;

  function openPreview(text) {
    opener = document.activeElement;
    preview.element.hidden = false;
    preview.show(text);
    if (!hasRoomForPreview.matches) preview.focus();
  }

  function closePreview() {
    preview.element.hidden = true;
    opener?.focus();
  }

  function changed({ busy, messages }) {
    if (!busy && document.activeElement === stop) box.input.focus();
    stop.hidden = !busy;
    const reply = messages.findLast(({ role, text }) => role === "assistant" && text)?.text ?? "";
    if (reply !== newest && !preview.element.hidden) preview.show(reply);
    newest = reply;
  }

  function send(text, key = newKey()) {
    const sending = conversation.send(text, key);
    toEnd();
    return sending;
  }

  const starters = [["Say hello", "Hello!"], ["Try some formatting", SAMPLE], ["List the commands", "/help"]];
  const hint = h("div");
  const blank = h(".welcome", hint, h(".actions", starters.map(([label, text]) => button(label, () => send(text), { needs: "chat.send" }))));
  const footer = (text) => button("Preview on channels", () => openPreview(text), { kind: "quiet.small", symbol: "split" });
  const { element, conversation, toEnd } = transcript(sessionKey, { agent, blank, footer, changed }, signal);
  const preview = previewPanel(closePreview);
  const stop = button("Stop", () => conversation.stop(), { symbol: "stop", needs: "chat.abort" });
  const box = composer(sessionKey, { label: "Write a message, or / for commands", needs: "chat.send", send, commands: () => commands, extra: stop });
  const about = h("span");
  const onchange = ({ target }) => (location.hash = route("chat", { agent: target.value }));
  const select = h("select", { onchange }, agents.map((id) => h("option", { selected: id === agent }, id)));
  const picker = h("label.labelled", "Agent", select);

  stop.hidden = true;
  preview.element.hidden = !hasRoomForPreview.matches;
  hasRoomForPreview.addEventListener("change", ({ matches }) => matches || (preview.element.hidden = true), { signal });
  box.input.classList.toggle("first", hasKeyboard.matches); // on a phone the keyboard would cover the page
  monitor.follow((status) => {
    const { runs, label = agent } = status.agents.find(({ id }) => id === agent) ?? {};
    if (!runs || about.textContent === `Runs ${runs}`) return;
    about.textContent = `Runs ${runs}`;
    for (const option of select.options) option.label = status.agents.find(({ id }) => id === option.value)?.label ?? option.value;
    const next = runs === "echo" ? ECHO : "Messages here take the same way through the queue and the workers as those from a channel.";
    hint.replaceChildren(empty("chat", `Talk to ${label}`, next));
  }, signal);
  conversation.refresh();
  const listCommands = () => gateway.call("commands.list").then((result) => (commands = result.commands), () => {});
  gateway.on("online", listCommands, signal);
  listCommands();

  const restart = button("New chat", () => send("/new"), { symbol: "plus", needs: "chat.send" });
  return h(".split", h(".thread", header("Chat", about, agents.length > 1 && picker, restart), element, box.element), preview.element);
}
