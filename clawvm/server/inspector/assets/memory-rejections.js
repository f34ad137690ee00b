// The table of writes that were rejected.

import { to } from "./address.js";
import { get } from "./api.js";
import { h } from "./dom.js";
import { reasonFor } from "./memory-reasons.js";
import { unreadable } from "./scan.js";
import { badge, bar, card, dim, empty, table, when } from "./widgets.js";

const COLUMNS = [
  ["Page", (row) => `${row.scope}:${row.page}`, "name"],
  ["Write", (row) => `${row.op} by the ${row.by}`],
  ["Session", ({ session }) => (session ? h("a", { href: to({ session }) }, session) : dim("–")), "name"],
  ["Reason", (row) => [reasonFor(row), " ", badge(row.code, "bad")], "wrap"],
  ["When", (row) => dim(when(row.at))],
];

/** It is filled in later, as reading archived sessions must not hold up the list of pages. */
export function rejectedWrites(where) {
  const body = h("div", {}, empty("Reading the logs…"));
  get("memory/rejections", where).then(
    (found) => body.replaceChildren(listing(found)),
    (error) => body.replaceChildren(empty(`The logs could not be read. ${error.message}`)),
  );
  return card(bar(h("h2", {}, "Rejected writes")), body);
}

const listing = (found) =>
  h(
    "div",
    {},
    table(COLUMNS, found.items, "None was found in the logs that are named below."),
    unreadable(found),
    h(
      "div",
      { class: "footnote" },
      "This list is drawn from:",
      h("ul", {}, found.sources.map((source) => h("li", {}, source))),
      "A request that a token has no right to make is turned away earlier, and is not listed.",
    ),
  );
