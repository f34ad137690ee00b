// What the views that go through many sessions have in common.

import { h } from "./dom.js";

export const unreadable = ({ unreadable: scopes }) =>
  scopes.length > 0 &&
  h(
    "p",
    { class: "footnote problem", role: "alert" },
    `These are damaged or could not be read from the archive, so they were left out: ${scopes.join(", ")}.`,
  );
