// Shows the sign-in form or the console, according to what the gateway makes of the token.

import { fill } from "./lib/dom.js";
import { gateway } from "./lib/gateway.js";
import { forgetToken, storeToken, storedToken, takeToken } from "./lib/token.js";
import { shell } from "./shell.js";
import { connecting, signIn } from "./views/sign-in.js";

const app = document.getElementById("app");
let signedIn = null;

function leave() {
  gateway.close();
  signedIn?.abort();
  signedIn = null;
}

function enter(token) {
  leave();
  storeToken(token);
  fill(app, connecting(""));
  gateway.open(token);
}

function askForToken(problem) {
  leave();
  forgetToken();
  document.title = "Sign in · Laneway";
  fill(app, signIn(problem, enter)).querySelector("input").focus();
}

gateway.on("refused", askForToken);
gateway.on("offline", (reason) => signedIn || fill(app, connecting(reason, () => askForToken(""))));
gateway.on("online", () => {
  if (signedIn) return;
  signedIn = new AbortController();
  shell(app, () => askForToken(""), signedIn.signal);
});
addEventListener("hashchange", () => takeToken() && enter(storedToken()));

if (storedToken()) enter(storedToken());
else askForToken("");
