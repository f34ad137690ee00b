// Remembers where the reader left a list, and takes them back there.

import { changed, here } from "./address.js";

// Tabs and steppers have ids, by which they keep the focus anyway.
const ROW_LINKS = "main :is(td, li) a[href^='#']:not([id])";

const left = new Map();
let lastList = null;

// The browser would scroll before the list has been drawn again.
history.scrollRestoration = "manual";

addEventListener("click", ({ target }) => {
  const link = target.closest(ROW_LINKS);
  if (!link) return;
  left.set(location.hash, { href: link.getAttribute("href"), top: scrollY });
  lastList = { address: location.hash || "#", opened: link.href };
});

/** Focus the row by which the reader left this address, if they have just come back. */
export function restorePlace() {
  const { href, top } = left.get(location.hash) ?? {};
  const link = [...document.querySelectorAll(ROW_LINKS)].find((a) => a.getAttribute("href") === href);
  if (!link) return;
  left.delete(location.hash);
  link.focus({ preventScroll: true });
  scrollTo({ top });
}

/** The list from which the item in this field was opened, or else this view without the item. */
export function listOf(field) {
  const opened = lastList && new URLSearchParams(new URL(lastList.opened).hash.slice(1));
  const same = (name) => opened.get(name) === (here()[name] ?? null);
  return opened && ["session", "turn", field].every(same) ? lastList.address : changed({ [field]: null });
}
