// Keeps what was typed until it is saved or discarded, while the reader looks at other views.

const drafts = new Map();
const key = (path, page) => JSON.stringify([path, page ?? null]);

/** A draft is a form, whose `data-edited` is set once something was typed in it. */
export function draftOf(path, page, makeForm) {
  if (!drafts.get(key(path, page))?.dataset.edited) drafts.set(key(path, page), makeForm());
  return drafts.get(key(path, page));
}

export const forgetDraft = (path, page) => drafts.delete(key(path, page));

addEventListener("beforeunload", (event) => {
  if ([...drafts.values()].some((form) => form.dataset.edited)) event.preventDefault();
});
