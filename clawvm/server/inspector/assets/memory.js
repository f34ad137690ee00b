// A scope's pages, one page's versions, and the writes that were rejected.

import { changed, to } from "./address.js";
import { get } from "./api.js";
import { h } from "./dom.js";
import {
  badge, bar, card, choices, dim, empty, filter, heading, number, pageType, pager, table, text, when,
} from "./widgets.js";

const SCOPES = { session: "This session", user: "User", shared: "Shared" };
const PAGES = [
  ["Page", ({ page }) => h("a", { href: changed({ entry: page }) }, page), "name"],
  ["Type", (row) => pageType(row.type)],
  ["Pin", (row) => row.pin],
  ["Version", (row) => number(row.version), "number"],
  ["State", (row) => badge(row.state, row.state === "live" ? "good" : "")],
  ["Last writer", (row) => row.by],
  ["Written", (row) => dim(when(row.at))],
];
const REJECTED = [
  ["Page", (row) => `${row.scope}:${row.page}`, "name"],
  ["Operation", (row) => row.op],
  ["Writer", (row) => row.by],
  ["Reason", (row) => badge(row.code, "bad")],
  ["When", (row) => dim(when(row.at))],
];

export async function memoryView(place, caller) {
  return [
    h("div", { class: "title" }, heading("Memory"), dim("A session’s own memory is on its page.")),
    await memoryPanels(place, caller.user),
  ];
}

/** `owner` is the session's user, or the token's. */
export async function memoryPanels({ session, user, search, entry, offset, ...place }, owner) {
  const scopes = session ? ["session", owner && "user", "shared"] : ["shared", "user"];
  const scope = place.scope ?? scopes[0];
  const options = scopes.filter(Boolean).map((key) => [
    key, SCOPES[key], changed({ scope: key, entry: null, search: null }),
  ]);
  const asksWhose = scope === "user" && !owner;
  const top = bar(
    h("div", {}, choices("Scope", "segments", scope, options)),
    asksWhose && filter("user", "User’s whole id", { entry: null }),
    filter("search", "Filter by page", { entry: null }),
  );
  if (asksWhose && !user) return card(top, empty("Enter a user’s id to see their memory."));
  if (entry) {
    const found = await get("versions", { scope, session, user, page: entry, offset });
    const title = h("h2", { tabindex: -1, "data-start": true }, h("code", {}, `${scope}:${entry}`));
    const back = h("a", { class: "button", href: changed({ entry: null }) }, "Back to the list");
    return card(top, bar(title, back), found.items.map(version), pager(found, "versions"));
  }
  const found = await get("memory", { scope, session, user, search, offset });
  return [
    card(top, table(PAGES, found.items, "There are no pages here."), pager(found)),
    found.rejected &&
      card(bar(h("h2", {}, "Rejected writes")), table(REJECTED, found.rejected, "None was rejected.")),
  ];
}

function version(each) {
  const { session, content } = each;
  const writer = [
    ` ${each.op} by the ${each.by}`,
    session && [" in ", h("a", { href: to({ session }) }, session)],
    each.sources.length > 0 && `, citing ${each.sources.join(", ")}`,
  ];
  return h(
    "article",
    { class: "form version" },
    bar(
      h("h3", {}, badge(`v${each.version}`, "now"), writer),
      pageType(each.type),
      each.process && dim(`process ${each.process}`),
      dim(when(each.at)),
    ),
    text(`Version ${each.version}`, content.text),
    content.total > content.limit && empty(`Cut short here, from ${number(content.total)} characters.`),
    each.structured && text("Short form", dim("Short form: "), each.structured),
  );
}
