// A chart of bills over time: what was spent, with what ClawVM saved or added on top.

import { h, svg } from "./dom.js";

const [HEIGHT, TOP, BOTTOM] = [150, 10, 128];
const KEYS = { spent: "spent either way", saved: "saved by ClawVM", lost: "added by ClawVM" };

/** Each period is a bill with a `label`, and a shorter `tick` for the axis. */
export function trend(periods, { field, name, show, brief }) {
  const most = Math.max(...periods.flatMap((each) => [each.fitted[field], each.whole[field]])) || 1;
  const slots = Math.max(periods.length, 7);
  const x = (index) => `${(100 * index) / slots}%`;
  const y = (value) => BOTTOM - ((BOTTOM - TOP) * value) / most;
  const every = Math.ceil(slots / 7);

  function column({ label, tick, fitted: { [field]: fitted }, whole: { [field]: whole } }, index) {
    const box = (kind, from, upTo) =>
      svg("rect", {
        class: `fill ${kind}`, x: x(index + 0.08), width: x(0.84), y: y(upTo), height: y(from) - y(upTo),
      });
    const least = Math.min(fitted, whole);
    return svg(
      "g",
      {},
      svg("title", {}, `${label}\n${show(fitted)} with ClawVM\n${show(whole)} without`),
      box("spent", 0, least),
      box(fitted > whole ? "lost" : "saved", least, Math.max(fitted, whole)),
      index % every === 0 &&
        svg("text", { x: x(index + 0.5), y: HEIGHT - 6, "text-anchor": "middle" }, tick),
    );
  }

  const grid = [0, most / 2, most].map((value) => [
    svg("line", { class: "grid", x1: 0, x2: "100%", y1: y(value), y2: y(value) }),
    svg("text", { x: -8, y: y(value) + 4, "text-anchor": "end" }, brief(value)),
  ]);
  const drawing = svg("svg", { height: HEIGHT, role: "img", "aria-label": name }, grid, periods.map(column));
  return h("figure", {}, h("figcaption", {}, name), h("div", { class: "chart" }, drawing));
}

export const trendLegend = () =>
  h(
    "ul",
    { class: "legend" },
    Object.entries(KEYS).map(([kind, label]) => h("li", { class: `type ${kind}` }, label)),
  );
