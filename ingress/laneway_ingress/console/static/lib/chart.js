import { svg } from "./dom.js";
import { WINDOW_MS } from "./monitor.js";

const [WIDTH, HEIGHT, TOP] = [240, 48, 3];
const SHORTEST_MS = 10e3;

/** An area chart of `[time, value]` points from 0 up to the peak or `ceiling`. It spans what has been seen so far. */
export function chart(points, label, tone, ceiling = 0) {
  const element = svg(`svg.chart.${tone}`, { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, preserveAspectRatio: "none", role: "img" }, svg("title", label));
  if (points.length < 2) return element;
  const end = points.at(-1)[0];
  const span = Math.min(WINDOW_MS, Math.max(SHORTEST_MS, end - points[0][0]));
  const peak = Math.max(ceiling, ...points.map(([, value]) => value)) || 1;
  const x = (at) => (WIDTH * (1 - (end - at) / span)).toFixed(1);
  const y = (value) => (HEIGHT - 1 - ((HEIGHT - TOP) * value) / peak).toFixed(1);
  const line = `M${points.map(([at, value]) => `${x(at)} ${y(value)}`).join("L")}`;
  element.append(svg("path.area", { d: `${line}V${HEIGHT}H${x(points[0][0])}z` }), svg("path.stroke", { d: line }));
  return element;
}
