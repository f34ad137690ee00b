"""The task that extracts what notes are made of, so that a repack has less to do."""

from __future__ import annotations

from clawvm.core import guards
from clawvm.core.events import NotesMade
from clawvm.core.table import PageTable
from clawvm.core.transcript import RECENT_PAGES
from clawvm.engine.session import SessionOps
from clawvm.engine.tasks.base import Task
from clawvm.engine.tasks.pending import pending_pages
from clawvm.notes.extract.stored import dump_extract
from clawvm.store.effects import Op
from clawvm.turn import refs
from clawvm.turn.extracts import make_extract, resolver_for, source_of
from clawvm.turn.pages import Pages

_PAGES_PER_COMMIT = 200
_SMALL_BYTES = 2_000


class NotesTask(Task):
    name = "notes"

    def is_due(self, table: PageTable) -> bool:
        return bool(pending_pages(table.transcript, table.transcript.noted_through))

    def run(self, session: SessionOps) -> Op[None]:
        while (yield from session.decide(_extract_next)):
            pass


def _extract_next(pages: Pages) -> bool:
    """Store the extracts of the next pages that lack one. Return whether there were any."""
    rows = pending_pages(pages.stored, pages.stored.noted_through)[:_PAGES_PER_COMMIT]
    if not rows:
        return False
    ours = [
        row
        for row in rows
        if row.counter == pages.count.name and (not row.resolver or resolver_for(pages, row))
    ]
    pages.prefetch(page for row in ours for page in (row.page, row.unit))
    for row in ours:
        notes = make_extract(pages, row, pages.count)
        stored = dump_extract(notes, pages.count.name, source_of(pages, row))
        pages.draft.put(refs.notes(row.page), stored)
    pages.draft.deletes += map(refs.notes, [*_outgrown(pages, rows[-1].page), *_spent(pages)])
    pages.draft.exclusive(guards.NOTES)
    pages.draft.reads.add(guards.ERASURE)
    pages.changes.emit(NotesMade(pages=tuple(row.page for row in ours), through=rows[-1].page))
    return True


def _outgrown(pages: Pages, through: int) -> list[int]:
    """List the pages that no repack draws on any more."""
    noted, working = pages.stored.noted_through, pages.stored.working_set()
    passed = range(max(0, noted - RECENT_PAGES) + 1, min(noted, through - RECENT_PAGES) + 1)
    return [page for page in passed if page not in working]


def _spent(pages: Pages) -> list[int]:
    """List the small pages whose extracts the latest repack has read.

    Their extracts can outweigh them in Redis. The process that repacked keeps its own copy, and for
    any other they are quick to make again.
    """
    transcript = pages.stored
    if transcript.noted_through > transcript.repacked_through:
        return []
    read = (page for page in transcript.working_set() if page <= transcript.repacked_through)
    return [page for page in read if transcript.row(page).load.size < _SMALL_BYTES]
