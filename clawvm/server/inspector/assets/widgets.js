import { changed } from "./address.js";
import { h } from "./dom.js";

export { filter } from "./filter.js";

const NUMBERS = new Intl.NumberFormat("en");

export const number = (value) => (value == null ? "–" : NUMBERS.format(value));
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
export const when = (seconds) =>
  new Date(seconds * 1000).toLocaleString([], { dateStyle: "medium", timeStyle: "medium" });

export const dim = (...content) => h("span", { class: "dim" }, content);
export const empty = (text) => h("p", { class: "empty" }, text);
export const badge = (text, tone = "") => h("span", { class: `badge ${tone}` }, text);
export const pageType = (type) => (type ? h("span", { class: `type ${type}` }, type) : dim("–"));
export const resolution = (name) =>
  name ? h("span", { class: `resolution ${name}` }, name) : dim("not sent");
export const heading = (...content) => h("h1", { tabindex: -1 }, content);
export const card = (...content) => h("section", { class: "card" }, content);
export const bar = (...content) => h("div", { class: "bar" }, content);

/** Focusable, so that it scrolls by keyboard. */
export const text = (label, ...content) =>
  h("pre", { tabindex: 0, role: "region", "aria-label": label }, content);

/** A link that keeps its place, and the focus, when there is nowhere to go. */
export const step = (id, label, href, name) =>
  h(
    "a",
    { id, class: "button", role: "link", tabindex: href ? null : -1, href: href || null,
      "aria-disabled": !href, "aria-label": name },
    label,
  );

/** Each choice is [key, label, href]. */
export const choices = (name, style, current, options) =>
  h(
    "nav",
    { class: style, "aria-label": name },
    options.map(([key, label, href]) =>
      h("a", { id: `${name}-${key}`, href, "aria-current": key === current }, label),
    ),
  );

/** Each column is [title, cell of a row, class]. */
export function table(columns, rows, whenEmpty) {
  if (!rows.length) return empty(whenEmpty);
  const head = columns.map(([title, , style]) => h("th", { scope: "col", class: style }, title));
  const cells = (row) =>
    columns.map(([title, cell, style]) => h("td", { class: style, "data-title": title }, cell(row)));
  const body = h("tbody", {}, rows.map((row) => h("tr", {}, cells(row))));
  return h("div", { class: "scroll" }, h("table", {}, h("thead", {}, h("tr", {}, head)), body));
}

export function pager({ offset, limit, total }, unit = "") {
  if (total <= limit) return null;
  const end = Math.min(total, offset + limit);
  const at = (start) => changed({ offset: start });
  return h(
    "nav",
    { class: "bar pager", "aria-label": "Paging" },
    dim(`${number(offset + 1)}–${number(end)} of ${number(total)} ${unit}`),
    step("first", "First", offset > 0 && at(0)),
    step("previous", "Previous", offset > 0 && at(Math.max(0, offset - limit))),
    step("next", "Next", end < total && at(end)),
    step("last", "Last", end < total && at(Math.floor((total - 1) / limit) * limit)),
  );
}
