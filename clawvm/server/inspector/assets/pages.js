// The pages of a turn, and one page's resolutions side by side.

import { changed, to } from "./address.js";
import { get } from "./api.js";
import { h } from "./dom.js";
import {
  badge, bar, counted, dim, empty, number, pageType, pager, resolution, table, text,
} from "./widgets.js";

const TONES = { added: "good", grown: "good", shrunk: "warn", "paged out": "warn" };
const NONE = {
  sent: "Nothing was sent.",
  out: "Every page so far is in the window.",
  changed: "No page changed.",
};

export function pageLink(page, turn) {
  const where = turn ? { page, turn } : { page, view: null };
  return h("a", { href: changed(where) }, page);
}

function origin({ role, tool, version, erased }) {
  const name = role === "memory" && version ? `memory v${version}` : (tool ?? role);
  return erased ? `${name} (erased)` : name;
}

export async function pagesTab({ session, turn, view, offset }, known) {
  const found = known ?? (await get("pages", { session, turn, show: view, offset }));
  const shift = (field, show) => ({ before, [field]: now }) => [
    before && before[field] !== now && [show(before[field]), dim(" → ")],
    show(now),
  ];
  const columns = [
    ["Page", (row) => pageLink(row.page, turn), "name"],
    view === "changed" && ["Change", (row) => badge(row.change, TONES[row.change])],
    ["Type", (row) => pageType(row.type)],
    ["From", origin],
    ["Resolution", shift("resolution", resolution)],
    ["Tokens sent", shift("sent_tokens", number), "number"],
    ["Original", (row) => dim(number(row.tokens)), "number"],
    ["Reason", (row) => dim(row.why), "wrap"],
  ];
  return [table(columns.filter(Boolean), found.items, NONE[view]), pager(found)];
}

export async function resolutionsTab({ session, turn, page, offset }) {
  const { page: row, forms } = await get("page", { session, turn, page, offset });
  const [scope, ...name] = page.split(":");
  const history = to({ session, turn, view: "memory", scope, entry: name.join(":") });

  function source(level, form) {
    if (level === row.resolution && (form.turn ?? turn) === turn) return badge("this turn", "now");
    if (level === "full") return dim("the original");
    if (!form.turn) return dim("example");
    return h("a", { href: changed({ turn: form.turn }) }, `turn ${number(form.turn)}`);
  }

  const column = ([level, form]) =>
    h(
      "article",
      { class: form ? `form ${level}` : "form absent" },
      bar(
        h("h4", {}, resolution(level), form?.tokens != null && dim(` ${counted(form.tokens, "token")}`)),
        form && source(level, form),
      ),
      form ? text(level === "full" ? "Original" : level, form.text) : empty("Never sent this way."),
      form && (level === "full" ? pager(form, "characters") : form.total > form.limit && empty("Cut short here.")),
    );
  return [
    bar(
      h(
        "h3",
        { tabindex: -1, "data-start": true },
        h("code", {}, page), " ", pageType(row.type),
        dim(` · ${origin(row)} · pin ${row.pin} · floor ${row.floor} · ${row.why}`),
      ),
      row.role === "memory" && h("a", { class: "button", href: history }, "Versions"),
      h("a", { class: "button", href: changed({ page: null }) }, "Back to the list"),
    ),
    h("div", { class: "forms" }, Object.entries(forms).map(column)),
  ];
}
