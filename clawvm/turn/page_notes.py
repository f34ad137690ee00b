"""The notes of a session's pages: from the cache, from a worker, or made on the spot."""

from __future__ import annotations

import logging
from collections.abc import Container, Iterable, Sequence

from clawvm.core.events import MessageAdded
from clawvm.core.failures import log_failure
from clawvm.formats.plain import valid_text
from clawvm.harnesses import call_facts
from clawvm.notes.extract.page import (
    Count,
    Notes,
    message_notes,
    result_notes,
    uncounted,
    with_summary,
)
from clawvm.notes.extract.stored import load_notes
from clawvm.text.calls import CallFacts
from clawvm.text.kinds import classify
from clawvm.text.shrink import Resolver, Shrinker
from clawvm.turn import refs
from clawvm.turn.caches import WindowCache
from clawvm.turn.own_tools import OWN_TOOL_NAMES
from clawvm.turn.pages import Pages, readable

_log = logging.getLogger("clawvm")

# What is kept of a larger page is copied, so that a new process need not read all of it.
_MOST_QUOTED_BYTES = 200_000


class _PageNotes(WindowCache):
    def __init__(self) -> None:
        self.notes: dict[int, Notes] = {}
        self.summaries_read: set[int] = set()

    def trim(self, working_set: set[int]) -> None:
        self.notes = {page: notes for page, notes in self.notes.items() if page in working_set}
        self.summaries_read &= working_set


def prefetch_notes(pages: Pages) -> None:
    """Ask for what workers have stored before a repack begins, so that it is not run twice.

    They may be ahead of the page table, which hears of them with its next commit.
    """
    cache, stored = pages.caches.of(_PageNotes), pages.stored
    working = [page for page in stored.working_set() if page > stored.hidden_through]
    wanted = [refs.notes(page) for page in working if page not in cache.notes]
    wanted += map(refs.summary, _unread_summaries(pages, working))
    wanted += (refs.original(page) for page in working if stored.row(page).quotes)
    pages.draft.require(wanted)
    noted = (page for page in working if pages.draft.fetched.get(refs.notes(page)))
    pages.prefetch(page for page in noted if is_quotable(stored.row(page)))


def is_quotable(row: MessageAdded) -> bool:
    return row.load.size <= _MOST_QUOTED_BYTES


def source_of(pages: Pages, row: MessageAdded) -> str:
    """The text that a page's stored notes and renderings may refer to."""
    return readable(pages.message(row.page).view) if is_quotable(row) else ""


def notes_of(pages: Pages, rows: Sequence[MessageAdded], whole: Container[int]) -> list[Notes]:
    """Of the pages that stay `whole`, those without notes are only skimmed."""
    cache, draft, count = pages.caches.of(_PageNotes), pages.draft, pages.count
    for row in rows:
        if row.page not in cache.notes and row.page < pages.stored.next_page:
            stored = draft.fetched.get(refs.notes(row.page))
            if stored and (notes := load_notes(stored, count.name, source_of(pages, row))):
                cache.notes[row.page] = notes
    missing = [row for row in rows if row.page not in cache.notes]
    pages.prefetch(page for row in missing for page in (row.page, row.unit))
    made = {}
    for row in missing:
        made[row.page] = make_notes(pages, row, uncounted if row.page in whole else count)
        # The number of a page that is not yet committed may go to another replica's page.
        if row.page not in whole and row.page < pages.stored.next_page:
            cache.notes[row.page] = made[row.page]
    for page in _unread_summaries(pages, (row.page for row in rows if row.page in cache.notes)):
        if summary := draft.text(refs.summary(page)):
            cache.notes[page] = with_summary(cache.notes[page], summary, count)
        cache.summaries_read.add(page)
    return [cache.notes.get(row.page) or made[row.page] for row in rows]


def _unread_summaries(pages: Pages, among: Iterable[int]) -> list[int]:
    through, read = pages.stored.summarised_through, pages.caches.of(_PageNotes).summaries_read
    return [page for page in among if page <= through and page not in read] if through else []


def make_notes(pages: Pages, row: MessageAdded, count: Count) -> Notes:
    view = pages.message(row.page).view
    if row.role == "tool":
        text = view.text or view.unknown_blocks
        return result_notes(text, answered_call(pages, row), resolver_for(pages, row), count)
    calls = [call for call in view.calls if call.name not in OWN_TOOL_NAMES]
    facts = [(call_facts(call.name, call.arguments), call.arguments) for call in calls]
    return message_notes(row.role, view.text, facts, count)


def answered_call(pages: Pages, row: MessageAdded) -> CallFacts | None:
    if row.answers is None:
        return None
    call = pages.message(row.unit).view.calls[row.answers]
    return call_facts(call.name, call.arguments)


def resolver_for(pages: Pages, row: MessageAdded) -> Resolver | None:
    policy = pages.settings.tool_policies.get(row.tool)
    if not row.resolver or not policy or not (resolver := policy.resolver):
        return None

    def checked(text: str, chars: int) -> str:
        """A fault in the application's resolver must not stop every turn that meets this page."""
        try:
            smaller = resolver(text, chars)
        except Exception as error:
            problem = f"The resolver for {row.tool!r} failed, so the built-in one is used."
            log_failure(_log, problem, error)
            smaller = None
        if not isinstance(smaller, str):
            smaller = Shrinker(text, classify(text, None)).shrink(chars)
        return valid_text(smaller)

    return checked
