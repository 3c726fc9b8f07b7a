// The frame around the views: navigation, the state of the connection, and warnings that concern every view.

import { fill, h, sync } from "./lib/dom.js";
import { number } from "./lib/format.js";
import { gateway } from "./lib/gateway.js";
import { icon } from "./lib/icons.js";
import { monitor } from "./lib/monitor.js";
import { button, notice, route, worded } from "./lib/ui.js";
import { chat } from "./views/chat.js";
import { deadLetters } from "./views/dead-letters.js";
import { fleet } from "./views/fleet.js";
import { pairing } from "./views/pairing.js";
import { session } from "./views/session.js";
import { sessions } from "./views/sessions.js";
import { brand } from "./views/sign-in.js";
import { traces } from "./views/traces.js";
import { usage } from "./views/usage.js";

/** `draw(params, signal)` returns the view's element. The signal aborts when the view is left. */
const VIEWS = new Map([
  ["chat", { title: "Chat", symbol: "chat", draw: chat }],
  ["fleet", { title: "Fleet", symbol: "fleet", draw: fleet }],
  ["sessions", { title: "Sessions", symbol: "sessions", draw: (params, signal) => (params.key ? session : sessions)(params, signal) }],
  ["traces", { title: "Traces", symbol: "traces", draw: traces }],
  ["dead-letters", { title: "Dead letters", symbol: "letters", draw: deadLetters, count: () => monitor.status?.fleet.deadLetters }],
  ["pairing", { title: "Pairing", symbol: "pairing", draw: pairing, count: () => monitor.pairing?.pending.length }],
  ["usage", { title: "Usage", symbol: "usage", draw: usage }],
]);

const THEME = "laneway.theme";
const root = document.documentElement;
const systemIsDark = matchMedia("(prefers-color-scheme: dark)");
root.dataset.theme = localStorage.getItem(THEME) ?? "";

/** Switching back to the system's theme means following the system again. */
function switchTheme() {
  root.dataset.theme = root.dataset.theme === (systemIsDark.matches ? "light" : "dark") ? "" : systemIsDark.matches ? "light" : "dark";
  localStorage.setItem(THEME, root.dataset.theme);
}

export function shell(app, signOut, signal) {
  const links = new Map([...VIEWS].map(([name, view]) => [name, h("a", { href: route(name) }, icon(view.symbol), h("span", view.title), h("span.count"))]));
  const state = h(".connection", { role: "status" });
  const warnings = h(".warnings", { role: "alert" });
  const main = h("main");
  const focusTitle = () => main.querySelector("h1").focus();
  let current = null;

  function navigate() {
    if (signal.aborted) return;
    const [, path, query] = location.hash.match(/^#\/([^?]*)\??(.*)/) ?? [];
    const name = VIEWS.has(path) ? path : "chat";
    current?.abort();
    current = new AbortController();
    for (const [each, link] of links) link.ariaCurrent = each === name ? "page" : null;
    document.title = `${VIEWS.get(name).title} · Laneway`;
    fill(main, VIEWS.get(name).draw(Object.fromEntries(new URLSearchParams(query)), current.signal));
    (main.querySelector(".first:enabled") ?? main.querySelector("h1")).focus();
  }

  function drawState(reason) {
    const [tone, word] = gateway.online ? ["good", "Connected"] : ["warn", "Reconnecting…"];
    sync(state, [[word, gateway.hello.auth.scope]], ([, scope]) => h(`.${tone}`, h("span.dot"), h("span", h("b", word), h("small", `${scope} token`))));
    for (const [name, { count }] of VIEWS) links.get(name).lastChild.textContent = count?.() ? number(count()) : "";
    const problem = gateway.online
      ? monitor.problem || (monitor.status?.fleet.workers.length === 0 && "No worker is running, so messages wait. Start one with `laneway worker`.")
      : reason && `${reason} Reconnecting; what you see may be out of date.`;
    if (problem || gateway.online) sync(warnings, problem ? [problem] : [], (text) => notice("warn", "info", worded(text)));
  }

  const tools = [
    button("Switch theme", switchTheme, { kind: "quiet", symbol: "theme", iconOnly: true }),
    button("Sign out", signOut, { kind: "quiet", symbol: "leave", iconOnly: true }),
  ];
  fill(
    app,
    h(
      ".shell",
      button("Skip to the content", focusTitle, { kind: "skip" }),
      brand(),
      h("nav.views", { "aria-label": "Views" }, [...links.values()]),
      h(".account", state, tools),
      h(".content", warnings, main),
    ),
  );
  addEventListener("hashchange", navigate, { signal });
  signal.addEventListener("abort", () => current.abort());
  monitor.addEventListener("change", () => drawState(), { signal });
  gateway.on("online", drawState, signal);
  gateway.on("offline", drawState, signal);
  monitor.start(signal);
  drawState();
  navigate();
}
