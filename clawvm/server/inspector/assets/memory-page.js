// One memory page: its versions, and the controls that the token may use on it.

import { changed, to } from "./address.js";
import { get } from "./api.js";
import { h } from "./dom.js";
import { archiveButton, eraseButton, revertButton } from "./memory-actions.js";
import { listOf } from "./places.js";
import { badge, bar, dim, number, pageType, pager, text, when } from "./widgets.js";

const WRITES = {
  create: "Created", replace: "Rewritten", append: "Added to", merge: "Added to", archive: "Archived",
};
const STATES = {
  archived: "This page is archived, so no agent sees it. Its versions are kept.",
  erased: "This page was erased. Its text is gone for good.",
};

export const stateBadge = (state) => (state === "live" ? badge("in use", "good") : badge(state));

/** `target` names the page: its scope, session or user, and id. */
export async function memoryPage(target, offset) {
  const found = await get("versions", { ...target, offset });
  const { about, may } = found;
  const live = about.state === "live";
  const pinned = about.pin === "hard" && !may.pin;
  const writes = may.write && !(live && pinned);
  const revertible = (each) =>
    writes && (may.pin || each.pin !== "hard") && !(live && each.version === about.version);

  const name = h("code", {}, `${target.scope}:${target.page}`);
  const controls = bar(
    h("h2", { tabindex: -1, "data-start": true }, name, " ", stateBadge(about.state)),
    live && writes && may.types.includes(about.type) && button("Edit", { mode: "edit" }),
    live && writes && archiveButton(target, about),
    about.state === "archived" && writes && !pinned &&
      revertButton("Bring back", target, about, about.last_text),
    may.erase && about.state !== "erased" && eraseButton(target, found.path),
    h("a", { class: "button", href: listOf("entry") }, "Back to the list"),
  );
  const note = STATES[about.state] ??
    (may.write && pinned && "This page is pinned, so only an admin’s token can change it.");
  return [
    controls,
    note && h("p", { class: "memory-note dim" }, note),
    found.items.map((each) => version(target, about, each, revertible(each))),
    pager(found, "versions"),
  ];
}

const button = (label, fields) => h("a", { class: "button", href: changed(fields) }, label);

function deed({ op, version, same_as: sameAs }) {
  if (op !== "create" || version === 1) return WRITES[op];
  return sameAs ? "Brought back" : "Created again";
}

function version(target, about, each, revertible) {
  const { session, version: n } = each;
  const hasText = each.op !== "archive" && n > about.erased_through;
  const writer = [
    ` ${deed(each)} by ${each.actor && each.by !== "model" ? each.actor : `the ${each.by}`}`,
    session && [" in ", h("a", { href: to({ session }) }, session)],
    each.same_as && `, with the same text as version ${each.same_as}`,
    each.sources.length > 0 && `, citing ${each.sources.join(", ")}`,
  ];
  return h(
    "article",
    { class: "form version", "aria-label": `v${n}` },
    bar(
      h("h3", { title: each.process && `Process ${each.process}` }, badge(`v${n}`, "now"), writer),
      pageType(each.type),
      dim(when(each.at)),
      hasText && n - 1 > about.erased_through &&
        button("What changed", { mode: "compare", old: n - 1, new: n }),
      hasText && revertible && revertButton("Revert to this", target, about, n),
    ),
    each.op !== "archive" && longText({ ...target, version: n }, each.content),
    each.structured && text("Short form", dim("Short form: "), each.structured),
  );
}

/** Shows the first piece of a version, and adds the next on request. */
function longText(source, first) {
  const region = text(`Version ${source.version}`, first.text);
  const progress = h("span", { class: "dim", role: "status" });
  const rest = bar(progress, h("button", { onclick: more }, "Show more"));
  let shown = 0;

  function count({ offset, limit, total }) {
    shown = Math.min(total, offset + limit);
    progress.textContent = `Showing ${number(shown)} of ${number(total)} characters.`;
    rest.hidden = shown === total;
  }

  async function more() {
    try {
      const piece = await get("memory/text", { ...source, offset: shown });
      if (piece.offset !== shown) return; // A second click asked for the same piece.
      region.append(piece.text);
      count(piece);
      if (rest.hidden) region.focus();
    } catch (error) {
      progress.textContent = error.message;
    }
  }

  count(first);
  return [region, rest];
}
