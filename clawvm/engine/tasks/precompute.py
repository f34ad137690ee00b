"""What a worker commits to a session. None of it changes a request before the next repack."""

from __future__ import annotations

from typing import NamedTuple

from clawvm.core import guards
from clawvm.core.events import MessageAdded, NotesMade, Summarised
from clawvm.core.transcript import RECENT_PAGES
from clawvm.notes.extract.stored import dump_extract
from clawvm.text.kinds import classify
from clawvm.turn import refs
from clawvm.turn.extracts import answered_call, make_extract, resolver_for, source_of
from clawvm.turn.pages import Pages

_PAGES_PER_COMMIT = 200
_SMALL_BYTES = 2_000
_SUMMARISED_TOKENS = range(600, 24_000)


class Summarisable(NamedTuple):
    page: int
    fingerprint: str | None
    text: str


def commit_notes(pages: Pages) -> bool:
    """Make the notes of the next pages that lack them. Returns whether there were any."""
    rows = _pending(pages, pages.stored.noted_through)[:_PAGES_PER_COMMIT]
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


def next_to_summarise(pages: Pages) -> Summarisable | None:
    """Prose and logs. Source, diffs and JSON are only of use exactly as they are."""
    rows = _pending(pages, pages.stored.summarised_through)
    rows = [row for row in rows if row.load.tokens in _SUMMARISED_TOKENS and not row.resolver]
    pages.prefetch(page for row in rows for page in (row.page, row.unit))
    for row in rows:
        message = pages.message(row.page)
        text = message.view.text
        if row.role == "user" or len(text) < _SUMMARISED_TOKENS.start:
            continue
        if classify(text, answered_call(pages, row)) in ("prose", "log", "html"):
            return Summarisable(row.page, pages.fingerprints([row.page])[0], text)
    return None


def commit_summary(pages: Pages, source: Summarisable, summary: str | None) -> None:
    """The summary took a while: the page may since have been erased, or its session replaced."""
    transcript = pages.stored
    if not transcript.summarised_through < source.page < transcript.next_page:
        return
    if pages.fingerprints([source.page]) != [source.fingerprint]:
        return
    if summary:
        pages.draft.put(refs.summary(source.page), summary)
    pages.draft.exclusive(guards.SUMMARIES)
    pages.draft.reads.add(guards.ERASURE)
    pages.changes.emit(Summarised(page=source.page, used=bool(summary)))


def _outgrown(pages: Pages, through: int) -> list[int]:
    """Pages that no repack draws on any more. If an edit brings one back, it is noted anew."""
    noted, working = pages.stored.noted_through, pages.stored.working_set()
    passed = range(max(0, noted - RECENT_PAGES) + 1, min(noted, through - RECENT_PAGES) + 1)
    return [page for page in passed if page not in working]


def _spent(pages: Pages) -> list[int]:
    """Small pages that the latest repack has read the notes of, once it has happened.

    Their notes can outweigh them in Redis. The process that repacked keeps its own copy, and for
    any other they are quick to make again.
    """
    transcript = pages.stored
    if transcript.noted_through > transcript.repacked_through:
        return []
    read = (page for page in transcript.working_set() if page <= transcript.repacked_through)
    return [page for page in read if transcript.row(page).load.size < _SMALL_BYTES]


def _pending(pages: Pages, after: int) -> list[MessageAdded]:
    """Nothing while a session is far from its first repack, as most sessions always are."""
    transcript, turn = pages.stored, pages.stored.turn
    if not turn or transcript.closed:
        return []
    if turn.tokens * 2 < turn.budget and not any(b.kind == "digest" for b in transcript.blocks):
        return []
    after = max(after, transcript.hidden_through)
    wanted = sorted(page for page in transcript.working_set() - transcript.erased if page > after)
    return [row for row in map(transcript.row, wanted) if not row.quotes]
