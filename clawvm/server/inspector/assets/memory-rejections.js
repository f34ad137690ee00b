// The table of writes that were rejected.

import { to } from "./address.js";
import { h } from "./dom.js";
import { reasonFor } from "./memory-reasons.js";
import { badge, bar, card, dim, table, when } from "./widgets.js";

const COLUMNS = [
  ["Page", (row) => `${row.scope}:${row.page}`, "name"],
  ["Write", (row) => `${row.op} by the ${row.by}`],
  ["Session", ({ session }) => (session ? h("a", { href: to({ session }) }, session) : dim("–")), "name"],
  ["Reason", (row) => [reasonFor(row), " ", badge(row.code, "bad")], "wrap"],
  ["When", (row) => dim(when(row.at))],
];

export function rejectedWrites(rejected, { session }) {
  const elsewhere = [
    !session && "For all of a model’s, open its session’s Memory.",
    "A request that a token has no right to make is turned away earlier, and is not listed.",
  ];
  return card(
    bar(h("h2", {}, "Rejected writes"), dim(elsewhere.filter(Boolean).join(" "))),
    table(COLUMNS, rejected, "None is recorded here."),
  );
}
