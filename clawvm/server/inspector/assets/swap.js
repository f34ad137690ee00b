// Replaces a view under a reader, who keeps the focus, the scrolling and whatever they typed.

import { h } from "./dom.js";

const SCROLLERS = "pre, .scroll";
const FOCUSABLE = "a, button, input, [tabindex]";

const nameOf = (element) =>
  element.id || element.ariaLabel || element.getAttribute("href") || element.className ||
  element.textContent;

/** Whether the reader is typing, pressing or selecting in it, which no new drawing could keep. */
export function isInUse(view) {
  const selection = getSelection();
  return (
    view.matches(":active") ||
    view.querySelector("input:focus, textarea:focus") !== null ||
    (!selection.isCollapsed && view.contains(selection.anchorNode))
  );
}

export function swap(view, content) {
  const all = (selector) => [...view.querySelectorAll(selector)];
  const named = (selector, name) => all(selector).filter((each) => nameOf(each) === name);
  /** Returns a function that finds the element's successor. */
  function remember(selector, element) {
    const name = nameOf(element);
    const index = named(selector, name).indexOf(element);
    return () => named(selector, name)[index];
  }

  const { scrollX, scrollY } = window;
  const focused = view.contains(document.activeElement) && remember(FOCUSABLE, document.activeElement);
  const scrolled = all(SCROLLERS).map((each) => [remember(SCROLLERS, each), each.scrollLeft, each.scrollTop]);
  view.replaceChildren(h("div", {}, content));
  for (const [successor, left, top] of scrolled) successor()?.scrollTo(left, top);
  if (focused) (focused() ?? view).focus({ preventScroll: true });
  scrollTo(scrollX, scrollY);
}
