"""A line that tells a page from the others: its path, its command or its first words."""

from __future__ import annotations

from collections.abc import Sequence

from clawvm.core.events import MessageAdded
from clawvm.core.pages import message_number
from clawvm.core.spans import split_name
from clawvm.core.transcript import Transcript
from clawvm.engine.placements import Report
from clawvm.harnesses import call_facts
from clawvm.memory.contents import as_text
from clawvm.turn.extracts import answered_call
from clawvm.turn.instructions import users_words
from clawvm.turn.layout.block_maker import media_kinds
from clawvm.turn.pages import Pages, readable
from clawvm.turn.slots import Slots

_MOST_CHARS = 120


def captioned(pages: Pages, transcript: Transcript, rows: Sequence[Report]) -> list[Report]:
    """Add a `caption` to each row, which is None if the page has been erased by now.

    `transcript` has the messages' rows, which a table from a snapshot may lack.
    """

    def is_erased(row: Report) -> bool:
        return row["erased"] or message_number(row["page"]) in pages.transcript.erased

    _prefetch(pages, transcript, [row for row in rows if not is_erased(row)])
    return [
        row | {"caption": None if is_erased(row) else _shortened(_text(pages, transcript, row))}
        for row in rows
    ]


def _prefetch(pages: Pages, transcript: Transcript, rows: Sequence[Report]) -> None:
    numbers = (message_number(row["page"]) for row in rows)
    messages = map(transcript.row, filter(None, numbers))
    # A result is known by its call, so its own text, which is most of a session, is not read.
    pages.prefetch({row.page if row.answers is None else row.unit for row in messages})
    versions = [(*split_name(r["page"]), r["version"]) for r in rows if r["role"] == "memory"]
    for scope, contents in pages.memory.items():
        own = (contents.unread(page, version) for kind, page, version in versions if kind == scope)
        contents.draft.require(ref for refs in own for ref in refs)


def _text(pages: Pages, transcript: Transcript, row: Report) -> str:
    if number := message_number(row["page"]):
        return _of_message(pages, transcript.row(number))
    if row["page"] == "tools":
        tools = Slots(pages).tools(row["version"]).outgoing
        return ", ".join(filter(None, map(pages.format.tool_name, tools)))
    if row["page"] == "system":
        return " ".join(each.view.text for each in Slots(pages).system(row["version"]))
    scope, page = split_name(row["page"])
    return as_text(pages.memory[scope].get(page, row["version"]) or "")


def _of_message(pages: Pages, row: MessageAdded) -> str:
    call = None if row.unit in pages.transcript.erased else answered_call(pages, row)
    if call and (subject := call.title.removeprefix(row.tool).strip()):
        return subject
    message = pages.message(row.page)
    view = message.view
    words = users_words(pages.format, message) if row.role == "user" else view.text
    calls = "; ".join(call_facts(each.name, each.arguments).title for each in view.calls)
    return words.strip() or calls or readable(view) or (media_kinds(view) if view.media else "")


def _shortened(text: str) -> str:
    line = " ".join(text.lstrip()[: 8 * _MOST_CHARS].split())
    return line if len(line) <= _MOST_CHARS else f"{line[: _MOST_CHARS - 1]}…"
