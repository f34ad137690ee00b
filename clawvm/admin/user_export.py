"""One user's export as Markdown, for that person to read."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from clawvm.admin.markdown_export import code, fenced
from clawvm.engine.placements import Report

_STATES = {
    "current": "",
    "hidden": ", hidden from the model by a reset",
    "abandoned": ", replaced when the conversation was edited",
    "erased": ", erased",
}
_DONE = {
    "create": "created",
    "append": "added to",
    "merge": "added to",
    "replace": "replaced",
    "archive": "archived",
}


def user_markdown(export: Report) -> Iterator[str]:
    """Yield the export as blocks of Markdown. Stored text is always inside code."""
    yield f"# What is stored about {code(export['user'])}\n"
    yield (
        "Times are in UTC. Search indexes and shortened copies are made from the text below, and "
        "are not repeated here. The JSON export also has each message exactly as it was sent, with "
        "its attachments and any fields that are only for programs.\n"
    )
    if withheld := what_is_withheld(export):
        yield (
            f"**Left out, as they may be someone else's:** {withheld}. If you think that some are "
            "yours, tell whoever gave you this, with any other names that you have gone by.\n"
        )
    yield "## Memory\n"
    yield from _pages(export["memory"], "###") if export["memory"] else ["There is none.\n"]
    for session in export["sessions"]:
        yield from _session(session)
    if export["shared_writes"]:
        yield "## Written to the memory that all users share\n"
        for write in export["shared_writes"]:
            yield f"### {code(write['page'])}\n"
            yield from _version(write)
    yield from _rejected(export["rejected"], "##")
    if export["audit"]:
        yield "## Record of changes\n"
        yield "\n".join(map(_audited, export["audit"])) + "\n"


def what_is_withheld(export: Report) -> str:
    """Count in words what an export leaves out. Empty if it leaves out nothing."""
    counts = {
        "conversation": export["sessions_withheld"],
        "message": sum(session["messages_withheld"] for session in export["sessions"]),
        "memory write": export["writes_withheld"],
    }
    return ", ".join(f"{n:,} {what}{'s' if n > 1 else ''}" for what, n in counts.items() if n)


def _session(session: Report) -> Iterator[str]:
    yield f"## Conversation {code(session['session'])}\n"
    about = [f"It began at {session['started']} and was last used at {session['last_used']}."]
    if session["parent"]:
        about.append(f"A subagent held it on behalf of {code(session['parent'])}.")
    if session["claimed"]:
        about.append("It began as a guest's.")
    if withheld := session["messages_withheld"]:
        about.append(f"Messages left out because they may be someone else's: {withheld:,}.")
    yield " ".join(about) + "\n"
    for given in session["instructions"]:
        yield f"**Instructions to the model**, {given['at']}\n\n{fenced(given['text'])}"
    for message in session["messages"]:
        yield from _message(message)
    for story in session["stories"]:
        yield f"**A model's summary of the conversation**\n\n{fenced(story)}"
    if session["memory"]:
        yield "### Memory of this conversation\n"
        yield from _pages(session["memory"], "####")
    if session["staged"]:
        yield "### Writes that are waiting to be saved\n"
    for write in session["staged"]:
        yield f"{write['op'].capitalize()} {code(write['page'])} in the {write['scope']} memory\n"
        yield from (fenced(write[key]) for key in ("content", "structured") if write[key])
    yield from _rejected(session["rejected"], "###")


def _rejected(writes: Sequence[Report], heading: str) -> Iterator[str]:
    if writes:
        yield f"{heading} Writes that were refused\n"
        yield "".join(
            f"- {w['at']}: {_change(w)} in the {w['scope']} memory, {code(w['code'])}\n"
            for w in writes
        )


def _message(message: Report) -> Iterator[str]:
    named = "" if message["speaker"] == message["role"] else f" {code(message['speaker'])}"
    about = f"{message['id']}, {message['at']}{_STATES[message['state']]}"
    yield f"**{message['role'].capitalize()}**{named} ({about})\n\n{fenced(message['text'])}"
    for thought in message["thinking"]:
        yield f"The model's thinking before it:\n\n{fenced(thought)}"
    if message["attachments"]:
        yield f"Attached, and whole in the JSON export: {', '.join(message['attachments'])}.\n"
    if message["summary"]:
        yield f"A model summarised it as:\n\n{fenced(message['summary'])}"


def _pages(pages: Sequence[Report], heading: str) -> Iterator[str]:
    for page in pages:
        state = "" if page["state"] == "current" else f" ({page['state']})"
        yield f"{heading} {code(page['page'])}{state}\n"
        if page["content"] not in (None, page["versions"][-1]["written"]):
            yield f"It now says:\n\n{fenced(page['content'])}"
        for version in page["versions"]:
            yield from _version(version)


def _version(version: Report) -> Iterator[str]:
    how = f"{_DONE[version['op']]} by the {version['by']}"
    if version["drawn"]:
        how = "a fact that a model drew"
    where = f" from conversation {code(version['session'])}" if version["session"] else ""
    cited = f", citing {', '.join(map(code, version['sources']))}" if version["sources"] else ""
    erased = " Its text has been erased." if version["erased"] else ""
    yield f"Version {version['version']}, {version['at']}: {how}{where}{cited}.{erased}\n"
    if version["in_part"]:
        yield "What others had written to this page is left out.\n"
    if version["written"] is not None:
        yield fenced(version["written"])
    if version["structured"]:
        yield f"In short:\n\n{fenced(version['structured'])}"


def _change(change: Report) -> str:
    return f"{change['op']} {code(change['page']) if change['page'] else 'a page'}"


def _audited(record: Report) -> str:
    where = f" in conversation {code(record['session'])}" if record["session"] else ""
    changes = ", ".join(map(_change, record["pages"]))
    what = record["action"].replace("_", " ")
    return f"- {record['at']}: {what} by {record['by']}{where}{f' ({changes})' if changes else ''}"
