// The buttons that revert, archive and erase a memory page.

import { changed } from "./address.js";
import { send } from "./api.js";
import { h } from "./dom.js";
import { forgetDraft } from "./memory-drafts.js";
import { mayBeStored, refusal } from "./memory-reasons.js";

export const revertButton = (label, target, { version }, to) =>
  h("button", { onclick: once(() => write("revert", target, { version, to })) }, label);

export const archiveButton = (target, { version }) =>
  h("button", { onclick: once(() => write("archive", target, { version })) }, "Archive");

export function eraseButton(target, path) {
  const warning = [
    "The text of every version will be deleted, and nobody can bring it back.",
    target.scope === "session" && /^m\d+$/.test(target.page) &&
      ` The session’s message ${target.page} has the same name, and will be erased too.`,
    " To stop using the page but keep its text, archive it instead.",
  ];
  async function erase() {
    if (!(await ask(`Erase ${target.page}?`, warning, "Cancel", "Erase for good"))) return;
    forgetDraft(path, target.page);
    await write("erase", target);
  }
  return h("button", { class: "danger", onclick: once(erase) }, "Erase…");
}

/** A double click must not write twice. */
const once = (action) => async ({ currentTarget: button }) => {
  if (button.ariaBusy) return;
  button.ariaBusy = true;
  await action();
  if (!document.querySelector("main[aria-busy=true]")) button.ariaBusy = null;
};

async function write(action, target, body) {
  const start = location.hash;
  try {
    await send(`memory/${action}`, target, body);
  } catch (error) {
    const title = mayBeStored(error) ? "This may not have gone through" : "Nothing was changed";
    await ask(title, refusal(error), "Close");
  }
  // The newest version is at the start of the list.
  if (location.hash === start) history.replaceState(history.state, "", changed({}));
  dispatchEvent(new HashChangeEvent("hashchange"));
}

/** Resolves to whether the reader chose `proceed`. It is outside the view, so it outlasts a redraw. */
function ask(title, message, dismiss, proceed) {
  const dialog = h(
    "dialog",
    { class: "memory-question", "aria-label": title },
    h("h2", {}, title),
    h("p", {}, message),
    h("button", { autofocus: true, onclick: () => dialog.close() }, dismiss),
    proceed && h("button", { class: "danger", onclick: () => dialog.close("yes") }, proceed),
  );
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes");
    });
  });
}
