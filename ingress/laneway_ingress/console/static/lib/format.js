// Numbers and times in the viewer's locale and time zone.

import { h } from "./dom.js";

const numbers = (options) => new Intl.NumberFormat(undefined, options).format;
const dates = (options) => new Intl.DateTimeFormat(undefined, options).format;

export const number = numbers({ maximumFractionDigits: 1 });
export const dollars = numbers({ style: "currency", currency: "USD", maximumFractionDigits: 4 });
export const clock = dates({ timeStyle: "short" });
export const day = dates({ dateStyle: "full" });
export const moment = dates({ dateStyle: "medium", timeStyle: "long" });

export const plural = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
export const capital = (word) => word.charAt(0).toUpperCase() + word.slice(1);
export const bytes = (count) => (count < 1e9 ? `${number(count / 1e6)} MB` : `${number(count / 1e9)} GB`);

export function duration(ms) {
  if (ms < 1000) return `${Math.round(ms)} ms`;
  if (ms < 60e3) return `${number(ms / 1000)} s`;
  if (ms < 3600e3) return `${Math.floor(ms / 60e3)} min`;
  return ms < 48 * 3600e3 ? `${Math.floor(ms / 3600e3)} h` : `${Math.floor(ms / 86400e3)} days`;
}

/** A channel, with its account unless that is the default one. */
export function place({ channel, account = "default" }) {
  const name = channel === "whatsapp" ? "WhatsApp" : capital(channel);
  return account === "default" ? name : `${name} (${account})`;
}

function relative(at) {
  const past = Date.now() - at;
  if (Math.abs(past) < 60e3) return past > -2000 ? "just now" : "within a minute";
  return past > 0 ? `${duration(past)} ago` : `in ${duration(-past)}`;
}

export const time = (at, text = clock(at)) => h("time", { datetime: new Date(at).toISOString(), title: moment(at) }, text);

/** "5 min ago" or "in 2 h", kept up to date. */
export function ago(at) {
  const element = time(at, relative(at));
  element.classList.add("relative");
  return element;
}

setInterval(() => {
  for (const each of document.querySelectorAll("time.relative")) each.textContent = relative(Date.parse(each.dateTime));
}, 15e3);
