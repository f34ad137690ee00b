import { getText } from "./api.js";
import { h } from "./dom.js";
import { bar, counted, dim, pager, text } from "./widgets.js";

// Browsers are slow to lay out megabytes of text.
const CHARS_SHOWN = 200_000;
// Even at four bytes each, a file system takes a name of so many characters.
const NAME_CHARS = 56;
const KEY = /^( *"[\w$-]+":)/m;

export async function requestTab({ session, turn, offset }) {
  const body = await getText("request", { session, turn });
  const place = { offset: Number(offset) || 0, limit: CHARS_SHOWN, total: body.length };
  const pieces = body.slice(place.offset, place.offset + CHARS_SHOWN).split(KEY);

  function onclick() {
    const href = URL.createObjectURL(new Blob([body], { type: "application/json" }));
    const name = session.replace(/[^\p{L}\p{N}_-]+/gu, "_").slice(0, NAME_CHARS);
    h("a", { href, download: `${name}-turn-${turn}.json` }).click();
    URL.revokeObjectURL(href);
  }

  return [
    bar(
      dim(`Rebuilt from the log, as the provider’s SDK takes it · ${counted(body.length, "character")}`),
      h("button", { onclick }, "Download"),
    ),
    text("Request", pieces.map((piece, index) => (index % 2 ? h("span", { class: "field" }, piece) : piece))),
    pager(place, "characters"),
  ];
}
