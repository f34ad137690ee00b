// The form that creates or rewrites a memory page. Whatever goes wrong, what was typed stays.

import { changed } from "./address.js";
import { get, send } from "./api.js";
import { h } from "./dom.js";
import { draftOf, forgetDraft } from "./memory-drafts.js";
import { pageFields } from "./memory-fields.js";
import { mayBeStored, refusal } from "./memory-reasons.js";
import { bar, dim, empty, pageType, text } from "./widgets.js";

const CONFLICTS = ["VERSION_CONFLICT", "ALREADY_EXISTS", "NOT_FOUND"];
const NOT_SAVED = "Not saved.";

/** With no `page`, it makes a new one. */
export async function editor(where, page) {
  const found = await get("memory/editable", { ...where, page });
  const { may, current } = found;
  if (!may.write || (current && !may.types.includes(current.type))) {
    return empty("Your token may read this, but not change it.");
  }
  return draftOf(found.path, page, () => editorForm(where, page, found));
}

function editorForm(where, page, { may, path, current }) {
  const fields = pageFields(page, current, may.types);
  const problem = h("div", { class: "memory-problem", role: "alert", tabindex: -1 });
  const theirs = h("div", { class: "memory-field memory-theirs" });
  const title = page ? ["Edit ", h("code", {}, `${where.scope}:${page}`)] : "New page";
  const form = h(
    "form",
    { class: "memory-editor", oninput: () => (form.dataset.edited = true), onsubmit },
    h("h2", {}, title),
    problem,
    fields.before,
    h("div", { class: "memory-row" }, fields.text, theirs),
    fields.after,
    h(
      "div",
      { class: "memory-row" },
      h("button", { class: "primary" }, "Save"),
      button("Discard my changes", () => leave(page)),
    ),
  );

  // The text for which the short form that the page came with is known to hold.
  let summarised = current?.text;

  function onsubmit(event) {
    event.preventDefault();
    if (same(current, fields.read())) leave(page);
    else save(fields.name(), current?.version ?? null);
  }

  function leave(entry) {
    forgetDraft(path, page);
    if (form.isConnected) location.replace(changed({ mode: null, entry }));
  }

  /** Replaces `version`, or creates the page if that is null. */
  async function save(name, version) {
    const mine = fields.read();
    if (mine.structured && mine.structured === current?.structured && mine.text !== summarised) {
      return askAboutShortForm(mine.text, () => save(name, version));
    }
    // Nothing can be typed meanwhile, as it would not be in what is saved.
    form.inert = true;
    try {
      await send("memory/save", { ...where, page: name }, { ...mine, version });
      leave(name);
    } catch (error) {
      const outcome = mayBeStored(error) ? "This may not have been saved." : NOT_SAVED;
      await explain(error, name, mine).catch((next) => report(outcome, refusal(next)));
    }
    form.inert = false;
    problem.focus();
  }

  function askAboutShortForm(newText, saveAgain) {
    const drop = () => {
      fields.short.value = "";
      saveAgain();
    };
    const keep = () => {
      summarised = newText;
      saveAgain();
    };
    report(
      NOT_SAVED,
      "You changed the text but not its short form, which an agent gets instead when room is " +
        `scarce. It still says: “${current.structured}”`,
      [
        button("Update the short form", () => fields.short.focus()),
        button("Drop it and save", drop),
        button("It still holds, so save", keep),
      ],
    );
    problem.focus();
  }

  async function explain(error, name, mine) {
    if (!CONFLICTS.includes(error.code)) throw error;
    const { current: other } = await get("memory/editable", { ...where, page: name });
    // An earlier try may have been stored although its answer was lost.
    if (same(other, mine)) return leave(name);
    const anyway = (label, version) => button(label, () => save(name, version));
    if (!other) {
      const again = anyway("Save it as a new page", null);
      return report(NOT_SAVED, "This page has been archived or erased.", again);
    }
    report(
      NOT_SAVED,
      page
        ? "Someone else changed this page while you were editing. Their text is shown beside " +
          "yours, so you can copy what you need. It stays in the history if you save yours."
        : "There is already a page with this name. Its text is shown beside yours. Choose " +
          "another name, or save yours as its next version.",
      anyway(`Save mine over version ${other.version}`, other.version),
    );
    theirs.append(h("div", {}, otherVersion(other)));
  }

  function report(outcome, why, choice) {
    form.dataset.edited = true;
    theirs.replaceChildren();
    problem.replaceChildren(bar(h("span", {}, h("strong", {}, outcome), " ", why), choice));
  }

  return form;
}

const button = (label, onclick) => h("button", { type: "button", onclick }, label);

const same = (stored, typed) =>
  stored && Object.entries(typed).every(([field, value]) => stored[field] === value);

const otherVersion = (other) => [
  h("div", {}, `Their text, version ${other.version} `, pageType(other.type)),
  text("Their text", other.text),
  other.structured && text("Their short form", dim("Short form: "), other.structured),
];
