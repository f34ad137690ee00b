// One session: the chart, the chosen turn, and a tab that looks into it.

import { adjust, changed, to } from "./address.js";
import { get } from "./api.js";
import { chart, legend } from "./chart.js";
import { h } from "./dom.js";
import { memoryPanels } from "./memory.js";
import { pageLink, pagesTab, resolutionsTab } from "./pages.js";
import { requestTab } from "./request.js";
import {
  badge, bar, card, choices, counted, dim, empty, heading, number, step, when,
} from "./widgets.js";

const SPANS = [50, 200, 2000];
const USUAL_SPAN = 200;
const ALL = 1e9;
const TABS = {
  sent: "In the window",
  out: "Paged out",
  changed: "What changed",
  request: "Exact request",
};

export async function sessionView(place, _, showMeanwhile) {
  const span = Number(place.span ?? USUAL_SPAN);
  const { session, turn, view, page, offset } = place;
  if (!(turn || view || page || offset)) {
    const firstView = await get("first-view", { session, span });
    if (firstView) showMeanwhile(await draw(place, span, firstView));
  }
  return draw(place, span, await get("overview", { session, turn, span }));
}

async function draw(place, span, about) {
  const { view = "sent" } = place;
  if (view === "memory") {
    return [title(place, about), await memoryPanels(place, about.user)];
  }
  if (!about.turn) return [title(place, about), card(empty("This session has no turns yet."))];
  const at = { ...place, view, turn: about.turn.number };
  const tab = view === "request" ? requestTab : at.page ? resolutionsTab : pagesTab;
  const tabs = Object.entries(TABS).map(([key, label]) => [
    key, label, changed({ view: key, page: null, turn: at.turn }),
  ]);
  return [
    title(place, about),
    card(
      bar(h("h2", {}, "Tokens per turn"), zoom(about.turns, span)),
      chart(about.chart, at.turn, about.turns),
      legend(about.turn.by_type),
    ),
    card(
      stepper(about.turn, about.turns),
      figures(about.turn),
      problems(about.turn),
      choices("Turn", "tabs", view, tabs),
      // A page may be newer than the turn. The chart stays, to go on from there.
      await tab(at, about.sent).catch((error) => empty(error.message)),
    ),
  ];
}

function title({ session, view, turn, span }, about) {
  const facts = [
    about.user && `owner ${about.user}`,
    about.format,
    ...["turn", "page", "repack", "fault"]
      .filter((noun) => `${noun}s` in about)
      .map((noun) => counted(about[`${noun}s`], noun)),
    about.sent && "reading the earlier turns…",
    about.closed && "closed",
  ];
  return h(
    "div",
    { class: "title" },
    heading(session),
    dim(facts.filter(Boolean).join(" · ")),
    choices("Session", "segments", view === "memory" ? view : "turns", [
      ["turns", "Turns", to({ session, turn, span })],
      ["memory", "Memory", to({ session, turn, span, view: "memory" })],
    ]),
  );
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
    ["repack", "fault"].map((noun) => pair(noun, turn.previous[noun], turn.next[noun])),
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

function problems({ faults, rejected }) {
  const lines = [
    ...faults.map((each) => [badge(each.kind, "bad"), " ", pageLink(each.page), ` ${each.cause}`]),
    ...rejected.map((each) => [
      badge(each.code, "warn"),
      ` The ${each.by}’s ${each.op} of ${each.scope}:${each.page} was rejected.`,
    ]),
  ];
  return lines.length > 0 && h("ul", { class: "problems" }, lines.map((line) => h("li", {}, line)));
}
