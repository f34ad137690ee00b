"""Answers a repeated call from its stored result, for tools that are declared safe for it."""

from __future__ import annotations

import time

from clawvm.core.events import ResultReused
from clawvm.core.pages import message_id
from clawvm.core.spans import Span
from clawvm.core.texts import fingerprint
from clawvm.formats.base import MESSAGE_TOKENS, Call
from clawvm.text.labels import label
from clawvm.tools.calls import room_for_results
from clawvm.tools.reading import read_page
from clawvm.turn import refs
from clawvm.turn.ingest.recent_calls import RecentCalls, signature
from clawvm.turn.markers import REUSED
from clawvm.turn.pages import Pages
from clawvm.turn.quotes import Quote, Template

_MARKER_TOKENS = 30


def answer_repeat(pages: Pages, call: Call, calls_left: int, spent: int) -> tuple[str, int] | None:
    """Return a repeated call's stored result and its tokens, or None if the tool has to run."""
    run = RecentCalls(pages).latest(signature(call))
    lifetime = pages.settings.tool_policies[call.name].lifetime
    if not run or (lifetime is not None and time.time() - run.at >= lifetime):
        return None
    row, view = pages.transcript.row(run.page), pages.message(run.page).view
    if view.media or view.unknown_blocks or view.failed:
        return None
    page, allowance = message_id(run.page), (room_for_results(pages) - spent) // calls_left
    notice = label(REUSED, page)
    quote = Quote.of(Span("history", page, "", 0, len(view.text)), view.text)
    template: Template = [notice, quote]
    tokens = pages.footprint(row).tokens
    if quote.escapes:
        tokens = pages.count(quote.from_text(view.text)) + MESSAGE_TOKENS
    if tokens + pages.count(notice) > allowance:
        last = pages.transcript.turn
        if not pages.settings.memory_tools or (last and not last.memory_tools):
            return None  # The model could not read on.
        template = [notice, *read_page(pages, {"page": page}, allowance - _MARKER_TOKENS).template]
    text = pages.fill(template)
    pages.draft.put(refs.answered(fingerprint(text)), {"template": template})
    pages.changes.emit(ResultReused(page=run.page))
    return text, pages.count(text) + MESSAGE_TOKENS
