import { h, sync } from "../lib/dom.js";
import { ago, capital, duration, moment, place, time } from "../lib/format.js";
import { poll } from "../lib/gateway.js";
import { icon } from "../lib/icons.js";
import { badge, button, empty, header, notice, route, searchBox, slot, worded } from "../lib/ui.js";

const [FIRST, MOST] = [15, 50];
const REFRESH_MS = 4000;
const STATUS_TONES = { answered: "good", waiting: "info", refused: "warn", ignored: "neutral", failed: "bad" };
const OUTCOME_TONES = [
  ["bad", /^(dead|failed|error|timeout|crashed|empty)$/],
  ["warn", /^(retry|unknown|plain|paced|parked|purged|interrupted|aborted|refused|pairing|too_|rate_|budget)/],
  ["good", /^(ok|delivered)$/],
];

/** Each bar runs from the step before to this one, so the longest shows where the time went. */
function timeline(steps) {
  const start = steps[0]?.at;
  const share = (ms) => `${(100 * ms) / (steps.at(-1).at - start || 1)}%`;
  const draw = (step, index) => {
    const previous = steps[index - 1]?.at ?? start;
    const bar = h(".bar");
    Object.assign(bar.style, { left: share(previous - start), width: share(step.at - previous) });
    const tone = OUTCOME_TONES.find(([, pattern]) => pattern.test(step.outcome))?.[0] ?? "neutral";
    return h(`li.${tone}`, time(step.at, `+${duration(step.at - start)}`), h("span.dot"), h("span", step.text), h(".track", bar));
  };
  return h("ol.timeline", { "aria-label": "Timeline" }, steps.map(draw));
}

export function traces({ q: query = "" }, signal) {
  const found = slot();
  const list = h(".card.journeys");
  const opened = new Map();
  let limit = FIRST;

  function drawJourney(journey) {
    const sender = journey.username ? `@${journey.username}` : journey.sender.startsWith("gateway") ? "Operator" : journey.sender;
    const ids = { Sender: journey.sender, Chat: journey.chat, Thread: journey.thread, Message: journey.messageId || journey.id };
    return h(
      "details.journey",
      { open: opened.get(journey.id), ontoggle: ({ target }) => opened.set(journey.id, target.open) },
      h(
        "summary",
        { id: `journey-${journey.id}` },
        h("span", badge(capital(journey.status), STATUS_TONES[journey.status])),
        h("span.who", h("bdi", sender), h("small", place(journey))),
        h("span.verdict", journey.summary),
        ago(journey.at),
        icon("next"),
      ),
      h(
        ".story",
        journey.fix && notice("info", "info", h("b", "What to do: "), worded(journey.fix)),
        timeline(journey.steps),
        h(
          "footer",
          h("span", moment(journey.at)),
          Object.entries(ids).map(([name, id]) => id && h("span", `${name} `, h("code", id))),
          journey.session && h("a", { href: route("sessions", { key: journey.session }) }, "Open the session"),
        ),
      ),
    );
  }

  function load() {
    return found.load("traces.find", { query, limit }, ({ journeys, hint = "" }) => {
      more.hidden = journeys.length < limit || limit === MOST;
      if (!journeys.length) {
        return query || hint.includes("are off")
          ? empty("search", "No trace found", hint)
          : empty("traces", "No messages yet", "Each message leaves a trace from its arrival to its delivery.", h("a.button", { href: route("chat") }, "Send one in the chat"));
      }
      if (!opened.size) {
        opened.set(journeys[0].id, true);
        sync(list, []); // or one that is already drawn would stay shut
      }
      return sync(list, journeys, drawJourney);
    });
  }

  function find(text) {
    [query, limit] = [text, FIRST];
    opened.clear();
    load();
  }

  const more = button("Show more", () => ((limit = MOST), load()));
  more.hidden = true;
  // A search can read all traces, so the clock repeats it only while one of its messages still waits.
  poll(load, REFRESH_MS, signal, () => !query || list.querySelector("summary .badge.info"));

  return h(
    ".page",
    header("Traces", "What became of each message, and why.", searchBox("traces", "Sender, session or message id", query, find, signal)),
    found.element,
    h(".actions.centred", more),
  );
}
