// What the views that go through many sessions have in common.

import { h } from "./dom.js";

export const unreadable = ({ unreadable: sessions }) =>
  sessions.length > 0 &&
  h(
    "p",
    { class: "footnote problem", role: "alert" },
    `Left out, because the archive could not be read: ${sessions.join(", ")}.`,
  );
