// One page: its text at each resolution, and its story.

import { changed, here, to } from "./address.js";
import { get } from "./api.js";
import { h } from "./dom.js";
import { caption, changeBadge, origin } from "./pages.js";
import { listOf } from "./places.js";
import {
  badge, bar, counted, dim, empty, number, pageType, pager, resolution, table, text,
} from "./widgets.js";

/** The address's `offset` is into one `part`: the story, or else the text at a resolution. */
export async function pageTab({ session, turn, page, offset, part = "full" }) {
  const inText = part === "story" ? {} : { form: part, offset };
  const [{ page: row, forms }, story] = await Promise.all([
    // Unless the reader picked a turn, messages that came after the latest are there too.
    get("page", { session, turn: here().turn, page, ...inText }),
    get("story", { session, page, offset: part === "story" ? offset : null }),
  ]);
  const more = (name, found, unit) => {
    if (name === part) return pager(found, unit);
    const href = changed({ part: name, offset: found.limit });
    return found.total > found.limit && bar(h("a", { href }, `Read on: ${number(found.total)} ${unit} in all`));
  };
  const column = ([level, form]) =>
    h(
      "article",
      { class: form ? `form ${level}` : "form absent" },
      bar(
        h("h4", {}, resolution(level), form?.tokens != null && dim(` ${counted(form.tokens, "token")}`)),
        form && source(level, form, row, turn),
      ),
      form ? text(level === "full" ? "Original" : level, form.text) : empty("Never sent this way."),
      form && more(level, form, "characters"),
    );
  return [
    pageTitle(session, row),
    h("div", { class: "forms" }, Object.entries(forms).map(column)),
    h(
      "section",
      { class: "story", "aria-label": "Story" },
      bar(h("h3", {}, "Story")),
      table(STORY_COLUMNS, story.items, "No request has held this page yet."),
      more("story", story, "entries"),
    ),
  ];
}

const turnLink = (turn, label) => h("a", { href: changed({ turn }) }, label);

const STORY_COLUMNS = [
  ["Turn", ({ turn }) => (turn ? turnLink(turn, number(turn)) : dim("–")), "number"],
  ["Change", (entry) => changeBadge(entry.change)],
  ["Resolution", (entry) => "resolution" in entry && resolution(entry.resolution)],
  ["Tokens sent", (entry) => "sent_tokens" in entry && number(entry.sent_tokens), "number"],
  ["Reason", ({ why, cause }) => [why, cause && [" ", dim(cause)]], "wrap"],
];

function pageTitle(session, row) {
  const [scope, ...name] = row.page.split(":");
  const history = to({ session, turn: here().turn, view: "memory", scope, entry: name.join(":") });
  return bar(
    h(
      "h3",
      { tabindex: -1, "data-start": true, class: "page-title" },
      h("code", {}, row.page), " ", caption(row),
      h("div", {}, pageType(row.type), dim(` · ${origin(row)} · pin ${row.pin} · floor ${row.floor} · ${row.why}`)),
    ),
    row.role === "memory" && h("a", { class: "button", href: history }, "Versions"),
    h("a", { class: "button", href: listOf("page") }, "Back to the list"),
  );
}

function source(level, form, row, turn) {
  if (level === row.resolution && (form.turn ?? turn) === turn) return badge("this turn", "now");
  if (level === "full") return dim("the original");
  return form.turn ? turnLink(form.turn, `turn ${number(form.turn)}`) : dim("example");
}
