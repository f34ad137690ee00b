// Chooses a scope of memory, and lists its pages.

import { changed } from "./address.js";
import { get } from "./api.js";
import { h } from "./dom.js";
import { comparison } from "./memory-compare.js";
import { editor } from "./memory-editor.js";
import { memoryPage, stateBadge } from "./memory-page.js";
import { rejectedWrites } from "./memory-rejections.js";
import {
  bar, card, choices, dim, empty, filter, heading, number, pageType, pager, table, when,
} from "./widgets.js";

const SCOPES = { session: "This session", user: "User", shared: "Shared" };
const STATES = { all: "All", live: "In use", archived: "Archived" };
const LIST = { entry: null, mode: null, old: null, new: null };
const PAGES = [
  ["Page", ({ page }) => h("a", { href: changed({ ...LIST, entry: page }) }, page), "name"],
  ["Text", (row) => row.preview, "wrap"],
  ["Type", (row) => pageType(row.type)],
  ["Pin", (row) => row.pin],
  ["Version", (row) => number(row.version), "number"],
  ["State", (row) => stateBadge(row.state)],
  ["Last writer", (row) => row.by],
  ["Written", (row) => dim(when(row.at))],
];

export async function memoryView(place, caller) {
  return [
    h("div", { class: "title" }, heading("Memory"), dim("A session’s own memory is on its page.")),
    await memoryPanels(place, caller.user),
  ];
}

/** `owner` is the session's user, or the token's. */
export async function memoryPanels(place, owner) {
  const { session, user, entry: page, mode } = place;
  const scopes = session ? ["session", owner && "user", "shared"] : ["shared", "user"];
  const scope = place.scope ?? scopes[0];
  const options = scopes.filter(Boolean).map((key) => [
    key, SCOPES[key], changed({ ...LIST, scope: key, search: null, state: null }),
  ]);
  const asksWhose = scope === "user" && !owner;
  const top = (...more) =>
    bar(
      h("div", {}, choices("Scope", "segments", scope, options)),
      asksWhose && filter("user", "User’s whole id", LIST),
      more,
    );
  if (asksWhose && !user) return card(top(), empty("Enter a user’s id to see their memory."));

  const where = { scope, session, user };
  if (mode === "edit") return card(top(), await editor(where, page));
  if (page && mode === "compare") return card(top(), await comparison({ ...where, page }, place));
  if (page) return card(top(), await memoryPage({ ...where, page }, place.offset));
  return pageList(where, place, top);
}

async function pageList(where, { search, state, offset }, top) {
  const found = await get("memory", { ...where, search, state, offset });
  const states = Object.entries(STATES).map(([key, label]) => [
    key, label, changed({ state: key === "all" ? null : key }),
  ]);
  const controls = top(
    choices("State", "segments", state ?? "all", states),
    filter("search", "Filter by name or text"),
    found.may.write && h("a", { class: "button", href: changed({ mode: "edit" }) }, "New page"),
  );
  const none = search || state ? "No page matches." : "There are no pages here.";
  return [
    card(controls, table(PAGES, found.items, none), pager(found)),
    rejectedWrites(where),
  ];
}
