// One WebSocket to whichever ingress answers. It holds no state that another replica would lack.

const PROTOCOL = 3;
const HANDSHAKE_MS = 10e3;
const [FIRST_RETRY_MS, LAST_RETRY_MS] = [250, 5000];
const CLIENT = { id: "laneway-console", version: "1", platform: "web", mode: "ui" };
const OFFLINE = "The gateway is not connected. Try again in a moment.";

/** Events: `online`, `offline` and `refused` (both with the reason), and those of the protocol. */
class Gateway extends EventTarget {
  online = false;
  hello = null;
  #token;
  #socket;
  #timer;
  #retryMs = FIRST_RETRY_MS;
  #calls = new Map();
  #lastId = 0;
  #watched = [];

  open(token) {
    this.close();
    this.#token = token;
    this.#connect();
  }

  close() {
    clearTimeout(this.#timer);
    if (this.#socket) {
      this.#socket.onopen = this.#socket.onmessage = this.#socket.onclose = null;
      this.#socket.close();
    }
    this.online = false;
    for (const call of this.#calls.values()) call.reject(Object.assign(new Error(OFFLINE), { retryable: true }));
    this.#calls.clear();
  }

  call(method, params = {}) {
    return this.online ? this.#request(method, params) : Promise.reject(new Error(OFFLINE));
  }

  on(event, listener, signal) {
    this.addEventListener(event, ({ detail }) => listener(detail), { signal });
  }

  /** Why this token may not call the method, or nothing if it may. */
  refusal(method) {
    if (this.hello.features.methods.includes(method)) return "";
    const needed = /^(chat\.|send$)/.test(method) ? "send" : "admin";
    return `Needs a token with the ${needed} scope. Yours has ${this.hello.auth.scope}.`;
  }

  /** Gets one session's events until the signal aborts. Runs that nobody watches publish nothing. */
  watch(sessionKey, signal) {
    const narrow = (sessionKeys) => {
      this.#watched = sessionKeys;
      this.call("events.watch", { sessionKeys }).catch(() => {}); // the next `connect` carries them too
    };
    signal.addEventListener("abort", () => narrow([]));
    narrow([sessionKey]);
  }

  #emit(event, detail) {
    this.dispatchEvent(new CustomEvent(event, { detail }));
  }

  #connect() {
    const socket = new WebSocket(new URL(".", location.href).href.replace(/^http/, "ws"));
    this.#socket = socket;
    socket.onopen = () => this.#greet();
    socket.onmessage = ({ data }) => this.#receive(JSON.parse(data));
    socket.onclose = () => this.#retry("The gateway cannot be reached.");
    this.#expectFrame();
  }

  async #greet() {
    const [socket, sessionKeys] = [this.#socket, this.#watched];
    const versions = { minProtocol: PROTOCOL, maxProtocol: PROTOCOL };
    try {
      this.hello = await this.#request("connect", { ...versions, client: CLIENT, auth: { token: this.#token }, sessionKeys });
    } catch (error) {
      if (socket.onclose === null) return; // already given up
      if (error.code === "UNAVAILABLE" || (error.retryable && this.hello)) return this.#retry(error.message);
      this.close();
      return this.#emit("refused", error.message);
    }
    this.online = true;
    this.#retryMs = FIRST_RETRY_MS;
    if (sessionKeys !== this.#watched) this.call("events.watch", { sessionKeys: this.#watched }).catch(() => {});
    this.#emit("online");
  }

  #request(method, params) {
    const id = String(++this.#lastId);
    this.#socket.send(JSON.stringify({ type: "req", id, method, params }));
    return new Promise((resolve, reject) => this.#calls.set(id, { resolve, reject }));
  }

  #receive(frame) {
    this.#expectFrame();
    if (frame.type === "event") return this.#emit(frame.event, frame.payload);
    const call = this.#calls.get(frame.id);
    this.#calls.delete(frame.id);
    if (frame.ok) call?.resolve(frame.payload);
    else call?.reject(Object.assign(new Error(), frame.error));
  }

  /** A connection that died without closing, as after a laptop's sleep, shows only in missing ticks. */
  #expectFrame() {
    clearTimeout(this.#timer);
    const patience = this.online ? 2 * this.hello.policy.tickIntervalMs + HANDSHAKE_MS : HANDSHAKE_MS;
    this.#timer = setTimeout(() => this.#retry("The gateway does not answer."), patience);
  }

  #retry(reason) {
    this.close();
    this.#timer = setTimeout(() => this.#connect(), this.#retryMs * (0.5 + Math.random() / 2));
    this.#retryMs = Math.min(2 * this.#retryMs, LAST_RETRY_MS);
    this.#emit("offline", reason);
  }
}

export const gateway = new Gateway();

/** Calls `load` now, after each reconnection, and every `everyMs` if it is `due`: never unseen, nor twice at once. */
export function poll(load, everyMs, signal, due = () => true) {
  let busy = false;
  async function look() {
    if (busy || !gateway.online || document.hidden) return;
    busy = true;
    await load().finally(() => (busy = false));
  }
  const timer = setInterval(() => due() && look(), everyMs);
  signal.addEventListener("abort", () => clearInterval(timer));
  document.addEventListener("visibilitychange", look, { signal });
  gateway.on("online", look, signal);
  look();
}
