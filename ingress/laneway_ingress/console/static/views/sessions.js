import { h } from "../lib/dom.js";
import { ago, capital, number, place } from "../lib/format.js";
import { poll } from "../lib/gateway.js";
import { badge, empty, header, pager, route, searchBox, slot, table } from "../lib/ui.js";

const PAGE = 25;
const REFRESH_MS = 5000;
const PHASE_TONES = { idle: "neutral", queued: "warn", running: "good", delivering: "info" };

export const sessionName = (entry) =>
  entry.label || entry.title || (entry.channel === "webchat" ? entry.key.split(":").slice(2).join(":") : entry.chat);

export const sessionState = ({ paused, phase, waiting }) => [
  paused && badge("Paused", "warn"),
  (!paused || phase !== "idle") && badge(capital(phase), PHASE_TONES[phase]),
  waiting > 0 && badge(`${number(waiting)} waiting`),
];

export function sessions({ q: search = "" }, signal) {
  const list = slot();
  const pages = pager(PAGE, load);
  const name = (entry) => [h("a.cover", { id: `session-${entry.key}`, href: route("sessions", { key: entry.key }) }, h("bdi", sessionName(entry))), h("small", entry.key)];
  const rows = table([
    ["Session", name, "lead"],
    ["Channel", (entry) => `${place(entry)}${entry.kind === "direct" ? "" : ` ${entry.kind}`}`],
    ["Agent", (entry) => entry.agentId, "minor"],
    ["State", sessionState],
    ["Messages", (entry) => number(entry.messages), "figures minor"],
    ["Last active", (entry) => ago(entry.updatedAt), "figures"],
  ]);

  function load() {
    return list.load("sessions.list", { ...pages.params(), search }, (page) => {
      pages.update(page.count, page.nextCursor, search ? "of the matches" : `of ${number(page.total)}`);
      if (page.count) return rows(page.sessions);
      return search
        ? empty("search", "No session matches", "The search looks at each session's name, label and key, which holds the chat's id.")
        : empty("sessions", "No sessions yet", "One begins with the first message of each chat.", h("a.button", { href: route("chat") }, "Start a chat"));
    });
  }

  function find(text) {
    search = text;
    pages.reset();
    load();
  }

  poll(load, REFRESH_MS, signal, () => !search); // a search can read every session

  return h(
    ".page",
    header("Sessions", "Every conversation, the latest first.", searchBox("sessions", "Search by name, id or key", search, find, signal)),
    list.element,
    pages.element,
  );
}
