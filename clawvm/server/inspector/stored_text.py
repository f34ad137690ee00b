"""The readable text of each page in a scope that was read whole."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from clawvm.core.draft import AllTexts, Caches, Draft
from clawvm.core.events import TurnTaken, decode
from clawvm.core.pages import message_id
from clawvm.core.table import PageTable
from clawvm.formats import get_format
from clawvm.formats.messages import Message
from clawvm.memory.contents import Contents, as_text
from clawvm.store.archive.dumps import Dump
from clawvm.turn import refs
from clawvm.turn.pages import readable
from clawvm.turn.tagged import read_quoting


class PageText(NamedTuple):
    page: str
    origin: str
    """The role or the tool of a message, or which text of a memory page it is."""
    text: str
    is_memory: bool = False
    later_versions: int = 0
    """How many versions the page has had since, if one of them replaced this text."""


def memory_pages(dump: Dump, table: PageTable) -> Iterator[PageText]:
    """Yield all that each memory page says or has said, its newest text first."""
    contents = Contents(Draft(table, Caches(), AllTexts(dump.texts)))
    for page in sorted(table.memory.rows):
        yield from _versions(contents, page)


def _versions(contents: Contents, page: str) -> Iterator[PageText]:
    row, is_latest, is_extended = contents.table.rows[page], True, False
    for version in range(row.version, row.erased_through, -1):
        if not (revision := row.revisions[version - 1]).ref:
            continue
        origin = "memory" if row.live else "archived memory"
        origin += "" if is_latest else f", earlier version {version}"
        later = 0 if is_latest else row.version - version
        if not is_extended:
            yield PageText(page, origin, as_text(contents.get(page, version) or ""), True, later)
        elif isinstance(fields := contents.draft.text(revision.ref), dict):
            # An append keeps all the text before it, but a merge may have replaced these fields.
            yield PageText(page, origin, as_text(fields), True, later)
        if short := contents.draft.text(revision.structured):
            yield PageText(page, f"{origin}, short form", as_text(short), True, later)
        is_latest, is_extended = False, not revision.base


def messages(dump: Dump, table: PageTable) -> Iterator[PageText]:
    """Yield each system text, the newest first, and each message that has text of its own."""
    transcript = table.transcript
    if not transcript.opened:
        return
    format, texts = get_format(transcript.opened.format), AllTexts(dump.texts)
    latest = transcript.system.version if transcript.system else 0
    for version in range(latest, 0, -1):
        pieces = texts[refs.slot("system", version)] or ()
        text = "\n\n".join(readable(Message(format, piece).view) for piece in pieces)
        origin = "system" if version == latest else f"system, earlier version {version}"
        yield PageText("system", origin, text, later_versions=latest - version)
    for page, row in transcript.rows.items():
        stored = None if page in transcript.erased else texts[refs.original(page)]
        if stored is not None and not read_quoting(stored):
            text = readable(Message(format, stored).view)
            yield PageText(message_id(page), row.tool or row.role, text)


def last_turn_with(dump: Dump, table: PageTable, text: PageText) -> int | None:
    """Find the last turn that sent an earlier system text, if that is what this is."""
    if text.is_memory or not text.later_versions or not (system := table.transcript.system):
        return None
    version = system.version - text.later_versions
    logged = (event for entry in reversed(dump.entries) for event in decode(*entry).events)
    return next((e.turn for e in logged if isinstance(e, TurnTaken) and e.system == version), None)
