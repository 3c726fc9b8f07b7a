import { h, sync } from "../lib/dom.js";
import { ago, number, place, plural } from "../lib/format.js";
import { gateway, poll } from "../lib/gateway.js";
import { monitor } from "../lib/monitor.js";
import { badge, button, confirmed, empty, header, pager, route, scopeNote, slot, toast } from "../lib/ui.js";

const PAGE = 25;
const REFRESH_MS = 5000;
const KINDS = { send: "Not sent", turn: "Turn crashed", receipt: "Not delivered" };

export function deadLetters(_params, signal) {
  const found = slot();
  const list = h(".card.letters");
  const pages = pager(PAGE, load);

  async function settle(method, choice, verb) {
    const { done, skipped } = await gateway.call(method, choice);
    const left = skipped.length ? ` ${number(skipped.length)} skipped: ${skipped[0].reason}` : "";
    toast(`${verb} ${plural(done, "dead letter")}.${left}`, left ? "warn" : "good");
    if (choice.all) pages.reset();
    await Promise.all([load(), monitor.readStatus()]);
    if (document.activeElement === document.body) head.querySelector("h1").focus();
  }

  const retry = (label, choice) =>
    button(label, () => settle("deadLetters.retry", choice, "Retried"), { symbol: "retry", needs: "deadLetters.retry" });

  function drop(label, choice) {
    const question = choice.all ? "Drop all dead letters?" : "Drop this dead letter?";
    const act = async () =>
      (await confirmed(question, "What is dropped is never sent, and cannot be brought back.", label)) &&
      settle("deadLetters.drop", choice, "Dropped");
    return button(label, act, { needs: "deadLetters.drop" });
  }

  const drawLetter = (letter) =>
    h(
      "article.letter",
      h(
        "div",
        h("header", badge(KINDS[letter.kind], "bad"), h("b", letter.cause)),
        letter.excerpt && h("blockquote", { dir: "auto" }, letter.excerpt),
        h(
          "footer",
          h("span", `${place(letter)} `, h("code", letter.chat)),
          ago(letter.at),
          letter.session && [
            h("a", { href: route("sessions", { key: letter.session }) }, "Session"),
            h("a", { href: route("traces", { q: letter.session }) }, "Trace"),
          ],
        ),
      ),
      h(".actions", letter.retryable && retry("Retry", { ids: [letter.id] }), drop("Drop", { ids: [letter.id] })),
    );

  function load() {
    return found.load("deadLetters.list", pages.params(), ({ letters, total, nextCursor }) => {
      pages.update(letters.length, nextCursor, `of ${number(total)}`);
      all.hidden = !total;
      if (letters.length) return sync(list, letters, drawLetter);
      return total
        ? empty("check", "This page is cleared", "Newer dead letters are on the pages before it.")
        : empty("check", "No dead letters", "A reply that a platform refuses for good, or a turn that crashes its worker, waits here for you to retry or drop it.");
    });
  }

  const all = h(".actions", { hidden: true }, retry("Retry all", { all: true }), drop("Drop all", { all: true }));
  const head = header("Dead letters", "Replies and turns that Laneway gave up on. Fix the cause, then retry.", all);
  poll(load, REFRESH_MS, signal);
  return h(".page", head, scopeNote("deadLetters.retry", "Retrying or dropping"), found.element, pages.element);
}
