"""The readable text of each page in a scope that was read whole."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

from clawvm.core.draft import Caches, Draft
from clawvm.core.events import TurnTaken, decode
from clawvm.core.pages import message_id
from clawvm.core.table import PageTable
from clawvm.core.texts import decode_text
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
    contents = Contents(Draft(table, Caches(), {}))
    for page in sorted(table.memory.rows):
        yield from _versions(dump, contents, page)


def _versions(dump: Dump, contents: Contents, page: str) -> Iterator[PageText]:
    row, is_latest, is_extended = contents.table.rows[page], True, False
    for version in range(row.version, row.erased_through, -1):
        if not (revision := row.revisions[version - 1]).ref:
            continue
        origin = "memory" if row.live else "archived memory"
        origin += "" if is_latest else f", earlier version {version}"
        later = 0 if is_latest else row.version - version
        if not is_extended:
            contents.draft.fetched = {r: _stored(dump, r) for r in contents.unread(page, version)}
            yield PageText(page, origin, as_text(contents.get(page, version) or ""), True, later)
        elif isinstance(fields := _stored(dump, revision.ref), dict):
            # An append keeps all the text before it, but a merge may have replaced these fields.
            yield PageText(page, origin, as_text(fields), True, later)
        if short := _stored(dump, revision.structured):
            yield PageText(page, f"{origin}, short form", as_text(short), True, later)
        is_latest, is_extended = False, not revision.base


def messages(dump: Dump, table: PageTable) -> Iterator[PageText]:
    """Yield each system text, the newest first, and each message that has text of its own."""
    transcript = table.transcript
    if not transcript.opened:
        return
    format = get_format(transcript.opened.format)
    latest = transcript.system.version if transcript.system else 0
    for version in range(latest, 0, -1):
        pieces = _stored(dump, refs.slot("system", version)) or ()
        text = "\n\n".join(readable(Message(format, piece).view) for piece in pieces)
        origin = "system" if version == latest else f"system, earlier version {version}"
        yield PageText("system", origin, text, later_versions=latest - version)
    for page, row in transcript.rows.items():
        stored = None if page in transcript.erased else _stored(dump, refs.original(page))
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


def _stored(dump: Dump, ref: str) -> Any:
    return decode_text(dump.texts[ref]) if ref in dump.texts else None
