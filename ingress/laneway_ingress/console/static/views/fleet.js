import { chart } from "../lib/chart.js";
import { fill, h, sync } from "../lib/dom.js";
import { ago, bytes, capital, duration, number, place, plural } from "../lib/format.js";
import { monitor } from "../lib/monitor.js";
import { badge, empty, header, meter, route, section, slot, table } from "../lib/ui.js";

const RATE_MS = 10e3;
const BRIDGE_TONES = { connected: "good", connecting: "warn", failing: "bad", down: "bad" };

const sum = (items, field) => items.reduce((total, item) => total + item[field], 0);

/** Turns a minute at each point, over the seconds before it. The first point has none. */
function rates(points) {
  return points.slice(1).map(([at, turns], index) => {
    const [since, before] = points.find(([earlier]) => earlier >= Math.min(at - RATE_MS, points[index][0]));
    return [at, Math.round((Math.max(0, turns - before) * 60e3) / (at - since))];
  });
}

function tiles({ workers, lanes, queues, sessions, parkedOutboxes, deadLetters, memoryBytes, maxMemoryBytes }) {
  const due = sum(queues, "due");
  const oldest = Math.max(0, ...queues.map((queue) => queue.oldestWaitMs));
  return [
    { label: "Turns", value: number(sum(lanes, "turns")), note: "finished so far", href: route("traces") },
    { label: "Sessions", value: number(sessions), note: "stored", href: route("sessions") },
    { label: "Jobs due", value: number(due), note: due ? `oldest for ${duration(oldest)}` : "none is waiting", tone: due && !workers.length && "bad" },
    { label: "Parked outboxes", value: number(parkedOutboxes), note: "held for a later try", tone: parkedOutboxes && "warn" },
    { label: "Dead letters", value: number(deadLetters), note: "given up", tone: deadLetters && "bad", href: route("dead-letters") },
    { label: "Redis memory", value: bytes(memoryBytes), note: maxMemoryBytes ? `of ${bytes(maxMemoryBytes)}` : "no limit set" },
  ];
}

const drawTile = ({ label, value, note, tone, href }) =>
  h(`${href ? "a" : "div"}.card.tile`, { href, class: tone || null }, h("span.muted", label), h("b", value), h("small", note));

function drawLane({ name, size, running, waiting, turns }) {
  const series = (field) => monitor.samples.map(({ ts, lanes }) => [ts, lanes.find((lane) => lane.name === name)?.[field] ?? 0]);
  function figure(label, points, show, tone, ceiling) {
    const peak = Math.max(0, ...points.map(([, value]) => value));
    return h(
      "figure",
      h("figcaption", h("span.muted", label), h("b", points.length ? show(points.at(-1)[1]) : "–"), peak > 0 && h("small", `peak ${show(peak)}`)),
      chart(points, `${label} in ${name}`, tone, ceiling),
    );
  }
  const state = waiting && running >= size ? badge("Full", "warn") : running ? badge("Working", "good") : badge("Idle");
  return h(
    "article.card.lane",
    { "aria-label": `Lane ${name}` },
    h("header", h("h3", name), state, h("small", `${plural(size, "slot")} · ${plural(turns, "turn")}`)),
    figure("Running", series("running"), number, "good", size),
    figure("Waiting", series("waiting"), number, "warn"),
    figure("Oldest wait", series("oldestWaitMs"), (ms) => (ms ? duration(ms) : "0 s"), "warn"),
    figure("Turns a minute", rates(series("turns")), number, "info"),
  );
}

export function fleet(_params, signal) {
  const [summary, lanes, workers, channels] = [h(".tiles"), h(".stack"), slot(), slot()];
  const workerTable = table([
    ["Worker", (worker) => h("code", worker.id), "lead"],
    ["State", (worker) => (worker.draining ? badge("Draining", "warn") : badge("Running", "good"))],
    ["Jobs", ({ running, slots }) => h(".gauge", meter(running / slots, "Slots in use"), `${number(running)} of ${number(slots)}`)],
    ["Started", (worker) => ago(worker.startedAt)],
    ["Version", (worker) => worker.version],
  ]);
  const channelTable = table([
    ["Channel", (account) => [place(account), !place(account).startsWith(account.label) && h("small", account.label)], "lead"],
    ["Receives by", ({ bridge }) => (bridge ? badge(`Bridge: ${bridge.state}`, BRIDGE_TONES[bridge.state]) : badge("Webhook"))],
    ["Bridge held by", ({ bridge }) => (bridge?.owner ? h("code", bridge.owner) : "–")],
    ["Direct chats", (account) => capital(account.dmPolicy)],
  ]);

  monitor.follow(({ accounts, fleet: now }) => {
    const bridgeOf = ({ channel, account }) => now.bridges.find((each) => each.channel === channel && each.account === account);
    sync(summary, tiles(now), drawTile);
    fill(lanes, now.lanes.map(drawLane));
    workers.show(
      now.workers.length
        ? workerTable(now.workers.map(({ seenAt, ...worker }) => worker))
        : empty("fleet", "No worker is running", "Messages are kept until one takes them. Start one with `laneway worker`."),
    );
    channels.show(
      accounts.length
        ? channelTable(accounts.map((account) => ({ ...account, bridge: bridgeOf(account) })))
        : empty("chat", "No channel is set up", "Put `TELEGRAM_BOT_TOKEN` in `.env` and start again, or write a config with `laneway init`."),
    );
  }, signal);

  return h(
    ".page",
    header("Fleet", "Live across all replicas. The charts show up to the last two minutes."),
    summary,
    section("Lanes", lanes),
    section("Workers", workers.element),
    section("Channels", channels.element),
  );
}
