"""Gets the extracts of a session's pages: from the cache, from a worker, or made on the spot."""

from __future__ import annotations

import logging
from collections.abc import Container, Iterable, Sequence

from clawvm.core.events import MessageAdded
from clawvm.core.failures import log_failure
from clawvm.formats.base import Count
from clawvm.formats.plain import valid_text
from clawvm.harnesses import call_facts
from clawvm.notes.extract.page import message_extract, result_extract, with_summary
from clawvm.notes.extract.parts import Extract
from clawvm.notes.extract.source import uncounted
from clawvm.notes.extract.stored import load_extract
from clawvm.notes.story import Story
from clawvm.text.calls import CallFacts
from clawvm.text.kinds import classify
from clawvm.text.shrink import Resolver, Shrinker
from clawvm.turn import refs
from clawvm.turn.caches import WindowCache
from clawvm.turn.own_tools import OWN_TOOL_NAMES
from clawvm.turn.pages import Pages, readable

_log = logging.getLogger("clawvm")

# What a note shows of a larger page is copied, so that a new process need not read all of it.
_MOST_QUOTED_BYTES = 200_000


class _ExtractCache(WindowCache):
    def __init__(self) -> None:
        self.by_page: dict[int, Extract] = {}
        self.summaries_read: set[int] = set()

    def trim(self, working_set: set[int]) -> None:
        self.by_page = {page: each for page, each in self.by_page.items() if page in working_set}
        self.summaries_read &= working_set


def prefetch_extracts(pages: Pages) -> None:
    """Asks for what workers have stored before a repack begins, so that it is not run twice.

    They may be ahead of the page table, which hears of them with its next commit.
    """
    stored = pages.stored
    pages.draft.require(unread_extracts(pages))
    working = (page for page in stored.working_set() if page > stored.hidden_through)
    noted = (page for page in working if pages.draft.fetched.get(refs.notes(page)))
    pages.prefetch(page for page in noted if is_quotable(stored.row(page)))


def unread_extracts(pages: Pages) -> list[str]:
    """Lists the stored texts that a repack starts from, but for what is cached."""
    cache, stored = pages.caches.of(_ExtractCache), pages.stored
    working = [page for page in stored.working_set() if page > stored.hidden_through]
    wanted = [refs.notes(page) for page in working if page not in cache.by_page]
    wanted += map(refs.summary, _unread_summaries(pages, working))
    wanted += (refs.original(page) for page in working if stored.row(page).quotes)
    wanted += [refs.story(story)] if (story := stored.story) else []
    return wanted


def read_story(pages: Pages) -> Story | None:
    """Returns the latest story that a request may show."""
    if (written := pages.transcript.story) and (text := pages.draft.text(refs.story(written))):
        return Story(range(written.first, written.last + 1), text)
    return None


def is_quotable(row: MessageAdded) -> bool:
    return row.load.size <= _MOST_QUOTED_BYTES


def source_of(pages: Pages, row: MessageAdded) -> str:
    """Returns the text that a page's stored extract and renderings may refer to."""
    return readable(pages.message(row.page).view) if is_quotable(row) else ""


def extracts_of(
    pages: Pages, rows: Sequence[MessageAdded], whole: Container[int]
) -> dict[int, Extract]:
    """Returns each page's extract. One that stays `whole` and has none yet is only skimmed."""
    cache, draft, count = pages.caches.of(_ExtractCache), pages.draft, pages.count
    for row in rows:
        if row.page not in cache.by_page and row.page < pages.stored.next_page:
            stored = draft.fetched.get(refs.notes(row.page))
            if stored and (extract := load_extract(stored, count.name, source_of(pages, row))):
                cache.by_page[row.page] = extract
    missing = [row for row in rows if row.page not in cache.by_page]
    pages.prefetch(page for row in missing for page in (row.page, row.unit))
    made = {}
    for row in missing:
        made[row.page] = make_extract(pages, row, uncounted if row.page in whole else count)
        # The number of a page that is not yet committed may go to another replica's page.
        if row.page not in whole and row.page < pages.stored.next_page:
            cache.by_page[row.page] = made[row.page]
    for page in _unread_summaries(pages, (row.page for row in rows if row.page in cache.by_page)):
        if summary := draft.text(refs.summary(page)):
            cache.by_page[page] = with_summary(cache.by_page[page], summary, count)
        cache.summaries_read.add(page)
    return {row.page: cache.by_page.get(row.page) or made[row.page] for row in rows}


def _unread_summaries(pages: Pages, among: Iterable[int]) -> list[int]:
    through, read = pages.stored.summarised_through, pages.caches.of(_ExtractCache).summaries_read
    return [page for page in among if page <= through and page not in read] if through else []


def make_extract(pages: Pages, row: MessageAdded, count: Count) -> Extract:
    view = pages.message(row.page).view
    if row.role == "tool":
        text = view.text or view.unknown_blocks
        return result_extract(text, answered_call(pages, row), resolver_for(pages, row), count)
    calls = [call for call in view.calls if call.name not in OWN_TOOL_NAMES]
    facts = [(call_facts(call.name, call.arguments), call.arguments) for call in calls]
    return message_extract(row.role, view.text, facts, count)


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
        """Runs the resolver. Its failure must not stop every turn that meets this page."""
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
