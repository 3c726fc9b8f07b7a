// What is known of one session: its transcript, what this page has sent, and the reply that is being written.

import { gateway } from "./gateway.js";
import { parse } from "./markdown.js";

const PAGE = 50;

const textOf = (message) => message?.content.map((part) => part.text).join("") ?? "";
const same = (one, other) => JSON.stringify(one) === JSON.stringify(other);
const entry = ({ content, ...rest }) => ({ ...rest, text: textOf({ content }) });

export class Conversation {
  loaded = false;
  hasMore = false;
  /** The reply under way: `{runId, text, typing, tools, reasoning}`. */
  live = null;
  #sessionId;
  #stored = [];
  /** What no transcript keeps: commands, their answers, and messages that were dropped. */
  #asides = [];
  /** By run id. A transcript gets a message only with its reply. */
  #sent = new Map();
  #work = Promise.resolve();
  #newestText = "";

  /** `changed` is called after every change, and `ended` with the text of each finished reply. */
  constructor(sessionKey, { changed, ended, failed }, signal) {
    Object.assign(this, { sessionKey, changed, ended, failed });
    const on = (event, listener) =>
      gateway.on(event, (payload) => payload.sessionKey === sessionKey && listener(payload), signal);
    on("chat", (event) => (event.state === "delta" ? this.#grow(event) : this.#onEnd(event)));
    on("typing", ({ runId, typing }) => this.#inTurn(() => (typing || this.live) && this.#set(runId, { typing })));
    on("agent", (event) => event.stream !== "assistant" && this.#onStep(event));
    gateway.on("online", () => this.#catchUp(), signal);
    gateway.watch(sessionKey, signal);
  }

  get busy() {
    return Boolean(this.live || this.#sent.size);
  }

  /** In the order of the transcript, with the asides where their time puts them. */
  get messages() {
    const all = [...this.#stored];
    for (const aside of this.#asides) {
      all.splice(all.findLastIndex((message) => message.timestamp <= aside.timestamp) + 1, 0, aside);
    }
    return all;
  }

  /** Those that the live reply answers, and those that wait behind it. */
  get unanswered() {
    const sent = [...this.#sent].map(([runId, message]) => ({ ...message, runId }));
    const split = this.live ? sent.findIndex(({ runId }) => runId === this.live.runId) + 1 : sent.length;
    return [sent.slice(0, split), sent.slice(split)];
  }

  refresh() {
    return this.#inTurn(() => this.#readLatest());
  }

  loadEarlier() {
    return this.#inTurn(async () => {
      await this.#readLatest(); // the offset counts from the newest
      const page = await this.#read(this.#stored.length);
      this.#stored = [...page.messages, ...this.#stored];
      this.hasMore = page.hasMore;
    });
  }

  async send(text, runId) {
    this.#sent.set(runId, { role: "user", text, timestamp: Date.now() });
    this.changed();
    try {
      const { status } = await gateway.call("chat.send", { sessionKey: this.sessionKey, message: text, idempotencyKey: runId });
      if (status !== "started") this.#askAbout(runId);
    } catch (error) {
      this.#sent.delete(runId);
      this.changed();
      throw error;
    }
  }

  stop() {
    return gateway.call("chat.abort", { sessionKey: this.sessionKey });
  }

  /** One step at a time, so that a slow answer never overwrites a newer one. */
  #inTurn(step) {
    this.#work = this.#work
      .then(step)
      .catch((error) => gateway.online && this.failed(error))
      .then(() => this.changed());
    return this.#work;
  }

  async #read(offset) {
    const page = await gateway.call("chat.history", { sessionKey: this.sessionKey, limit: PAGE, offset });
    const messages = page.messages.map(entry);
    await Promise.all(messages.filter(({ role }) => role === "assistant").map(({ text }) => parse(text)));
    return { ...page, messages };
  }

  async #readLatest() {
    const { sessionId, messages, hasMore } = await this.#read(0);
    if (this.#sessionId && sessionId !== this.#sessionId) [this.#stored, this.#asides] = [[], []];
    const overlap = this.#stored.findIndex((message) => same(message, messages[0]));
    if (overlap <= 0) this.hasMore = hasMore;
    this.#stored = [...this.#stored.slice(0, Math.max(overlap, 0)), ...messages];
    this.#sessionId = sessionId;
    this.loaded = true;
  }

  #onStep({ runId, stream, data }) {
    this.#inTurn(() => {
      if (stream === "lifecycle" && data.phase === "start") this.#set(runId, { text: "" });
      if (stream === "thinking") this.#set(runId, { reasoning: data.text });
      if (stream === "tool") this.#set(runId, { tools: { ...this.live?.tools, [data.toolCallId || data.name]: data } });
    });
  }

  /** Each delta holds the whole text, so those that a newer one has overtaken are skipped. */
  #grow({ runId, message }) {
    const text = (this.#newestText = textOf(message));
    this.#inTurn(() => text === this.#newestText && parse(text).then(() => this.#set(runId, { text })));
  }

  #set(runId, fields) {
    const begun = this.live?.runId === runId ? this.live : { runId, text: "", typing: false, tools: {}, reasoning: "" };
    this.live = { ...begun, ...fields };
  }

  #onEnd({ runId, seq, state, message, errorMessage, mergedInto }) {
    const text = mergedInto ? "" : (errorMessage ?? textOf(message));
    this.#end(runId, { text, at: message?.timestamp, ran: seq > 0, aborted: state === "aborted" });
  }

  /** `ran` is false if no worker announced the end. */
  #end(runId, { text, at, ran, aborted }) {
    this.#inTurn(async () => {
      await Promise.all([parse(text), this.#readLatest()]);
      const sent = this.#sent.get(runId);
      const isStored = this.#stored.some((each) => each.role === "assistant" && each.text === text);
      if (sent && !ran && (aborted || (text && !isStored))) {
        const timestamp = at ?? this.messages.at(-1)?.timestamp ?? sent.timestamp;
        this.#asides.push({ ...sent, timestamp, dropped: aborted });
        if (!aborted) this.#asides.push({ role: "command", text, timestamp });
      }
      this.#sent.delete(runId);
      if (this.live?.runId === runId) this.live = null;
      if (text) this.ended(text);
    });
  }

  async #askAbout(runId) {
    const run = await gateway.call("agent.wait", { runId, timeoutMs: 0 }).catch(() => null);
    if (!run?.endedAt && !run?.error) return;
    this.#end(runId, { text: run.result?.text ?? "", at: run.endedAt, ran: Boolean(run.startedAt), aborted: run.status === "aborted" });
  }

  /** Events were lost while the connection was down. A run that still goes on shows again with its next one. */
  #catchUp() {
    this.#inTurn(() => {
      if (!this.#sent.has(this.live?.runId)) this.live = null;
      return this.#readLatest();
    });
    for (const runId of this.#sent.keys()) this.#askAbout(runId);
  }
}
