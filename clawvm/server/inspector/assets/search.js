// Searching the text of a session, a user or the tenant.

import { changed, to } from "./address.js";
import { get } from "./api.js";
import { h } from "./dom.js";
import { unreadable } from "./scan.js";
import { bar, card, counted, dim, empty, filter, heading, number, pager, step } from "./widgets.js";

const STEPS_WITHOUT_A_HIT = 10;
const AFRESH = { start: null, only: null };
const HINT = "Type a word or an exact phrase. Paged-out messages and every version of memory are searched too.";

export async function searchView(place, caller) {
  return [
    h(
      "div",
      { class: "title" },
      heading("Search"),
      dim(caller.user ? "Your sessions and memory." : "Every session and all memory."),
      bar(!caller.user && filter("user", "Only this user", AFRESH)),
    ),
    await searchPanel(place),
  ];
}

export async function searchPanel(place) {
  const input = filter("q", "Search text", AFRESH);
  if (!place.q?.trim()) {
    input.toggleAttribute("data-start");
    return card(bar(input), empty(HINT));
  }
  // The input stays, so that the reader can mend what was refused.
  const found = await find(place).catch((error) => (error.status === 422 ? error : Promise.reject(error)));
  if (found instanceof Error) return card(bar(input), empty(found.message));
  const all = place.only && h("a", { class: "button", href: changed({ only: null }) }, "All results");
  return [
    card(bar(input, all), !found.groups.length && empty(nothing(place, found)), unreadable(found)),
    // Memory is searched first, but a session's own messages matter most in it.
    (place.session ? found.groups.toReversed() : found.groups).map((each) => group(each, place)),
    found.next && card(wayOn(found)),
  ];
}

async function find({ q, session, user, start, only, offset }) {
  const found = { groups: [], unreadable: [], next: only ? "" : (start ?? "") };
  for (let steps = 0; steps < STEPS_WITHOUT_A_HIT && found.next !== null; steps++) {
    const more = await get("search", { q, session, user, only, offset, start: found.next });
    Object.assign(found, more, {
      groups: [...found.groups, ...more.groups],
      unreadable: [...found.unreadable, ...more.unreadable],
    });
    if (found.groups.length && !session) break;
  }
  return found;
}

const nothing = ({ q, start }, { next }) =>
  `Nothing ${start ? "more " : ""}has “${q.trim()}”${next ? " so far" : ""}.`;

const wayOn = ({ done, total, next }) =>
  bar(
    dim(`Searched ${number(done)} of ${number(total)} sessions and memories.`),
    step("search-on", "Search on", changed({ start: next })),
  );

function group(found, place) {
  const { key, scope, id, owner, total, items } = found;
  const title = {
    session: ["Session ", h("a", { href: to({ session: id }) }, id), owner && dim(` · owner ${owner}`)],
    user: `Memory of ${id}`,
    shared: "Shared memory",
  }[scope];
  const rest = !place.only && total > items.length;
  return card(
    bar(
      h("h2", {}, title),
      rest ? h("a", { href: changed({ only: key }) }, `All ${number(total)} pages`) : dim(counted(total, "page")),
    ),
    h("ul", { class: "hits" }, items.map((each) => hit(each, found, place))),
    place.only && pager(found, "pages"),
  );
}

function hit({ page, origin, memory, turn, later_versions: later, before, match, after }, { scope, id }, place) {
  const session = scope === "session" ? id : place.session;
  const user = scope === "user" && !session ? id : null;
  const target = memory
    ? { session, view: "memory", scope, user, entry: page, offset: later || null }
    : { session, turn, page };
  return h(
    "li",
    {},
    h("span", {}, h("a", { href: to(target) }, page), " ", dim(origin)),
    h("code", {}, before, h("mark", {}, match), after),
  );
}
