"""The readable text of each page in a scope that was read whole."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

from clawvm.core.draft import Caches, Draft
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
    """The role or the tool of a message, or the state of a memory page."""
    text: str
    is_memory: bool = False


def memory_pages(dump: Dump, table: PageTable) -> Iterator[PageText]:
    """Yield the latest version of each memory page that is not erased."""
    contents = Contents(draft := Draft(table, Caches(), {}))
    for page, row in sorted(table.memory.rows.items()):
        if row.version > row.erased_through:
            draft.fetched = {ref: _stored(dump, ref) for ref in contents.unread(page)}
            origin = "memory" if row.live else "archived memory"
            yield PageText(page, origin, as_text(contents.get(page) or ""), is_memory=True)


def messages(dump: Dump, table: PageTable) -> Iterator[PageText]:
    """Yield the system text and each message, but none that is erased or only quotes others."""
    transcript = table.transcript
    if not transcript.opened:
        return
    format = get_format(transcript.opened.format)
    if transcript.system:
        pieces = _stored(dump, refs.slot("system", transcript.system.version)) or ()
        text = "\n\n".join(readable(Message(format, piece).view) for piece in pieces)
        yield PageText("system", "system", text)
    for page, row in transcript.rows.items():
        stored = None if page in transcript.erased else _stored(dump, refs.original(page))
        if stored is not None and not read_quoting(stored):
            text = readable(Message(format, stored).view)
            yield PageText(message_id(page), row.tool or row.role, text)


def _stored(dump: Dump, ref: str) -> Any:
    return decode_text(dump.texts[ref]) if ref in dump.texts else None
