// Stacked columns against the budget. To the keyboard it is a slider that picks the turn.

import { adjust, here } from "./address.js";
import { h, svg } from "./dom.js";
import { counted, dim, number, pageType } from "./widgets.js";

const [HEIGHT, TOP, BOTTOM] = [212, 30, 190];
const STEPS = {
  ArrowLeft: -1, ArrowDown: -1, ArrowRight: 1, ArrowUp: 1, PageDown: -50, PageUp: 50,
  Home: -Infinity, End: Infinity,
};

export function chart({ series, columns }, turn, turns) {
  const most = Math.max(...columns.map((column) => Math.max(column.budget, column.tokens)));
  // Across in percent and down in pixels, so that it fills any width without stretching text.
  const slots = Math.max(columns.length, 24);
  const x = (index) => `${(100 * index) / slots}%`;
  const y = (tokens) => BOTTOM - ((BOTTOM - TOP) * tokens) / most;

  function draw(column, index) {
    let below = 0;
    const stack = column.by_type.map((tokens, type) => {
      below += tokens;
      const box = { x: x(index + 0.08), width: x(0.84), y: y(below), height: BOTTOM - y(tokens) };
      return tokens > 0 && svg("rect", { class: `fill ${series[type]}`, ...box });
    });
    const [middle, budget] = [x(index + 0.5), y(column.budget)];
    const chosen = column.first <= turn && turn <= column.last;
    const mark = (kind, top, d) =>
      svg("svg", { x: middle, y: top, class: "mark" }, svg("path", { class: kind, d }));
    return svg(
      "g",
      { class: chosen ? "column chosen" : "column", onclick: () => adjust({ turn: column.turn }) },
      svg("title", {}, describe(column, series)),
      svg("rect", { class: "lane", x: x(index), width: x(1), y: 0, height: BOTTOM }),
      stack,
      svg("line", { class: "budget", x1: x(index), x2: x(index + 1), y1: budget, y2: budget }),
      chosen && svg("line", { class: "cursor", x1: middle, x2: middle, y1: 0, y2: BOTTOM + 5 }),
      column.repacks > 0 && mark("repack", 17, "M-4.5 0h9L0 8z"),
      column.faults > 0 && mark("fault", 8, "M0-5l5 5-5 5-5-5z"),
      column.refusals > 0 && mark("refusal", 8, "M-4-4l8 8m0-8l-8 8"),
    );
  }

  const levels = [0, 0.25, 0.5, 0.75, 1].map((share) => Math.round(most * share));
  const grid = levels.map((tokens) => [
    svg("line", { class: "grid", x1: 0, x2: "100%", y1: y(tokens), y2: y(tokens) }),
    svg("text", { x: -8, y: y(tokens) + 4, "text-anchor": "end" }, number(tokens)),
  ]);
  const every = [1, 2, 5, 10, 20, 25, 50].find((each) => slots / each <= 10);
  const ticks = columns.map(({ last }, index) => {
    const due = (columns[0].first === columns[0].last ? last : index + 1) % every === 0;
    const at = { x: x(index + 0.5), y: HEIGHT - 4, "text-anchor": "middle" };
    return due && svg("text", at, number(last));
  });

  function onkeydown(event) {
    if (!(event.key in STEPS) || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    // The address is ahead of the drawing while a key repeats.
    const wanted = Number(here().turn ?? turn) + STEPS[event.key];
    adjust({ turn: Math.min(turns, Math.max(1, wanted)) });
  }

  return h(
    "div",
    {
      id: "chart", class: "chart", tabindex: 0, role: "slider", onkeydown,
      "aria-label": "Turn in the chart", "aria-valuemin": 1, "aria-valuemax": turns,
      "aria-valuenow": turn,
    },
    svg("svg", { height: HEIGHT, "aria-hidden": true }, grid, ticks, columns.map(draw)),
  );
}

function describe(column, series) {
  const among = `, the largest of ${number(column.first)}–${number(column.last)}`;
  return [
    `Turn ${number(column.turn)}${column.first < column.last ? among : ""}`,
    `${number(column.tokens)} of ${number(column.budget)} tokens`,
    ...column.by_type.map((tokens, type) => tokens && `${series[type]}: ${number(tokens)}`),
    column.repacks && counted(column.repacks, "repack"),
    column.faults && counted(column.faults, "fault"),
    column.refusals && `${counted(column.refusals, "refusal")} before it`,
  ].filter(Boolean).join("\n");
}

/** With the chosen turn's tokens. */
export const legend = (byType, { columns }) =>
  h(
    "ul",
    { class: "legend" },
    Object.entries(byType).map(([type, tokens]) =>
      h("li", {}, pageType(type), " ", dim(number(tokens))),
    ),
    ["budget", "repack", "fault"].map((name) => h("li", { class: `key ${name}` }, name)),
    columns.some((column) => column.refusals) && h("li", { class: "key refusal" }, "refusal"),
  );
