import { to } from "./address.js";
import { get } from "./api.js";
import { h } from "./dom.js";
import { badge, bar, card, dim, filter, heading, number, pager, table, when } from "./widgets.js";

const state = ({ closed, archived }) => [
  closed ? badge("closed") : badge("open", "good"),
  archived && [" ", badge("archived", "now")],
];

const COLUMNS = [
  ["Session", ({ session }) => h("a", { href: to({ session }) }, session), "name"],
  ["Owner", ({ user }) => user ?? dim("none"), "wrap"],
  ["Turns", (row) => number(row.turns), "number"],
  ["Pages", (row) => number(row.pages), "number"],
  ["State", state],
  ["Last written", (row) => dim(when(row.written))],
];

export async function sessionsView({ search, user, offset }, caller) {
  const found = await get("sessions", { search, user, offset });
  const none =
    search || user ? "No session matches." : "There are no sessions yet. Try: clawvm replay FILE";
  return [
    h(
      "div",
      { class: "title" },
      heading("Sessions"),
      dim(number(found.total)),
      bar(filter("search", "Filter by id"), !caller.user && filter("user", "Owner’s whole id")),
    ),
    card(table(COLUMNS, found.items, none), pager(found)),
  ];
}
