"""Works out what text a read or a search will need, as `turn/needs.py` does for a turn."""

from __future__ import annotations

from collections.abc import Sequence

from clawvm.core.draft import Draft
from clawvm.core.pages import message_number
from clawvm.core.spans import Span
from clawvm.formats.base import Call
from clawvm.memory.sources import find_page
from clawvm.tools.calls import arguments_of
from clawvm.tools.recall import own_neighbours
from clawvm.tools.scope_search import messages_to_fetch, unindexed_memory
from clawvm.turn import refs
from clawvm.turn.needs import Forecast
from clawvm.turn.settings import Settings


def for_read(
    settings: Settings, call: Call, drafts: Sequence[Draft], routine: bool
) -> Sequence[set[str]]:
    """List what a `memory_read` call for a page will read."""
    arguments = arguments_of(call)
    if not arguments.get("page"):
        return ()
    forecast, name = Forecast(drafts, settings), str(arguments["page"])
    pages = forecast.pages
    if (number := message_number(name) or 0) in pages.stored.visible:
        forecast.add_originals([number])
    elif found := find_page(name, pages.drafts):
        scope, page = found
        forecast.refs[scope].update(pages.memory[scope].unread(page))
    return forecast.by_scope()


def for_search(settings: Settings, drafts: Sequence[Draft], routine: bool) -> Sequence[set[str]]:
    """List what a search has yet to index."""
    if routine:
        return ()
    forecast = Forecast(drafts, settings)
    forecast.in_session.update(map(refs.original, messages_to_fetch(forecast.pages)))
    for scope, contents in forecast.pages.memory.items():
        live = (page for page, row in unindexed_memory(contents) if row.live)
        forecast.refs[scope].update(ref for page in live for ref in contents.unread(page))
    return forecast.by_scope()


def for_hits(
    settings: Settings, spans: Sequence[Span], drafts: Sequence[Draft], routine: bool
) -> Sequence[set[str]]:
    """List what `recall` reads: the pages that its search found, and their neighbours."""
    neighbours = own_neighbours(Forecast(drafts, settings).pages, spans)
    return for_spans(settings, [*spans, *neighbours], drafts, routine)


def for_spans(
    settings: Settings, spans: Sequence[Span], drafts: Sequence[Draft], routine: bool
) -> Sequence[set[str]]:
    """List the text of the pages that a search found."""
    forecast = Forecast(drafts, settings)
    forecast.add_spans(span for span in spans if span.scope != "remembered")
    return forecast.by_scope()
