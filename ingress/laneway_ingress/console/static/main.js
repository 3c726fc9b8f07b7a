// Shows the sign-in form or the console, according to what the gateway makes of the token.

import { fill } from "./lib/dom.js";
import { gateway } from "./lib/gateway.js";
import { shell } from "./shell.js";
import { connecting, signIn } from "./views/sign-in.js";

// The token lasts as long as the tab. No address may carry it: a browser records one before any script can change it.
const TOKEN = "laneway.token";
const app = document.getElementById("app");
let signedIn = null;

function leave() {
  gateway.close();
  signedIn?.abort();
  signedIn = null;
}

function enter(token) {
  leave();
  sessionStorage.setItem(TOKEN, token);
  fill(app, connecting(""));
  gateway.open(token);
}

function askForToken(problem) {
  leave();
  sessionStorage.removeItem(TOKEN);
  document.title = "Sign in · Laneway";
  fill(app, signIn(problem, enter)).querySelector("#token").focus();
}

gateway.on("refused", askForToken);
gateway.on("offline", (reason) => signedIn || fill(app, connecting(reason, () => askForToken(""))));
gateway.on("online", () => {
  if (signedIn) return;
  signedIn = new AbortController();
  shell(app, () => askForToken(""), signedIn.signal);
});

const stored = sessionStorage.getItem(TOKEN);
if (stored) enter(stored);
else askForToken("");
