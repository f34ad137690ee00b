// Adding up and wording bills. Each has a `fitted` side, with ClawVM, and a `whole` side, without.

import { h } from "./dom.js";
import { number } from "./widgets.js";

const money = (dollars) => {
  const digits = dollars >= 0.1 || dollars === 0 ? 2 : 4;
  return `$${dollars.toLocaleString("en", { minimumFractionDigits: digits, maximumFractionDigits: digits })}`;
};

const brief = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 }).format;

export const TOKENS = { field: "tokens", name: "Input tokens", show: number, brief };
export const PEAK = { ...TOKENS, field: "peak_tokens", name: "Largest request" };
const DOLLARS = { field: "dollars", name: "Input cost", show: money, brief: money };
const WORTH = { ...TOKENS, field: "cost", name: "Input cost, in tokens at the base price" };

export const inWords = (measure, amount) =>
  `${measure.show(amount)}${measure === WORTH ? " tokens’ worth" : ""}`;

/** Cost is in dollars only if every model has a price. */
export const costMeasure = (bill) => (bill.fitted.dollars === null ? WORTH : DOLLARS);

export const saved = (bill, { field }) => bill.whole[field] - bill.fitted[field];

export function sum(bills) {
  const add = (items, field) => items.reduce((total, each) => total + each[field], 0);
  const side = (sides) => ({
    tokens: add(sides, "tokens"),
    cost: add(sides, "cost"),
    peak_tokens: sides.reduce((most, each) => Math.max(most, each.peak_tokens), 0),
    dollars: sides.some((each) => each.dollars === null) ? null : add(sides, "dollars"),
  });
  return {
    turns: add(bills, "turns"),
    rounds: add(bills, "rounds"),
    unpriced: [...new Set(bills.flatMap((each) => each.unpriced))],
    fitted: side(bills.map((each) => each.fitted)),
    whole: side(bills.map((each) => each.whole)),
  };
}

/** One bill for each value of a field, which becomes its label. */
export const sumBy = (bills, field) =>
  [...Map.groupBy(bills, (each) => each[field])].map(([label, some]) => ({ label, ...sum(some) }));

export function difference(bill, measure) {
  const [amount, whole] = [saved(bill, measure), bill.whole[measure.field]];
  if (!amount) return "the same";
  const share = whole ? ` (${number(Math.round((100 * Math.abs(amount)) / whole))}%)` : "";
  const [tone, word] = amount > 0 ? ["gain", "less"] : ["loss", "more"];
  return h("span", { class: tone }, `${measure.show(Math.abs(amount))} ${word}${share}`);
}
