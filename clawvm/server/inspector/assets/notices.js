// What a reader should know about a whole session before looking into its turns.

import { h } from "./dom.js";
import { badge, card, counted } from "./widgets.js";

export const refusal = ({ times, cause }, when) => [
  badge("BudgetError", "bad"),
  ` ${when}, a request could not be made${times > 1 ? ` (${counted(times, "time")})` : ""}. ${cause}`,
];

const replayHint = ({ replies, turns }) => [
  badge("not replayed"),
  ` This session has ${counted(replies, "message")} from the model and ${counted(turns, "turn")},`,
  " as an imported log does. To see each of its turns, run ",
  h("code", {}, "clawvm replay FILE"),
  " on the log.",
];

export function notices(about) {
  const lines = [
    about.refused && refusal(about.refused, about.turns ? `After turn ${about.turns}` : "So far"),
    // A live agent takes a turn for each reply.
    about.replies > 2 * Math.max(about.turns, 1) && replayHint(about),
  ].filter(Boolean);
  const list = h("ul", { class: "problems notices" }, lines.map((line) => h("li", {}, line)));
  return lines.length > 0 && card(list);
}
