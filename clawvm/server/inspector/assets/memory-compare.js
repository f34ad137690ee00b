// What changed between two versions of a memory page.

import { adjust, changed } from "./address.js";
import { get } from "./api.js";
import { h } from "./dom.js";
import { bar, counted, pager } from "./widgets.js";

const TAGS = { same: "div", removed: "del", added: "ins" };

export async function comparison(target, place) {
  const [{ about }, found] = await Promise.all([
    get("versions", target),
    get("memory/differences", { ...target, old: place.old, new: place.new, offset: place.offset }),
  ]);
  const back = changed({ mode: null, old: null, new: null });
  const name = h("code", {}, `${target.scope}:${target.page}`);
  return [
    bar(
      h("h2", { tabindex: -1, "data-start": true }, "Changes to ", name),
      chooser("old", "From version", place.old, about),
      chooser("new", "To version", place.new, about),
      h("a", { class: "button", href: back }, "Back to the page"),
    ),
    h("div", { class: "memory-changes", role: "region", "aria-label": "Changes" }, found.items.map(line)),
    pager(found, "lines"),
  ];
}

function chooser(field, label, value, { erased_through: erased, version: max }) {
  const onchange = ({ target }) => target.reportValidity() && adjust({ [field]: target.value });
  const limits = { min: erased + 1, max, required: true };
  const input = h("input", { id: `version-${field}`, type: "number", ...limits, value, onchange });
  return h("label", { class: "pair memory-chooser" }, label, input);
}

function line({ kind, parts, lines, words }) {
  if (kind === "remark") return h("div", { class: "memory-remark" }, words);
  if (kind === "skipped") return h("div", { class: "dim" }, `… ${counted(lines, "unchanged line")}`);
  return h(TAGS[kind], {}, parts.map(([part, marked]) => (marked ? h("mark", {}, part) : part)));
}
