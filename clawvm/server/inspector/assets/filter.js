// Inputs that are bound to a field of the address.

import { adjust, here } from "./address.js";
import { h } from "./dom.js";

const TYPING_PAUSE_MS = 200;

let timer;
let unsent = {};
let typedAt = null;

/** False once the reader has gone elsewhere, where the text does not belong. */
export const isBeingTyped = () => typedAt === location.hash;

function apply() {
  if (isBeingTyped()) {
    adjust(unsent);
    typedAt = location.hash;
  }
  unsent = {};
}

/** `others` are the fields that change with it. */
export function filter(field, label, others = {}) {
  const oninput = ({ target }) => {
    unsent = { ...(isBeingTyped() && unsent), [field]: target.value, ...others };
    typedAt = location.hash;
    clearTimeout(timer);
    timer = setTimeout(apply, TYPING_PAUSE_MS);
  };
  const value = here()[field];
  const names = { id: `filter-${field}`, placeholder: label, "aria-label": label };
  return h("input", { ...names, type: "search", value, oninput });
}
