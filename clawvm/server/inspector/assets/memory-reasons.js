// Says in plain words why a write was refused.

const REASONS = {
  ALREADY_EXISTS: "A page with this name already existed.",
  DESTRUCTIVE_OP: "It would have overwritten the page without saying which version it had read.",
  ERASED: "The page was erased while this write was waiting.",
  NOT_FOUND: "The page did not exist, or had been archived or erased.",
  POLICY_DENIED: "The page was pinned against this writer, or the application’s checks refused it.",
  PROVENANCE_MISSING: "It cited a page that the writer could not see.",
  QUOTA_EXCEEDED: "There was no room left for pinned text.",
  SCHEMA_INVALID: "Its content did not suit the page, such as text for a page that holds an object.",
  SCOPE_DENIED: "The writer was not allowed to write this memory.",
  TOO_LARGE: "It was too large.",
  VERSION_CONFLICT: "Someone else had changed the page first.",
};

/** For a rejection in the log. */
export function reasonFor({ code, expected_version: expected, found_version: found }) {
  return [
    REASONS[code] ?? "It was refused.",
    expected != null && `The write was based on version ${expected}.`,
    found != null && `The page was at version ${found}.`,
  ].filter(Boolean).join(" ");
}

/** For a write that this page has just sent. */
export function refusal(error) {
  if (error.code === "QUOTA_EXCEEDED") {
    return `${cause(error)} Shorten the text, add a short form, or archive another pinned page.`;
  }
  if (error.code === "VERSION_CONFLICT") return "Someone else has just changed this page.";
  return cause(error) || "Your token is no longer accepted. Go back to the list to enter another.";
}

/** With no answer, or a failure on the way, a write may have been stored all the same. */
export const mayBeStored = (error) => error.code === "UNREACHABLE" || error.status >= 500;

/** The service words a rejection for programmers, with the operation's number first. */
function cause({ message }) {
  const why = message.replace(/^Operation \d+ \(.*\) was rejected: /s, "");
  return why.charAt(0).toUpperCase() + why.slice(1);
}
