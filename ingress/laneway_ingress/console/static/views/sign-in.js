import { h } from "../lib/dom.js";
import { button, notice, worded } from "../lib/ui.js";

export const brand = () => h(".brand", h("img", { src: "console/icon.svg", alt: "" }), "Laneway");

const WORDING = {
  "unauthorized: gateway token mismatch": "The gateway does not know this token.",
  "unauthorized: too many failed tries": "Too many wrong tokens came from this address. Try again in a few minutes.",
};

export function signIn(problem, enter) {
  const input = h("input", { id: "token", type: "password", required: true, autocomplete: "current-password" });
  function onsubmit(event) {
    event.preventDefault();
    enter(input.value.trim());
  }
  return h(
    "main.gate",
    brand(),
    h(
      "form.card",
      { onsubmit },
      h("h1", "Sign in to the console"),
      problem && h("div", { role: "alert" }, notice("bad", "info", WORDING[problem] ?? problem)),
      h("input", { autocomplete: "username", value: "laneway", hidden: true }), // password managers file the token under it
      h("label", { for: "token" }, "Gateway token"),
      input,
      h("button.button.primary", "Sign in"),
      h("p.muted", worded("Paste the token that `laneway up` printed, or your own from `gateway.auth.token` or `LANEWAY_TOKEN`.")),
    ),
  );
}

export function connecting(problem, cancel) {
  const advice = "Trying again. If ingress runs behind a proxy, it must pass on WebSocket upgrades and the `Host` header.";
  return h(
    "main.gate",
    brand(),
    problem
      ? h(".card", { role: "alert" }, h("h1", problem), h("p.muted", worded(advice)), button("Cancel", cancel))
      : h("p.loading.muted", { role: "status" }, "Connecting…"),
  );
}
