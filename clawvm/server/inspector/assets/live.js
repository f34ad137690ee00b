// Follows a session: asks now and then whether it has changed, and redraws it if so.

import { changed } from "./address.js";
import { get } from "./api.js";
import { h } from "./dom.js";
import { isInUse, swap } from "./swap.js";
import { badge, card, counted, dim } from "./widgets.js";

// A session that stays quiet is asked less and less often.
const [SHORTEST_PAUSE_MS, LONGEST_PAUSE_MS, SLOWING] = [1_500, 15_000, 1.2];

const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const tabChange = () =>
  new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));

const gone = ({ message }) => card(h("p", { class: "empty", role: "alert" }, message));

/** Ask before reading what will be shown. If this fails, that reading says why. */
export const erasuresSoFar = (session) =>
  get("pulse", { session }).then((pulse) => pulse.erasures, () => ({}));

/** `content` shows the overview `about`. `redraw` gives a newer one of each. */
export function following(place, erasures, about, content, redraw) {
  const view = h("div", { tabindex: -1, class: "followed" }, content);
  let said;

  function say(key, ...words) {
    if (key !== said) view.querySelector(".live").replaceChildren(...words);
    said = key;
  }

  function sayState(turns) {
    if (!place.turn) return say("live", badge("live", "good"));
    const newer = turns > place.turn ? `${counted(turns - place.turn, "later turn")} · ` : "";
    const link = h("a", { id: "follow", href: changed({ turn: null }) }, "Follow the latest");
    if (!isInUse(view) && document.activeElement.id !== "follow") say(turns, dim(newer), link);
  }

  /** Returns whether the session had changed. */
  async function look() {
    const pulse = await get("pulse", { session: place.session });
    // Erased text leaves the screen, whatever the reader has picked or is doing.
    const erased = Object.entries(pulse.erasures).some(([scope, mark]) => mark !== erasures[scope]);
    // Any other request would bring it back from the archive.
    if (pulse.archived && !erased) return say("archived", badge("archived"));
    const isNew = pulse.commit !== about.commit;
    if (erased || (isNew && !place.turn && !isInUse(view))) {
      const [newer, drawn] = await redraw();
      if (!erased && isInUse(view)) return true;
      swap(view, drawn);
      [about, said, erasures] = [newer, null, pulse.erasures];
    }
    sayState(pulse.turns);
    return isNew && !place.turn;
  }

  async function follow() {
    let pause = SHORTEST_PAUSE_MS;
    for (;;) {
      await sleep(pause);
      while (document.hidden) await tabChange();
      if (!view.isConnected) return;
      pause = Math.min(pause * SLOWING, LONGEST_PAUSE_MS);
      try {
        if (await look()) pause = SHORTEST_PAUSE_MS;
      } catch (error) {
        // What was erased leaves the screen too.
        if (error.status === 404) return swap(view, gone(error));
        if (error.name !== "AbortError") say(error, badge("not live", "warn"), " ", dim(error.message));
      }
    }
  }

  sayState(about.turns);
  follow();
  return view;
}
