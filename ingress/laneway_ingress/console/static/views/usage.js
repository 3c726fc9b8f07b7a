import { h, sync } from "../lib/dom.js";
import { ago, capital, dollars, moment, number } from "../lib/format.js";
import { poll } from "../lib/gateway.js";
import { icon } from "../lib/icons.js";
import { empty, header, meter, notice, section, slot, table } from "../lib/ui.js";

const REFRESH_MS = 10e3;

const toneOf = (percent) => (percent <= 10 ? "bad" : percent <= 25 ? "warn" : "good");
const known = (value, show = number) => (value == null ? h("span.muted", { title: "The provider does not report this." }, "–") : show(value));

const drawWindow = ({ label, percentLeft, resetAt }) =>
  h(
    ".window",
    h("span", capital(label), resetAt > Date.now() && h("small", " resets ", ago(resetAt))),
    h("span", `${Math.round(percentLeft)}%`),
    meter(percentLeft / 100, `${label} left`, toneOf(percentLeft)),
  );

function drawProvider({ provider, displayName, updatedAt, percentLeft, balance, windows, error }) {
  const id = `quota-${encodeURIComponent(provider)}`;
  const money = balance && `${balance.amount.toFixed(2)} ${balance.currency}`;
  const amount = percentLeft == null ? money : `${Math.round(percentLeft)}%`;
  return h(
    "article.card.provider",
    h("h3", displayName),
    h(
      ".quota",
      { tabindex: 0, "aria-describedby": id },
      amount ? [h("b", amount), " left"] : h("b.muted", "Unknown"),
      icon("info"),
      h(".tooltip", { id, role: "tooltip" }, h("b", displayName), h("br"), `Updated ${moment(updatedAt)}`),
    ),
    windows.map(drawWindow),
    money && percentLeft != null && h("p.muted", `Balance: ${money}`),
    error && notice("warn", "info", error),
  );
}

export function usage(_params, signal) {
  const found = slot();
  const [providers, models, cards] = [slot(), slot(), h(".providers")];
  const both = h(".stack.wide", section("Quota left", providers.element), section("Tokens by model", models.element));
  const tokens = table([
    ["Model", (row) => [row.model || row.provider, row.model && h("small", row.provider)], "lead"],
    ["Input", (row) => known(row.input), "figures"],
    ["Output", (row) => known(row.output), "figures"],
    ["Cache read", (row) => known(row.cacheRead), "figures"],
    ["Cache write", (row) => known(row.cacheWrite), "figures"],
    ["Cost", (row) => known(row.cost, dollars), "figures"],
  ]);

  function draw(result) {
    providers.show(
      result.providers.length
        ? sync(cards, result.providers, drawProvider)
        : empty("usage", "No provider has reported a quota", "It appears after the first reply from a provider that sends rate-limit headers or has a usage endpoint."),
    );
    models.show(
      result.models.length
        ? tokens(result.models)
        : empty("chat", "No tokens used yet", "Set `OPENAI_API_KEY` or `ANTHROPIC_API_KEY`, and send a message in the chat."),
    );
    return both;
  }

  poll(() => found.load("usage.status", {}, draw), REFRESH_MS, signal);
  return h(".page", header("Usage", "What the providers report, across the fleet. Nothing is estimated."), found.element);
}
