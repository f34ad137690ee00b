// One session: its turns, its savings, a search of its text, or its memory.

import { to } from "./address.js";
import { get } from "./api.js";
import { h } from "./dom.js";
import { erasuresSoFar, following } from "./live.js";
import { memoryPanels } from "./memory.js";
import { savingsCard } from "./savings.js";
import { searchPanel } from "./search.js";
import { turnCards } from "./turn.js";
import { choices, counted, dim, heading } from "./widgets.js";

const USUAL_SPAN = 200;
// These are not redrawn as turns come: they take typing, and some read the whole session.
const PANELS = {
  savings: ["Savings", ({ session }) => savingsCard(session)],
  search: ["Search", (place) => searchPanel(place)],
  memory: ["Memory", (place, about) => memoryPanels(place, about.user)],
};

export async function sessionView(place, _, showMeanwhile) {
  const asked = place.span ?? USUAL_SPAN;
  const span = Number(asked);
  const { session, turn, view, page, offset } = place;
  const overview = () => get("overview", { session, turn, span: asked });
  const draw = async (about) => [title(place, about), await turnCards(place, span, about)];

  if (!(turn || view || page || offset)) {
    const firstView = await get("first-view", { session, span: asked });
    if (firstView) showMeanwhile(await draw(firstView));
  }
  if (Object.hasOwn(PANELS, view)) {
    const about = await overview();
    return [title(place, about), await PANELS[view][1](place, about)];
  }
  const erasures = await erasuresSoFar(session);
  const about = await overview();
  return following(place, erasures, about, await draw(about), async () => {
    const newer = await overview();
    return [newer, await draw(newer)];
  });
}

function title({ session, view, turn, span, price }, about) {
  const facts = [
    about.user && `owner ${about.user}`,
    about.format,
    ...["turn", "page", "repack", "fault"]
      .filter((noun) => `${noun}s` in about)
      .map((noun) => counted(about[`${noun}s`], noun)),
    about.sent && "reading the earlier turns…",
    about.closed && "closed",
  ];
  return h(
    "div",
    { class: "title" },
    heading(session),
    dim(facts.filter(Boolean).join(" · ")),
    h("span", { class: "live" }),
    choices("Session", "segments", Object.hasOwn(PANELS, view) ? view : "turns", [
      ["turns", "Turns", to({ session, turn, span, price })],
      ...Object.entries(PANELS).map(([key, [label]]) => [key, label, to({ session, turn, span, price, view: key })]),
    ]),
  );
}
