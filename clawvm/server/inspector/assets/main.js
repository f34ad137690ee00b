import { here } from "./address.js";
import { Unauthenticated, begin, get, token } from "./api.js";
import { h } from "./dom.js";
import { isBeingTyped } from "./filter.js";
import { memoryView } from "./memory.js";
import { restorePlace } from "./places.js";
import { savingsView } from "./savings.js";
import { searchView } from "./search.js";
import { sessionView } from "./session.js";
import { sessionsView } from "./sessions.js";
import { card, heading } from "./widgets.js";

const SECTIONS = {
  sessions: sessionsView, memory: memoryView, search: searchView, savings: savingsView,
};

const main = document.querySelector("main");
let caller = null;

async function show() {
  const [signal, place] = [begin(), here()];
  const section = !place.session && Object.hasOwn(SECTIONS, place.view) ? place.view : "sessions";
  main.setAttribute("aria-busy", true);
  let shown = false;
  function present(content) {
    if (signal.aborted) return;
    document.title = `${place.session ?? "Inspector"} · ClawVM`;
    for (const link of document.querySelectorAll("header nav a")) {
      link.setAttribute("aria-current", link.id === `to-${section}`);
    }
    showCaller();
    replaceContent(content, shown);
    restorePlace();
    main.setAttribute("aria-busy", false);
    shown = true;
  }
  try {
    caller ??= await get("caller");
    const view = place.session ? sessionView : SECTIONS[section];
    present(await view(place, caller, present));
  } catch (error) {
    present(error instanceof Unauthenticated ? tokenForm() : failure(error));
  }
}

/** The focus stays on the control with the same id, or else goes to the start of what is new. */
function replaceContent(content, again) {
  const focused = document.activeElement;
  main.replaceChildren(h("div", {}, content));
  const successor = focused.id && main.querySelector(`#${CSS.escape(focused.id)}`);
  if (!successor) {
    const start = main.querySelector("[data-start]") ?? main.querySelector("h1");
    start.focus({ preventScroll: again });
    return;
  }
  successor.focus({ preventScroll: again || !successor.closest(".pager") });
  if (focused.type === "search") {
    // Typing may have gone on while the view loaded.
    if (isBeingTyped()) successor.value = focused.value;
    successor.setSelectionRange(focused.selectionStart, focused.selectionEnd);
  }
}

function showCaller() {
  const onclick = () => {
    token.forget();
    show();
  };
  const about = caller && [
    `namespace ${caller.namespace}${caller.user ? `, as ${caller.user}` : ""}`,
    token.get() && h("button", { onclick }, "Forget token"),
  ];
  document.getElementById("caller").replaceChildren(h("span", {}, about));
}

function tokenForm() {
  const refused = token.get() !== null;
  token.forget();
  caller = null;
  const input = h("input", {
    id: "token", type: "password", required: true, pattern: " *[!-~]+ *", autocomplete: "off",
    "data-start": true,
  });
  const onsubmit = (event) => {
    event.preventDefault();
    token.set(input.value.trim());
    show();
  };
  return h(
    "form",
    { class: "card dialog", onsubmit },
    heading("This service needs a token"),
    h("p", { class: "dim" }, "Any role will do. The token is kept until you close this tab."),
    refused && h("p", { class: "problem", role: "alert" }, "That token was not accepted."),
    h("label", { for: "token" }, "Token"),
    input,
    h("button", { class: "primary" }, "Open"),
  );
}

const failure = (error) =>
  card(
    h(
      "div",
      { class: "padded" },
      heading("This cannot be shown"),
      h("p", { class: "problem", role: "alert" }, error.message),
      h("button", { onclick: () => history.back() }, "Go back"),
      " ",
      h("button", { onclick: show }, "Try again"),
    ),
  );

addEventListener("hashchange", show);
show();
