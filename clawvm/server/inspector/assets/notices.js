// What a reader should know about a whole session before looking into its turns.

import { h } from "./dom.js";
import { badge, card, counted } from "./widgets.js";

export const refusal = ({ times, cause }, when) => [
  badge("BudgetError", "bad"),
  ` ${when}, a request could not be made${times > 1 ? ` (${counted(times, "time")})` : ""}. ${cause}`,
];

// The log does not say whether such a history was imported, or came with an agent's first request.
const replayHint = ({ early_replies: replies }) => [
  badge("earlier history"),
  ` ${counted(replies, "message")} from the model were stored before any turn, so there are no`,
  " requests to show for them. If they were imported from a log, run ",
  h("code", {}, "clawvm replay FILE"),
  " on it to see each turn.",
];

export function notices(about) {
  const lines = [
    about.refused && refusal(about.refused, about.turns ? `After turn ${about.turns}` : "So far"),
    about.early_replies > Math.max(about.turns, 1) && replayHint(about),
  ].filter(Boolean);
  const list = h("ul", { class: "problems notices" }, lines.map((line) => h("li", {}, line)));
  return lines.length > 0 && card(list);
}
