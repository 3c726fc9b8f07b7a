// Sends one message and prints the reply as it grows.
//   LANEWAY_TOKEN=... node chat.mjs "Hello"      (Node 22; Node 20.10 with --experimental-websocket)
import { randomUUID } from "node:crypto";

const url = (process.env.LANEWAY_URL ?? "http://127.0.0.1:18789").replace(/^http/, "ws");
const sessionKey = "node-example";
const runId = randomUUID();
const socket = new WebSocket(url);
let shown = "";
process.exitCode = 1; // until the reply is whole

const request = (method, params) => socket.send(JSON.stringify({ type: "req", id: method, method, params }));

function fail(why) {
  console.error(why);
  socket.close();
}

socket.onerror = () => console.error(`No gateway answers at ${url}.`);

socket.onopen = () =>
  request("connect", {
    minProtocol: 3,
    maxProtocol: 3,
    client: { id: "node-example", version: "1", platform: process.platform, mode: "cli" },
    auth: { token: process.env.LANEWAY_TOKEN },
    sessionKeys: [sessionKey],
  });

socket.onmessage = ({ data }) => {
  const { type, id, ok, error, event, payload } = JSON.parse(data);
  if (type === "res" && !ok) return fail(error.message);
  if (id === "connect") return request("chat.send", { sessionKey, message: process.argv[2], idempotencyKey: runId });
  if (event !== "chat" || payload.runId !== runId) return;
  if (payload.state === "error" || payload.state === "aborted") return fail(payload.errorMessage ?? "Aborted.");

  const text = payload.message?.content[0].text ?? ""; // all of it so far
  process.stdout.write(text.slice(shown.length));
  shown = text;
  if (payload.state === "final") {
    console.log();
    process.exitCode = 0;
    socket.close();
  }
};
