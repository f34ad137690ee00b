"""The notes of a session's pages: from the cache, from a worker, or made on the spot."""

from __future__ import annotations

import logging
from collections.abc import Sequence

from clawvm.core.events import MessageAdded
from clawvm.formats.plain import valid_text
from clawvm.resolutions.calls import CallFacts, call_facts
from clawvm.resolutions.kinds import classify
from clawvm.resolutions.notes import Notes, load_notes, message_notes, result_notes, with_summary
from clawvm.resolutions.shrink import Resolver, Shrinker
from clawvm.turn import refs
from clawvm.turn.pages import Pages
from clawvm.turn.tools import OWN_TOOL_NAMES

_log = logging.getLogger("clawvm")


def notes_of(pages: Pages, rows: Sequence[MessageAdded]) -> list[Notes]:
    cache, stored, draft = pages.cache, pages.stored, pages.draft
    missing = [row for row in rows if row.page not in cache.notes]
    precomputed = [row.page for row in missing if row.page <= stored.noted_through]
    newly_summarised = [row.page for row in rows if row.page <= stored.summarised_through]
    newly_summarised = [page for page in newly_summarised if page not in cache.summaries_read]
    draft.require([*map(refs.notes, precomputed), *map(refs.summary, newly_summarised)])
    for page in precomputed:
        if notes := load_notes(draft.text(refs.notes(page)), pages.count.name):
            cache.notes[page] = notes
    missing = [row for row in missing if row.page not in cache.notes]
    pages.prefetch(page for row in missing for page in (row.page, row.unit))
    # The number of a page that is not yet committed may go to another replica's page.
    new = {row.page: make_notes(pages, row) for row in missing if row.page >= stored.next_page}
    cache.notes.update((row.page, make_notes(pages, row)) for row in missing if row.page not in new)
    for page in newly_summarised:
        if summary := draft.text(refs.summary(page)):
            cache.notes[page] = with_summary(cache.notes[page], summary, pages.count)
        cache.summaries_read.add(page)
    draft.when_settled.append(lambda: cache.notes.update(new))
    return [new.get(row.page) or cache.notes[row.page] for row in rows]


def make_notes(pages: Pages, row: MessageAdded) -> Notes:
    view = pages.message(row.page).view
    if row.role == "tool":
        text = view.text or view.unknown_blocks
        return result_notes(text, answered_call(pages, row), resolver_for(pages, row), pages.count)
    calls = [call for call in view.calls if call.name not in OWN_TOOL_NAMES]
    facts = [(call_facts(call.name, call.arguments), call.arguments) for call in calls]
    return message_notes(row.role, view.text, facts, pages.count)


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
        except Exception:
            _log.exception("The resolver for %r failed, so the built-in one is used.", row.tool)
            smaller = None
        if not isinstance(smaller, str):
            smaller = Shrinker(text, classify(text, None)).shrink(chars)
        return valid_text(smaller)

    return checked
