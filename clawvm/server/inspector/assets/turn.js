// A session's turns: the chart, the chosen turn, and a tab that looks into it.

import { adjust, changed } from "./address.js";
import { chart, legend } from "./chart.js";
import { h } from "./dom.js";
import { notices, refusal } from "./notices.js";
import { pageTab } from "./page.js";
import { pageLink, pagesTab } from "./pages.js";
import { requestTab } from "./request.js";
import { badge, bar, card, choices, dim, empty, number, step, when } from "./widgets.js";

const SPANS = [50, 200, 2000];
const ALL = 1e9;
const TABS = {
  sent: "In the window",
  out: "Paged out",
  changed: "What changed",
  request: "Exact request",
};

export async function turnCards(place, span, about) {
  if (!about.turn) {
    const stored = await tab({ ...place, view: "pending" }, about);
    return [notices(about), card(empty("This session has no turns yet."), stored)];
  }
  const at = { view: "sent", ...place, turn: about.turn.number };
  return [
    notices(about),
    card(
      bar(h("h2", {}, "Tokens per turn"), zoom(about.turns, span)),
      chart(about.chart, at.turn, about.turns),
      legend(about.turn.by_type, about.chart),
    ),
    card(
      stepper(about.turn, about.turns),
      figures(about.turn),
      problems(about.turn),
      tabs(at.view, about.pending),
      await tab(at, about),
    ),
  ];
}

function tabs(view, pending) {
  const later = (pending > 0 || view === "pending") && {
    pending: `After the last turn (${number(pending)})`,
  };
  const link = ([key, label]) => [key, label, changed({ view: key, page: null, part: null })];
  return choices("Turn", "tabs", view, Object.entries({ ...TABS, ...later }).map(link));
}

/** If it fails, the chart stays, to go on from there. */
function tab(at, about) {
  const draw = at.page ? pageTab : at.view === "request" ? requestTab : pagesTab;
  return draw(at, about.sent).catch((error) => {
    if (error.name === "AbortError") throw error;
    return empty(error.message);
  });
}

function zoom(turns, span) {
  const spans = SPANS.filter((each) => each < turns);
  const options = spans.map((each) => [each, `${number(each)} turns`, changed({ span: each })]);
  const all = [ALL, "All", changed({ span: ALL })];
  return spans.length > 0 && choices("Zoom", "segments", span < turns ? span : ALL, [...options, all]);
}

function stepper(turn, turns) {
  const go = (target) => target >= 1 && target <= turns && changed({ turn: target });
  const pair = (noun, previous, next) =>
    h(
      "span",
      { class: "pair" },
      step(`previous-${noun}`, "‹", go(previous), `Previous ${noun}`),
      dim(noun),
      step(`next-${noun}`, "›", go(next), `Next ${noun}`),
    );
  const input = h("input", {
    id: "turn", type: "number", min: 1, max: turns, required: true, value: turn.number,
    "aria-label": "Turn",
    onchange: ({ target }) => target.reportValidity() && adjust({ turn: target.valueAsNumber }),
  });
  return bar(
    h("h2", {}, "Turn ", input, dim(` of ${number(turns)} · ${when(turn.at)}`)),
    pair("turn", turn.number - 1, turn.number + 1),
    ["repack", "fault", ...(turn.previous.refusal || turn.next.refusal ? ["refusal"] : [])].map(
      (noun) => pair(noun, turn.previous[noun], turn.next[noun]),
    ),
  );
}

function figures(turn) {
  const share = (part, whole) => `${Math.floor((100 * part) / whole)}%`;
  const figure = (name, value, note) =>
    h("div", {}, h("dt", {}, name), h("dd", {}, h("b", {}, value), " ", dim(note)));
  return h(
    "dl",
    { class: "figures" },
    figure("Tokens", number(turn.tokens), `${share(turn.tokens, turn.budget)} of ${number(turn.budget)}`),
    figure("Since the turn before", `${turn.growth < 0 ? "−" : "+"}${number(Math.abs(turn.growth))}`),
    figure("Cached prefix", share(turn.cached_tokens, turn.tokens), turn.cache_break && `broken by ${turn.cache_break}`),
    figure("Repack", turn.repack ?? "no"),
    figure("Trace", ...trace(turn.trace)),
  );
}

function trace(found) {
  if (!found) return [dim("not traced")];
  if (!found.url) return [h("code", {}, found.id), "Set CLAWVM_TRACE_URL for a link."];
  return [h("a", { href: found.url, target: "_blank", rel: "noreferrer" }, "Open trace ↗")];
}

function problems({ faults, rejected, refused }) {
  const lines = [
    ...(refused ? [refusal(refused, "Before this turn")] : []),
    ...faults.map((each) => [badge(each.kind, "bad"), " ", pageLink(each.page), ` ${each.cause}`]),
    ...rejected.map((each) => [
      badge(each.code, "warn"),
      ` The ${each.by}’s ${each.op} of ${each.scope}:${each.page} was rejected.`,
    ]),
  ];
  return lines.length > 0 && h("ul", { class: "problems" }, lines.map((line) => h("li", {}, line)));
}
