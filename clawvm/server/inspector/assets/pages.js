// The pages of a turn, as a list.

import { changed } from "./address.js";
import { get } from "./api.js";
import { h } from "./dom.js";
import {
  badge, bar, counted, dim, number, pageType, pager, resolution, table,
} from "./widgets.js";

const TONES = {
  added: "good", grown: "good", "paged in": "now", shrunk: "warn", "paged out": "warn", fault: "bad",
  withdrawn: "warn",
};
const NONE = {
  sent: "Nothing was sent.",
  out: "This turn’s request left no message or memory page out.",
  changed: "No page changed.",
  pending: "No message is waiting for a turn.",
};

export const pageLink = (page) => h("a", { href: changed({ page, part: null }) }, page);
export const changeBadge = (change) => badge(change, TONES[change]);
export const caption = (row) => h("bdi", {}, row.caption ?? dim("erased"));
export const origin = ({ role, tool, version }) =>
  role === "memory" && version ? `memory v${version}` : (tool ?? role);

export async function pagesTab({ session, turn, view, offset }, known) {
  const found = known ?? (await get("pages", { session, turn, show: view, offset }));
  const shift = (field, show) => ({ before, [field]: now }) => [
    before && before[field] !== now && [show(before[field]), dim(" → ")],
    show(now),
  ];
  const columns = [
    ["Page", (row) => pageLink(row.page), "name"],
    view === "changed" && ["Change", (row) => changeBadge(row.change)],
    view !== "changed" && ["Type", (row) => pageType(row.type)],
    ["From", origin],
    ["Content", caption, "wrap caption"],
    ["Resolution", shift("resolution", resolution)],
    ["Tokens sent", shift("sent_tokens", number), "number"],
    view !== "changed" && ["Original", (row) => dim(number(row.tokens)), "number"],
    ["Reason", (row) => dim(row.why), view === "changed" ? "wrap reason told" : "wrap reason"],
  ];
  return [
    view === "out" && found.total > 0 && leftOut(found),
    table(columns.filter(Boolean), found.items, NONE[view]),
    pager(found),
  ];
}

const leftOut = ({ messages, memory }) =>
  bar(dim(`The request left out ${counted(messages, "message")} and ${counted(memory, "memory page")}.`));
