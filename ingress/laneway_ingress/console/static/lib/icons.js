import { svg } from "./dom.js";

const ring = (x, y, r) => `M${x - r} ${y}a${r} ${r} 0 1 0 ${2 * r} 0a${r} ${r} 0 1 0 ${-2 * r} 0`;

const PATHS = {
  chat: "M7 4h10a4 4 0 0 1 4 4v5a4 4 0 0 1-4 4h-6l-4.5 3.5V17A4 4 0 0 1 3 13V8a4 4 0 0 1 4-4z",
  fleet: "M3 12h4l3-7.5 4 15 3-7.5h4",
  sessions: `${ring(9, 8, 3.5)}M2.5 20a6.5 6 0 0 1 13 0M16 4.8a3.5 3.5 0 0 1 0 6.4M18.5 15a6 6 0 0 1 3 5`,
  traces: `${ring(6, 6, 2.5)}${ring(6, 18, 2.5)}M6 8.5v7M13 6h8M13 12h5M13 18h8`,
  letters: "M5 5h14a2 2 0 0 1 2 2v10a2 2 0 0 1-2 2H5a2 2 0 0 1-2-2V7a2 2 0 0 1 2-2zM3.5 7.5l8.5 6 8.5-6",
  pairing: `${ring(8, 16, 4)}M11 13l9-9M16 8l3 3`,
  usage: "M5 19a9 9 0 1 1 14 0M12 14l4-5",
  search: `${ring(11, 11, 6.5)}M16 16l4.5 4.5`,
  send: "M12 19V5M6 11l6-6 6 6",
  stop: "M6 6h12v12H6z",
  pause: "M9 6v12M15 6v12",
  play: "M8 5.5v13l10.5-6.5z",
  plus: "M12 5v14M5 12h14",
  close: "M6 6l12 12M18 6L6 18",
  check: "M5 12.5l4.5 4.5L19 7.5",
  back: "M14.5 6l-6 6 6 6",
  next: "M9.5 6l6 6-6 6",
  retry: "M19.5 13A7.5 7.5 0 1 1 18 7.5L20 10M20 4.5V10h-5.5",
  split: "M5 4h14a2 2 0 0 1 2 2v12a2 2 0 0 1-2 2H5a2 2 0 0 1-2-2V6a2 2 0 0 1 2-2zM14 4v16",
  tool: "M5 7l5 5-5 5M13 17h6",
  lock: "M6 11h12v9H6zM8.5 11V8a3.5 3.5 0 0 1 7 0v3",
  info: `${ring(12, 12, 9)}M12 11v5.5M12 7.5v.01`,
  theme: "M20 14.5A8.5 8.5 0 0 1 9.5 4 8.5 8.5 0 1 0 20 14.5z",
  leave: "M10 4H6a2 2 0 0 0-2 2v12a2 2 0 0 0 2 2h4M10 12h10M16 8l4 4-4 4",
};

export const icon = (name) =>
  svg("svg.icon", { viewBox: "0 0 24 24", "aria-hidden": "true" }, svg("path", { d: PATHS[name] }));
