import { h } from "../lib/dom.js";
import { ago, number, place } from "../lib/format.js";
import { gateway, poll } from "../lib/gateway.js";
import { monitor } from "../lib/monitor.js";
import { button, confirmed, empty, header, pager, scopeNote, section, slot, table, toast, worded } from "../lib/ui.js";

const PAGE = 25;
const REFRESH_MS = 3000;

export function pairing(_params, signal) {
  const [pending, approved] = [slot(), slot()];
  const pages = pager(PAGE, async () => draw());

  async function change(method, params, done) {
    await gateway.call(method, params);
    toast(done);
    await monitor.readPairing();
    head.querySelector("h1").focus();
  }

  const revoke = ({ channel, account, sender }, done) => change("pairing.revoke", { channel, account, sender }, done);

  function decide(request) {
    const { channel, code } = request;
    const name = request.name || request.sender;
    return h(
      ".actions",
      button("Approve", () => change("pairing.approve", { channel, code }, `${name} may now write to the bot.`), { kind: "primary", needs: "pairing.approve" }),
      button("Decline", () => revoke(request, `The request of ${name} is declined.`), { needs: "pairing.revoke" }),
    );
  }

  function takeBack(person) {
    const act = async () =>
      (await confirmed(`Revoke ${person.sender}?`, "Their next message gets a new pairing code instead of an answer.", "Revoke")) &&
      revoke(person, `${person.sender} is no longer approved.`);
    return button("Revoke", act, { needs: "pairing.revoke" });
  }

  const requests = table([
    ["Sender", (request) => [h("bdi", request.name || request.sender), request.name && h("small", request.sender)], "lead"],
    ["Channel", place],
    ["Code", (request) => h("code", request.code)],
    ["Asked", (request) => ago(request.createdAt)],
    ["Expires", (request) => ago(request.expiresAt), "minor"],
    ["Decision", decide, "buttons"],
  ]);
  const people = table([
    ["Sender", (person) => person.sender, "lead"],
    ["Channel", place],
    ["Access", takeBack, "buttons"],
  ]);

  function draw() {
    if (!monitor.pairing) return;
    const { pending: waiting, approved: known } = monitor.pairing;
    const { cursor: start = 0 } = pages.params();
    const page = known.slice(start, start + PAGE);
    pages.update(page.length, start + PAGE < known.length && start + PAGE, `of ${number(known.length)}`);
    pending.show(
      waiting.length
        ? requests(waiting)
        : empty("pairing", "Nobody is waiting", "Write to your bot from a new account. Where `dmPolicy` is `pairing`, it answers with a code, and the request appears here."),
    );
    const none = known.length ? "This page is cleared." : "Nobody has been approved yet. Senders in the config's `allowFrom` need no approval.";
    approved.show(page.length ? people(page) : h("p.muted", worded(none)));
  }

  const head = header("Pairing", "Strangers get a code instead of an answer. Approve those whose code you were told.");
  monitor.follow(draw, signal);
  poll(() => monitor.readPairing(), REFRESH_MS, signal);
  return h(".page", head, scopeNote("pairing.approve", "Approving or revoking"), section("Requests", pending.element), section("Approved", approved.element, pages.element));
}
