// The inputs of the editor, and reading a page back from them.

import { h } from "./dom.js";

const TYPES = {
  preference: "preference: sent when there is room",
  constraint: "constraint: a rule, pinned in every request",
  bootstrap: "bootstrap: standing instructions, pinned in every request",
  plan: "plan: the current goal, pinned in every request",
  evidence: "evidence: a finding, sent when there is room",
  conversation: "conversation: the first to be left out",
};
const BLANK = { text: "", type: "preference", is_object: false, structured: null };

/** `current` is the page to start from, if there is one. With no `page`, the name is asked for. */
export function pageFields(page, current, types) {
  const start = current ?? BLANK;
  const name = h("input", { id: "memory-name", required: true, pattern: ".*\\S.*", maxlength: 1024 });
  const text = h("textarea", { id: "memory-text", rows: 14 }, start.text);
  const short = h("textarea", { id: "memory-short", rows: 2 }, start.structured);
  const type = select("memory-type", start.type, types.map((each) => [each, TYPES[each] ?? each]));
  const holds = select("memory-holds", start.is_object ? "object" : "text", [
    ["text", "Text"],
    ["object", "An object, written as JSON"],
  ]);
  (page ? text : name).dataset.start = true;
  return {
    text: field("Text", text),
    before: h(
      "div",
      { class: "memory-row" },
      !page && field("Name", name),
      field("Type", type),
      field("Holds", holds),
    ),
    after: field("Short form (optional), which may be sent instead when room is scarce", short),
    short,
    name: () => page ?? name.value.trim(),
    read: () => ({
      text: withLineEnds(text.value, start.text),
      type: type.value,
      is_object: holds.value === "object",
      structured: withLineEnds(short.value, start.structured ?? "") || null,
    }),
  };
}

const field = (label, input) =>
  h("div", { class: "memory-field" }, h("label", { for: input.id }, label), input);

const select = (id, chosen, options) =>
  h(
    "select",
    { id },
    options.map(([value, label]) => h("option", { value, selected: value === chosen }, label)),
  );

/** A text box turns every line end into LF. This gives each line the one that it had. */
function withLineEnds(typed, original) {
  if (!original.includes("\r")) return typed;
  const [pieces, ends] = [original.split(/(\r\n?|\n)/), new Map()];
  for (let at = pieces.length - 2; at > 0; at -= 2) {
    if (!ends.has(pieces[at - 1])) ends.set(pieces[at - 1], []);
    ends.get(pieces[at - 1]).push(pieces[at]);
  }
  const lines = typed.split("\n");
  const last = lines.pop();
  return lines.map((line) => line + (ends.get(line)?.pop() ?? pieces[1])).join("") + last;
}
