// Tokens and money with ClawVM and without: a session's turns, and a tenant's or a user's days.

import { changed, here, to } from "./address.js";
import { get } from "./api.js";
import { PEAK, TOKENS, costMeasure, difference, inWords, saved, sum, sumBy } from "./bills.js";
import { h } from "./dom.js";
import { isBeingTyped } from "./filter.js";
import { unreadable } from "./scan.js";
import { trend, trendLegend } from "./trend.js";
import { bar, card, choices, counted, dim, empty, filter, heading, number, table } from "./widgets.js";

const DAYS = ["7", "30", "90", "365"];
const DAY_MS = 86_400_000;
const LOSSES_SHOWN = 10;
const METHOD =
  "These are estimates of input only. “Without ClawVM” sends the whole history at every turn, " +
  "though an agent might compact it. Both sides get the provider’s discount on the prefix that a " +
  "request shares with the one before, as if its cache never expired.";
const FIXED_RATES =
  " A figure that includes a model with no price is in tokens’ worth, which assumes the same cache " +
  "discount for every model. It may differ from figures in dollars, which use each model’s own.";

const isPriced = (bill) => bill.fitted.dollars !== null;
const gain = (bill) => saved(bill, costMeasure(bill));

export async function savingsCard(session) {
  const { periods, sum: total } = await get("savings", { session, price: here().price });
  const labelled = periods.map(({ first, last, ...bill }) => ({
    ...bill, tick: number(first), label: first === last ? `Turn ${first}` : `Turns ${first}–${last}`,
  }));
  return card(bar(h("h2", {}, "Savings")), comparison(total, labelled, "There are no turns to compare yet."));
}

export async function savingsView({ user, price, days = "30" }, caller, showMeanwhile) {
  const spans = DAYS.map((each) => [each, `${each} days`, changed({ days: each })]);
  const title = () =>
    h(
      "div",
      { class: "title" },
      heading("Savings"),
      bar(!caller.user && filter("user", "Only this user"), choices("Days", "segments", days, spans)),
    );
  const found = { rows: [], unreadable: [] };
  for (let start = ""; start !== null; ) {
    const step = await get("daily-savings", { user, days, price, start });
    found.rows.push(...step.rows);
    found.unreadable.push(...step.unreadable);
    start = step.next;
    const progress = `Adding up… ${number(step.done)} of ${number(step.total)} sessions.`;
    if (start && !isBeingTyped()) showMeanwhile([title(), card(empty(progress))]);
  }
  return [title(), overDays(found, days)];
}

function overDays(found, span) {
  const total = sum(found.rows);
  const days = sumBy(found.rows, "day").sort((a, b) => a.label.localeCompare(b.label));
  const sessions = sumBy(found.rows, "session");
  const losses = sessions.filter((each) => gain(each) < 0);
  // Dollars and tokens cannot be ranked together, so the losses in dollars come first.
  losses.sort((a, b) => isPriced(b) - isPriced(a) || gain(a) - gain(b));
  const link = ({ label }) =>
    h("a", { href: to({ session: label, view: "savings", price: here().price }) }, label);
  const list = (title, first, bills) => card(bar(h("h2", {}, title)), table([first, ...COLUMNS], bills));
  const lossTitle = [
    `ClawVM cost more in ${number(losses.length)} of ${counted(sessions.length, "session")} in these days`,
    losses.length > LOSSES_SHOWN && dim(` · the ${LOSSES_SHOWN} largest losses`),
  ];
  return [
    card(
      bar(h("h2", {}, `The last ${span} days`)),
      comparison(total, everyDay(days), "No turn was taken in these days."),
      unreadable(found),
    ),
    losses.length > 0 && list(lossTitle, ["Session", link, "name"], losses.slice(0, LOSSES_SHOWN)),
    days.length > 0 && list("By day", ["Day (UTC)", (each) => each.label], days.toReversed()),
  ];
}

/** Fill in the days without turns, so that the chart's axis is even. */
function everyDay(days) {
  const periods = [];
  for (let at = Date.parse(days[0]?.label); at <= Date.parse(days.at(-1)?.label); at += DAY_MS) {
    const label = new Date(at).toISOString().slice(0, 10);
    periods.push({ ...(days.find((day) => day.label === label) ?? sum([])), label, tick: label.slice(5) });
  }
  return periods;
}

// Each row has its own measure, so that one model with no price changes no other row.
const COLUMNS = [
  ["Turns", (bill) => number(bill.turns), "number"],
  ["Tokens", (bill) => difference(bill, TOKENS), "number"],
  ["Cost with ClawVM", (bill) => costOf(bill, "fitted"), "number"],
  ["Cost without", (bill) => costOf(bill, "whole"), "number"],
  ["Difference", (bill) => difference(bill, costMeasure(bill)), "number"],
];

function costOf(bill, side) {
  const cost = costMeasure(bill);
  return inWords(cost, bill[side][cost.field]);
}

function comparison(total, periods, whenEmpty) {
  if (!total.turns) return empty(whenEmpty);
  const cost = costMeasure(total);
  const totals = [
    ["Measure", (measure) => measure.name],
    ["With ClawVM", ({ show, field }) => show(total.fitted[field]), "number"],
    ["Without ClawVM", ({ show, field }) => show(total.whole[field]), "number"],
    ["Difference", (measure) => difference(total, measure), "number"],
  ];
  const rounds = total.rounds > 0 &&
    ` ClawVM’s side includes the ${counted(total.rounds, "extra request")} that its memory tools made.`;
  return [
    verdict(total, cost),
    total.unpriced.length > 0 && priceChoice(total),
    table(totals, [TOKENS, cost, PEAK]),
    h("div", { class: "trends" }, trend(periods, TOKENS), trend(periods, cost)),
    trendLegend(),
    h("p", { class: "footnote" }, METHOD, rounds, !isPriced(total) && FIXED_RATES),
  ];
}

function verdict(total, cost) {
  const amount = saved(total, cost);
  const [tone, words] = amount > 0 ? ["gain", "ClawVM saved"] : ["loss", "ClawVM cost an extra"];
  const size = inWords(cost, Math.abs(amount));
  return h(
    "p",
    { class: "verdict" },
    amount ? h("b", { class: tone }, `${words} ${size}`) : "ClawVM made no difference to the cost",
    ` over ${counted(total.turns, "turn")}.`,
  );
}

function priceChoice({ unpriced, fitted }) {
  const { price = "" } = here();
  const named = unpriced.filter(Boolean);
  const causes = [
    named.length < unpriced.length && "There are turns for which no model was recorded.",
    named.length > 0 && `No price is known for ${named.join(", ")}.`,
  ];
  const rate = Number(price.replace("$", ""));
  const basis = Number.isNaN(rate) ? `as ${price}` : `at $${rate} per million input tokens`;
  const outcome =
    fitted.dollars !== null ? `Those turns are priced ${basis}.`
    : price.trim() ? `“${price}” is neither a known model nor a number.`
    : "Name a model or a price to see dollars.";
  return bar(
    dim([...causes.filter(Boolean), outcome].join(" ")),
    filter("price", "Model, or $ per million input tokens"),
  );
}
